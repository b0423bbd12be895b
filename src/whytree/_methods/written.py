"""Conditions and claims that users write by hand."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import pandas as pd

from whytree._errors import InputError, listing
from whytree._methods.context import Context
from whytree._methods.questions import Question, find_label
from whytree._models.outputs import ClassOutput
from whytree._options import finite_number, limits_pair
from whytree._results.claim import Claim
from whytree._results.condition import Condition
from whytree._space.columns import Column
from whytree._space.tables import is_missing, plain


def column_index(context: Context, name: Any) -> int:
    """Return the place of a raw column that the user named."""
    names = [column.name for column in context.ensemble.columns]
    if str(name) not in names:
        raise InputError(f"The model has no column {name!r}. Its columns are {listing(names)}.")
    return names.index(str(name))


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
    """Read conditions that a user wrote as a dictionary, or listed as `Condition`s."""
    if isinstance(written, Mapping):
        return [
            _written(context, column_index(context, name), spec) for name, spec in written.items()
        ]
    if isinstance(written, Sequence) and all(isinstance(item, Condition) for item in written):
        return list(written)
    raise InputError(
        "Expected a Rule, or a dictionary such as {'age': (60, None), 'job': ['retired']}, "
        f"not {written!r:.60}."
    )


def blank_condition(context: Context, i: int) -> Condition:
    """Return a condition that says which column it is on, for its values to be filled in."""
    column = context.ensemble.columns[i]
    return Condition(
        column.name,
        position=None if column.dummies else column.position,
        dummies=column.dummies,
        concept=context.concept_of(i),
        derived_by=column.derived_by,
    )


def _written(context: Context, i: int, spec: Any) -> Condition:
    column, blank = context.ensemble.columns[i], blank_condition(context, i)
    if isinstance(spec, tuple) and not any(isinstance(item, str) for item in spec):
        lower, upper = limits_pair(f"the range for {column.name!r}", spec)
        return replace(blank, lower=lower, upper=upper)
    if isinstance(spec, Mapping):
        raise InputError(f"For {column.name!r}, give a range (lower, upper) or a list of values.")
    given = sorted(spec, key=repr) if isinstance(spec, set | frozenset) else spec
    values = [*map(plain, given if pd.api.types.is_list_like(given) else [given])]
    if not all(map(pd.api.types.is_scalar, values)) and column.numeric:
        raise InputError(f"For {column.name!r}, give a range (lower, upper) or a list of numbers.")
    by_dummy = {dummy.name: dummy.category for dummy in column.dummies}
    present = [by_dummy.get(value, value) for value in values if not is_missing(value)]
    return replace(blank, categories=tuple(present), missing=len(present) < len(values))


def written_claim(question: Question, prediction: Any) -> Claim:
    """Return the claim that the user spelled out with `prediction` or `between`."""
    outputs = [question.ensemble.outputs[index] for index in question.outputs]
    if (prediction is None) == (question.between is None):
        raise InputError("Say what the answer should be, with either prediction or between.")
    if question.between is not None:
        if question.label is None and len(outputs[0].classes) > 2:
            raise InputError("With more than two classes, between needs a label.")
        return question.claim([None])
    answers = (
        list(prediction) if len(outputs) > 1 and hasattr(prediction, "__len__") else [prediction]
    )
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
