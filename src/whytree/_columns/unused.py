"""The columns that a table has and a model does not take, and which others were made from them.

Only the order of some rows' values is kept, since these are often the most personal columns.
"""

from collections.abc import Collection

import numpy as np
import pandas as pd

from whytree import _words as words
from whytree._columns.tables import as_frame, column_names, has_names, own_name, sample_rows
from whytree._types import Table

_ROWS = 2000
_EVIDENCE = 10  # pairs of rows that chance alone would have made differ


def unused_in(table: Table, taken: Collection[str]) -> dict[str, np.ndarray]:
    """Return the `ranks` of each of a table's other columns."""
    given = column_names(table) if has_names(table) else []
    known = set(taken)
    names = [name for name in given if own_name(name, known) not in known]
    if not names:
        return {}
    frame = as_frame(table)
    return {name: ranks(frame[name]) for name in names}


def ranks(column: pd.Series) -> np.ndarray:
    """Number the distinct values of some rows in rising order. A missing value gets -1."""
    some = column.iloc[sample_rows(len(column), _ROWS)]
    if pd.api.types.is_numeric_dtype(some):
        return pd.factorize(some, sort=True)[0]
    texts = some.astype(object).map(words.name, na_action="ignore").astype(object)
    codes, distinct = pd.factorize(texts, sort=True)
    # A file's numbers come as text, perhaps with decimal commas.
    numbers = pd.to_numeric(pd.Series([x.replace(",", ".") for x in distinct]), errors="coerce")
    places = numbers.rank(method="first", na_option="bottom").to_numpy(np.intp)
    return np.append(places, -1)[codes]


def follows(source: np.ndarray, other: np.ndarray, named_after: bool) -> bool:
    """Say, from their ranks, whether a column is a copy, a dummy, a band or a curve of a source."""
    order = source.argsort(kind="stable")
    source = source[order]
    other = other[order]
    repeats = np.diff(source) == 0
    if np.diff(other)[repeats].any():
        return False
    # Any column is a function of one whose values never repeat, so that alone shows nothing.
    shares = np.unique(other, return_counts=True)[1] / len(other)
    beyond_chance = repeats.sum() * (1 - shares @ shares) >= _EVIDENCE
    steps = np.diff(other[(source >= 0) & (other >= 0)])
    one_way = (steps > 0).any() != (steps < 0).any()
    rare_dummy = named_after and 2 * repeats.sum() > len(repeats)
    return bool(beyond_chance or one_way or rare_dummy)
