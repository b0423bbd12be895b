"""Find the type in which a model takes each column. Every member and encoder in it has a say."""

import re
from collections import Counter, defaultdict
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

from sklearn.compose import ColumnTransformer
from sklearn.pipeline import Pipeline

from whytree._batch.column_types import filled_cells, holds_flags, holds_numbers
from whytree._batch.fields import Field
from whytree._batch.tables import Line, Table, folded
from whytree._errors import InputError, UnsupportedModelError, listing
from whytree._models import pipeline
from whytree._models.categories import Codes
from whytree._models.combined.members import Part
from whytree._models.registry import Parts, take_apart

_PLAIN_NUMBER = re.compile(r"-?(0|[1-9]\d*)(\.\d+)?")


def model_fields(
    model: Any, samples: Mapping[Table, Sequence[Line]], chosen: Sequence[int]
) -> list[Field]:
    """Return the fields that a model takes, given rows of each table that it will be asked about.

    A model that knows no names takes the chosen columns of the first table.
    """
    try:
        members = [take_apart(one.model) for one in Part((), None).holding(model).single_members]
    except UnsupportedModelError:  # a concept tree mimics any classifier
        members = []
    names = _names(model, members, next(iter(samples)), chosen)
    cells = {name: Counter[Any]() for name in names}
    for table, sample in samples.items():
        for name in names:
            cells[name] += filled_cells(table, sample, table.position(name, "the model"))
    uses: dict[str, list[Field]] = defaultdict(list)
    hints: dict[str, list[Field]] = defaultdict(list)
    found = [one for parts in members for one in _traced(parts.steps, parts, names)]
    if not members:
        found = _traced((pipeline.predicting_steps(model) or [])[:-1], None, names)
    for one in found:
        uses[one.name].append(one)
    for one in dict.fromkeys(_past_opaque_steps(model, members, len(names))):
        for name in _columns_behind(one, cells, uses):
            hints[name].append(one)
    return [_field(name, uses[name], hints[name], cells[name]) for name in names]


def _names(model: Any, members: list[Parts], table: Table, chosen: Sequence[int]) -> list[str]:
    if members:
        names = members[0].names_among(map(str.strip, table.header))
        width = members[0].width
    else:
        names = getattr(model, "feature_names_in_", None)
        width = getattr(model, "n_features_in_", None)
    if names is not None:
        return list(map(str, names))
    if width not in (None, len(chosen)):
        raise InputError(
            f"The model takes {width} columns by position, but {table.path} gives it "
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


def _traced(steps: Sequence[Any], parts: Parts | None, names: list[str]) -> list[Field]:
    """Return a field for each use of a column that can be followed through the steps."""
    try:
        found = pipeline.trace(steps, len(names))
        features = () if parts is None else parts.read().features
    except UnsupportedModelError:  # the earlier steps, or the other branches, may still tell
        if len(steps) == 1:
            return _traced_inside(steps[0], names)
        return _traced(steps[:-1], None, names) if steps else []
    fields = [Field(names[i], tuple(levels)) for i, levels in found.categories.items()]
    fields += [Field(names[i]) for i in found.numeric]
    for source, feature in zip(found.sources, features, strict=False):
        if source.shape != "stepwise":
            # A model that takes the codes themselves would renumber a category column.
            takes_codes = feature.closed and not isinstance(feature.see, Codes)
            native = feature.levels is not None and not takes_codes
            fields.append(Field(names[source.position], feature.levels, native))
    return fields


def _traced_inside(step: Any, names: list[str]) -> list[Field]:
    if type(step) is Pipeline:
        return _traced([inner for _, inner in step.steps], None, names)
    fields: list[Field] = []
    for label, branch, _ in step.transformers_ if type(step) is ColumnTransformer else ():
        own = [names[i] for i in step._transformer_to_input_indices[label]]
        if own and branch != "drop":
            fields += _traced([branch], None, own)
    return fields


def _past_opaque_steps(model: Any, members: list[Parts], width: int) -> list[Field]:
    """Return the categories of every encoder and booster, under its own names for its inputs."""
    opaque = [parts for parts in members if not _is_traceable(parts.steps, width)]
    if members and not opaque:
        return []
    fields: list[Field] = []
    for step in _estimators_in(model, set()):
        if hasattr(step, "transform") and hasattr(step, "n_features_in_"):
            names = getattr(step, "feature_names_in_", [""] * step.n_features_in_)
            with suppress(UnsupportedModelError):
                categories = pipeline.trace([step], len(names)).categories
                fields += [Field(str(names[i]), tuple(x)) for i, x in categories.items()]
    for parts in opaque:
        alone = take_apart(parts.library_object)
        fields += _traced((), alone, list(alone.names or [""] * (alone.width or 0)))
    return [one for one in fields if one.levels]


def _is_traceable(steps: Sequence[Any], width: int) -> bool:
    try:
        pipeline.trace(steps, width)
    except UnsupportedModelError:
        return False
    return True


def _estimators_in(thing: Any, seen: set[int]) -> Iterator[Any]:
    """Yield an estimator and all that it holds, also inside classes that whytree cannot read."""
    inside: Iterable[Any]
    if id(thing) in seen:
        return
    if isinstance(thing, list | tuple | dict):
        inside = thing.values() if isinstance(thing, dict) else thing
    elif hasattr(type(thing), "fit") or type(thing).__module__.startswith("sklearn."):
        inside = getattr(thing, "__dict__", {}).values()
        yield thing
    else:
        return
    seen.add(id(thing))
    for item in inside:
        yield from _estimators_in(item, seen)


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
