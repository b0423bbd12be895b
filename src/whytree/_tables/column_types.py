"""Decide each column's type from a sample of its cells, and from what the model does with it."""

import re
from collections import Counter, defaultdict
from collections.abc import Container, Mapping, Sequence
from datetime import date, time, timedelta
from decimal import Decimal
from typing import Any

from whytree import _limits
from whytree._columns.tables import dummies_advice
from whytree._errors import InputError, listing
from whytree._models.importing.inputs import ModelInputs
from whytree._tables.fields import Field, is_gap
from whytree._tables.notation import LIKE_NUMBER, MISSING_WORDS
from whytree._tables.tables import Line, TableFile, folded

_LIKE_DATE = re.compile(
    r"(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?([-/.])\d\d?\2\d\d(\d\d)?"
    r"|\d\d?[- ][a-z]{3,9}[- ]\d{2,4}|[a-z]{3,9}\.? \d\d?, \d{4})([ T]\d\d?:\d\d.*)?",
    re.I,
)
_NAMED_LIKE_ID = re.compile(r"(^|[\W_])(id|ID|Id|key|index)$|[a-z](Id|ID)$")
_PLAIN_NUMBER = re.compile(r"-?(0|[1-9]\d*)(\.\d+)?")
_FEWEST_IDENTIFIERS = 20


def filled_cells(table: TableFile, sample: Sequence[Line], position: int) -> Counter[Any]:
    """Count a column's cells that are not empty, without their stray spaces."""
    cells = (line.cell(position) for line in sample)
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
        elif isinstance(cell, str) and LIKE_NUMBER.fullmatch(cell):
            votes += count
        elif cell not in MISSING_WORDS:
            votes -= 1  # one word, however frequent, may stand for "no value"
    return votes >= 0


def holds_flags(cells: Counter[Any]) -> bool:
    """Say whether all cells are true or false."""
    words = {folded(str(cell)) for cell in cells if cell not in MISSING_WORDS}
    return bool(words) and words <= {"true", "false"}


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


def model_fields(
    model: Any, samples: Mapping[TableFile, Sequence[Line]], chosen: Sequence[int]
) -> list[Field]:
    """Return the fields that a model takes, given rows of each table that it will be asked about.

    A model that knows no names takes the chosen columns of the first table.
    """
    inputs = ModelInputs(model)
    names = _names(inputs, next(iter(samples)), chosen)
    cells = {name: Counter[Any]() for name in names}
    for table, sample in samples.items():
        for name in names:
            cells[name] += filled_cells(table, sample, table.position(name, "the model"))
    uses: dict[str, list[Field]] = defaultdict(list)
    hints: dict[str, list[Field]] = defaultdict(list)
    for use in inputs.uses(names):
        uses[use.name].append(Field(*use))
    for use in inputs.hidden_uses(len(names)):
        one = Field(*use)
        for name in _columns_behind(one, cells, uses):
            hints[name].append(one)
    return [_field(name, uses[name], hints[name], cells[name]) for name in names]


def _names(inputs: ModelInputs, table: TableFile, chosen: Sequence[int]) -> list[str]:
    names = inputs.names_among(map(str.strip, table.header))
    if names is not None:
        header = set(map(folded, table.header))
        absent = [name for name in names if folded(name) not in header]
        if advice := dummies_advice(absent, [name for name in table.header if name not in names]):
            raise InputError(f"{table.path} lacks the column {listing(absent)}.{advice}")
        return names
    if inputs.width not in (None, len(chosen)):
        raise InputError(
            f"The model takes {inputs.width} columns by position, but {table.path} gives it "
            f"{len(chosen)}. Name them in order with --feature-names, or leave the others out "
            f"with --ignore.{table.header_advice()}"
        )
    return [table.header[position].strip() for position in chosen]


def _field(name: str, uses: list[Field], hints: list[Field], cells: Counter[Any]) -> Field:
    """Return the one field that suits all that the model does with a column."""
    if all(map(_lists_text, uses)):  # else only a step in between can have made text of it
        uses = uses + [one for one in hints if _lists_text(one) or not uses]
    listed = [one for one in uses if one.levels is not None]
    listed.sort(key=lambda one: not one.native)  # a library may count on its own order
    # CatBoost knows a number by its text, and takes the number as well.
    spelled = {str(level) for one in listed for level in one.known if not isinstance(level, str)}
    levels = (x for one in listed for x in one.known if not (one.native and x in spelled))
    kept = tuple(dict.fromkeys(levels))
    native = any(one.native for one in listed)
    if listed and (native or any(map(_lists_text, listed)) or len(listed) == len(uses)):
        return Field(name, kept, native)
    if holds_flags(cells):
        return Field(name, (False, True))
    return Field(name, None if uses or holds_numbers(cells) else ())


def _lists_text(one: Field) -> bool:
    return any(isinstance(level, str) for level in one.known)


def _columns_behind(
    one: Field, cells: Mapping[str, Counter[Any]], traced: Container[str]
) -> list[str]:
    """Find the column that reaches an encoder through opaque steps: by name, or by its values."""
    if one.name in cells:
        spelled = {folded(str(level)) for level in one.known}
        return [] if spelled.isdisjoint(folded(str(x)) for x in cells[one.name]) else [one.name]
    texts = {level for level in one.known if isinstance(level, str)}
    candidates = {name: own for name, own in cells.items() if own and name not in traced}
    if not all(map(_PLAIN_NUMBER.fullmatch, texts)):
        return [
            name
            for name, own in candidates.items()
            if any(cell in texts and not _PLAIN_NUMBER.fullmatch(cell) for cell in own)
            and 2 * len(own.keys() & texts) > min(len(own), len(texts))
        ]
    # Any column of small numbers could hold some of these, so it must hold them all.
    matching = [name for name, own in candidates.items() if own.keys() == texts]
    if len(matching) > 1:
        raise InputError(
            f"The model takes numbers as text behind a step that whytree cannot see through, and "
            f"any of {listing(matching)} could be those. Save the table as Parquet, which keeps "
            "each column's type."
        )
    return matching
