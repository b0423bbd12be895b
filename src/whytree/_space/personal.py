"""Free text and identifiers: one row's own, and so never shown in a result about another."""

from collections import Counter
from typing import Any

import numpy as np

from whytree._space.columns import Column
from whytree._space.tables import plain

WITHHELD = "(withheld)"
_SHARED = 5  # so many rows make a value a category, as "none" may be among free text
_MANY = 20
_FEWEST_ROWS = 10


def personal_values(column: Column, values: np.ndarray) -> frozenset[Any]:
    """Return the rare values of a column that holds free text or identifiers, and else none.

    In such a column, many rows have a value that no other row has.
    """
    if column.numeric or column.dummies:
        return frozenset()
    counts = Counter(value for value in map(plain, values) if isinstance(value, str | int))
    rows = counts.total()
    alone = sum(count == 1 for count in counts.values())
    if alone < max(_MANY, rows / 10) and not _FEWEST_ROWS <= alone == rows:
        return frozenset()
    return frozenset(value for value, count in counts.items() if count < _SHARED)
