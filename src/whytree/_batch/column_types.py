"""Decide each column's type: from what the model knows of it, or from a sample of its cells."""

import re
from collections import Counter
from collections.abc import Sequence
from datetime import date, time, timedelta
from decimal import Decimal
from typing import Any

from sklearn.compose import ColumnTransformer
from sklearn.pipeline import Pipeline

from whytree import _limits
from whytree._batch.fields import MISSING_WORDS, TRUTH, Field, is_gap
from whytree._batch.tables import Line, Table, folded
from whytree._errors import InputError, UnsupportedModelError
from whytree._models import pipeline
from whytree._models.categories import Codes
from whytree._models.combined.members import Part
from whytree._models.registry import Parts, take_apart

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


def model_fields(
    model: Any, table: Table, sample: Sequence[Line], chosen: Sequence[int]
) -> list[Field]:
    """Return the fields that a model takes. One that knows no names takes the chosen columns."""
    try:
        parts = take_apart(Part((), None).holding(model).first_member.model)
        names = parts.names_among(map(str.strip, table.header))
        width, steps = parts.width, parts.steps
    except UnsupportedModelError:  # a concept tree mimics any classifier
        parts, names = None, getattr(model, "feature_names_in_", None)
        width = getattr(model, "n_features_in_", None)
        steps = tuple(step for _, step in getattr(model, "steps", [])[:-1])
    if names is None:
        if width not in (None, len(chosen)):
            raise InputError(
                f"The model takes {width} columns by position, but {table.path} gives it "
                f"{len(chosen)}. Name them in order with --feature-names, or leave the others out "
                f"with --ignore.{table.header_advice()}"
            )
        names = tuple(table.header[position].strip() for position in chosen)
    known = _known_fields(steps, parts, list(names))
    handed_on, fields = _past_opaque_steps(steps, parts), []
    for name in map(str, names):
        cells = filled_cells(table, sample, table.position(name, "the model"))
        if name in handed_on and not {*map(str, handed_on[name].levels or ())}.isdisjoint(
            map(str, cells)
        ):
            known.setdefault(name, handed_on[name])
        if name in known and (known[name].levels is not None or not _are_flags(cells)):
            fields.append(known[name])
        elif _are_flags(cells):
            fields.append(Field(name, (False, True)))
        else:
            fields.append(Field(name, None if holds_numbers(cells) else ()))
    return fields


def _known_fields(steps: Sequence[Any], parts: Parts | None, names: list[str]) -> dict[str, Field]:
    """Return the fields whose type follows from what the model does with them."""
    try:
        found = pipeline.trace(steps, len(names))
        features = () if parts is None else parts.read().features
    except UnsupportedModelError:  # the earlier steps, or the other branches, may still tell
        if len(steps) == 1:
            return _known_inside(steps[0], names)
        return _known_fields(steps[:-1], None, names) if steps else {}
    fields = {i: Field(names[i], tuple(levels)) for i, levels in found.categories.items()}
    fields |= {i: Field(names[i]) for i in found.numeric}
    for source, feature in zip(found.sources, features, strict=False):
        if source.shape != "stepwise":
            # A model that takes the codes themselves would renumber a category column.
            takes_codes = feature.closed and not isinstance(feature.see, Codes)
            native = feature.levels is not None and not takes_codes
            fields[source.position] = Field(names[source.position], feature.levels, native)
    return {one.name: one for one in fields.values()}


def _known_inside(step: Any, names: list[str]) -> dict[str, Field]:
    if type(step) is Pipeline:
        return _known_fields([inner for _, inner in step.steps], None, names)
    fields: dict[str, Field] = {}
    for label, branch, _ in step.transformers_ if type(step) is ColumnTransformer else ():
        own = [names[i] for i in step._transformer_to_input_indices[label]]
        fields |= _known_fields([branch], None, own) if own else {}
    return fields


def _past_opaque_steps(steps: Sequence[Any], parts: Parts | None) -> dict[str, Field]:
    """Return what is known of columns, by their names, behind a first step that is opaque."""
    if not steps or parts is None:
        return {}
    try:
        pipeline.trace(steps[:1], parts.width or len(parts.names or ()))
    except UnsupportedModelError:
        rest = take_apart(Part(tuple(steps[1:]), parts.library_object).model)
        known = _known_fields(rest.steps, rest, list(rest.names)) if rest.names else {}
        return _past_opaque_steps(rest.steps, rest) | known
    return {}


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


def _are_flags(cells: Counter[Any]) -> bool:
    words = {folded(str(cell)) for cell in cells if cell not in MISSING_WORDS}
    return bool(words) and words <= TRUTH.keys()
