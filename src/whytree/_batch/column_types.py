"""Decide each column's type from a sample of its cells."""

import re
from collections import Counter
from collections.abc import Sequence
from datetime import date, time, timedelta
from decimal import Decimal
from typing import Any

from whytree import _limits
from whytree._batch.fields import MISSING_WORDS, TRUTH, Field, is_gap
from whytree._batch.tables import Line, Table, folded

# Numbers as people write them: with either decimal mark, grouped, or with a sign for a unit.
_LIKE_NUMBER = re.compile(
    r"['(]?[-+\u2212]?[$€£¥]?\s?[-+\u2212]?[.,]?\d[\d.,'\u2019\s]*(e[-+]?\d+)?\s?[%$€£¥]?[-)]?"
    r"|[-+]?inf(inity)?",
    re.I,
)
_LIKE_DATE = re.compile(
    r"(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?([-/.])\d\d?\2\d\d(\d\d)?"
    r"|\d\d?[- ][a-z]{3,9}[- ]\d{2,4}|[a-z]{3,9}\.? \d\d?, \d{4})([ T]\d\d?:\d\d.*)?",
    re.I,
)
_NAMED_LIKE_ID = re.compile(r"(^|[\W_])(id|ID|Id|key|index)$|[a-z](Id|ID)$")
_FEWEST_IDENTIFIERS = 20


def filled_cells(table: Table, sample: Sequence[Line], position: int) -> Counter[Any]:
    """Count a column's cells that are not empty, without their stray spaces."""
    cells = (line.cells[position] for line in sample if position < len(line.cells))
    return Counter(
        str(cell).strip() if isinstance(cell, str | list | dict) else cell
        for cell in cells
        if not is_gap(cell, table.dialect)
    )


def holds_numbers(cells: Counter[Any]) -> bool:
    """Say whether most cells are meant as numbers, even if they cannot be read as they stand."""
    votes = 0
    for cell, count in cells.items():
        if isinstance(cell, int | float | Decimal):
            votes += -count if isinstance(cell, bool) else count
        elif isinstance(cell, str) and _LIKE_NUMBER.fullmatch(cell):
            votes += count
        elif cell not in MISSING_WORDS:
            votes -= 1  # one word, however frequent, may stand for "no value"
    return votes >= 0


def holds_dates(cells: Counter[Any]) -> bool:
    """Say whether most cells are dates or times."""
    dates = (
        count
        for cell, count in cells.items()
        if isinstance(cell, date | time | timedelta) or _LIKE_DATE.fullmatch(str(cell))
    )
    return 2 * sum(dates) > cells.total()


def holds_identifiers(name: str, cells: Counter[Any]) -> bool:
    """Say whether a column seems to name its rows rather than describe them."""
    if cells.total() < _FEWEST_IDENTIFIERS or len(cells) < 0.95 * cells.total():
        return False
    if not holds_numbers(cells):
        return True
    if not all(str(cell).isdecimal() and len(str(cell)) < 20 for cell in cells):
        return False
    numbers = list(map(int, cells))
    dense = max(numbers) - min(numbers) < 2 * len(numbers)
    return dense or numbers == sorted(numbers) or bool(_NAMED_LIKE_ID.search(name))


def category_field(name: str, cells: Counter[Any], *, merge: bool) -> Field:
    """Return a field of the categories found. The commonest spelling may stand for the others."""
    spellings: dict[Any, Any] = {}
    for cell, _ in cells.most_common():
        level = cell if isinstance(cell, str | int | float) else str(cell)
        spellings.setdefault(folded(str(level)) if merge else level, level)
    _limits.check_limit(f"categories in column {name!r}", len(spellings), _limits.CATEGORIES)
    return Field(name, tuple(spellings.values()))


def holds_flags(cells: Counter[Any]) -> bool:
    """Say whether all cells are true or false."""
    words = {folded(str(cell)) for cell in cells if cell not in MISSING_WORDS}
    return bool(words) and words <= TRUTH.keys()
