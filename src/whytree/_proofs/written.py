"""The columns, conditions, claims and outputs that users name by hand."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from whytree._columns.columns import Column
from whytree._columns.observed import Observed
from whytree._columns.tables import is_missing, own_name, plain
from whytree._errors import InputError, listing
from whytree._models.context import Context
from whytree._models.outputs import ClassOutput
from whytree._models.quantity import Quantity
from whytree._options import check_keys, finite_number, limits_pair
from whytree._proofs.conditions import condition_on
from whytree._proofs.questions import Question, find_label
from whytree._statements.claims import Claim
from whytree._statements.conditions import Condition
from whytree._types import Label

_BOUNDS = ("min", "max", "above", "below")


def column_index(context: Context, name: Any) -> int:
    """Return the place of a raw column that the user named."""
    names = [column.name for column in context.ensemble.columns]
    if (own := own_name(name, names)) not in names:
        raise InputError(f"The model has no column {name!r}. Its columns are {listing(names)}.")
    return names.index(own)


def listed(names: Any) -> list[Any]:
    """List the names that a user gave: none, one or several."""
    if names is None:
        return []
    return [*names] if pd.api.types.is_list_like(names) else [names]


def check_condition(column: Column, condition: Condition) -> list[str]:
    """Refuse a condition that does not fit its column. Return a caveat for unknown categories."""
    named = [*(condition.categories or ()), *condition.excluded]
    texts = [value for value in named if isinstance(value, str)]
    if column.numeric and texts:
        raise InputError(f"Column {column.name!r} holds numbers, not {listing(texts)}.")
    coded = column.levels and not any(isinstance(level, str) for level in column.levels)
    if condition._bounded and not (column.numeric or coded):
        raise InputError(f"Column {column.name!r} holds categories, so list them: it has no range.")
    unknown = [] if column.numeric else [value for value in named if value not in column.levels]
    if column.closed and any(map(condition._admits, unknown)):
        raise InputError(
            f"Nothing can be proved for {listing(unknown)}, which the model never saw in "
            f"{column.name!r}."
        )
    if unknown and column.levels:
        return [f"The model never saw {listing(unknown)} in {column.name}."]
    return []


def written_conditions(context: Context, written: Any) -> list[Condition]:
    """Read conditions that a user wrote, in Python, in a policy or as flags."""
    if isinstance(written, Mapping):
        return [
            _written(context, column_index(context, name), spec) for name, spec in written.items()
        ]
    if isinstance(written, Sequence) and all(isinstance(item, Condition) for item in written):
        return list(written)
    raise InputError(
        "Conditions are a dictionary such as {'age': {'min': 60}, 'job': ['retired']}, "
        f"not {written!r:.60}."
    )


def _written(context: Context, i: int, spec: Any) -> Condition:
    blank = condition_on(context, i)
    if isinstance(spec, Mapping):
        return _from_table(context, i, spec)
    if _is_range(spec):
        lower, upper = limits_pair(f"the range for {blank.feature!r}", spec)
        return replace(blank, lower=lower, upper=upper)
    values, missing = _values(context, i, spec)
    return replace(blank, categories=values, missing=missing)


def _is_range(spec: Any) -> bool:
    return isinstance(spec, tuple) and not any(isinstance(item, str) for item in spec)


def _from_table(context: Context, i: int, spec: Mapping[str, Any]) -> Condition:
    """Read a condition such as {"min": 18, "not": [99], "missing": True}."""
    blank = condition_on(context, i)
    name = blank.feature
    _check_table(f"The condition on {name!r}", spec)
    missing = spec.get("missing", False)
    if "in" in spec:
        values, lists_missing = _values(context, i, spec["in"])
        if lists_missing and spec.get("missing") is False:
            raise InputError(f"The condition on {name!r} both admits and excludes missing values.")
        return replace(blank, categories=values, missing=missing or lists_missing)
    if missing and len(spec) == 1:
        return replace(blank, categories=(), missing=True)
    excluded, lists_missing = _values(context, i, spec["not"]) if "not" in spec else ((), False)
    if lists_missing and missing:
        raise InputError(f"The condition on {name!r} both admits and excludes missing values.")
    bounds = {key: finite_number(f"{key} of {name!r}", spec[key]) for key in _BOUNDS if key in spec}
    return replace(
        blank,
        excluded=excluded,
        lower=bounds.get("min", bounds.get("above")),
        upper=bounds.get("max", bounds.get("below")),
        lower_inclusive="above" not in spec,
        upper_inclusive="below" not in spec,
        missing=missing,
    )


def _check_table(owner: str, spec: Mapping[str, Any]) -> None:
    check_keys(owner, spec, [*_BOUNDS, "in", "not", "missing"])
    if not spec:
        raise InputError(f"{owner} is empty.")
    rivals = [("min", "above"), ("max", "below"), *(("in", key) for key in (*_BOUNDS, "not"))]
    for one, other in rivals:
        if one in spec and other in spec:
            raise InputError(f"{owner} has both {one!r} and {other!r}. Keep one of them.")
    if not isinstance(spec.get("missing", False), bool):
        raise InputError(f"{owner} needs true or false for missing.")
    if isinstance(spec.get("not"), Mapping) or _is_range(spec.get("not")):
        raise InputError(
            f"{owner} needs a list of values after 'not'. For what lies outside a range, "
            "ask twice: once with 'below', and once with 'above'."
        )


def _values(context: Context, i: int, spec: Any) -> tuple[tuple[Any, ...], bool]:
    """Read one value, or several. Return those that are not missing, and whether any is."""
    column = context.ensemble.columns[i]
    given = sorted(spec, key=repr) if isinstance(spec, set | frozenset) else spec
    values = [*map(plain, given if pd.api.types.is_list_like(given) else [given])]
    if not values:
        raise InputError(f"No value is listed for {column.name!r}.")
    if isinstance(spec, Mapping) or not all(map(pd.api.types.is_scalar, values)):
        raise InputError(f"For {column.name!r}, list single values, with no range or list inside.")
    by_dummy = {dummy.name: dummy.category for dummy in column.dummies}
    present = tuple(by_dummy.get(value, value) for value in values if not is_missing(value))
    if column.numeric:
        _check_numbers(column, present, context.ensemble.observed[i])
    elif column.levels and (unknown := [x for x in present if x not in column.levels]):
        raise InputError(  # a misspelling would otherwise count as a new category
            f"The model never saw {listing(unknown)} in {column.name!r}. "
            f"It knows {listing(column.levels)}."
        )
    return present, len(present) < len(values)


def _check_numbers(column: Column, values: Sequence[Any], observed: Observed) -> None:
    is_flag = np.isin(observed.distinct, (0, 1)).all()
    for value in values:
        if not isinstance(value, int | float) or (isinstance(value, bool) and not is_flag):
            raise InputError(f"Column {column.name!r} holds numbers, not {value!r:.60}.")
        if type(value) is int:  # it may be too large for a float
            finite_number(f"A value of {column.name!r}", value)


def written_claim(question: Question, prediction: Any) -> Claim:
    """Return the claim that the user spelled out with `prediction` or `between`."""
    outputs = [question.ensemble.outputs[index] for index in question.outputs]
    if (prediction is None) == (question.between is None):
        raise InputError("Say what the answer should be, with either prediction or between.")
    if question.between is not None:
        if question.label is None and len(outputs[0].classes) > 2:
            raise InputError("With more than two classes, between needs a label.")
        return question.claim([None])
    several = len(outputs) > 1 and pd.api.types.is_list_like(prediction, allow_sets=False)
    answers = list(prediction) if several else [prediction]
    if len(answers) != len(outputs):
        raise InputError(f"prediction must list {len(outputs)} answers, or output must pick one.")
    return question.claim(
        [
            find_label(question.context, output, answer)
            if isinstance(output, ClassOutput)
            else finite_number("prediction", answer)
            for output, answer in zip(outputs, answers, strict=True)
        ]
    )


def named_quantities(question: Question, label: Label | None) -> list[Quantity]:
    """Return the quantity that a user named or, if no class is named, each class's."""
    context = question.context
    if len(question.outputs) > 1:
        names = listing(context.output_names)
        raise InputError(f"The model has several targets. Pick one of {names} with output.")
    place = question.outputs[0]
    output = question.ensemble.outputs[place]
    if not isinstance(output, ClassOutput):
        if label is not None:
            raise InputError("label picks a class, and this model predicts a number.")
        return [Quantity.of(context, question.ensemble, place)]
    labels = output.classes[1:] if len(output.classes) == 2 else output.classes
    return [
        Quantity.of(context, question.ensemble, place, output.classes.index(one))
        for one in (labels if label is None else [find_label(context, output, label)])
    ]
