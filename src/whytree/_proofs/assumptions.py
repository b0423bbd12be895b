"""What proofs about a model leave out: a rule carries that, and a check must not pass on it."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np

from whytree._columns.columns import SPELLINGS
from whytree._errors import listing
from whytree._methods.checks.verdict import Checked
from whytree._models.context import Context, once_per_explainer
from whytree._models.regions import Region
from whytree._statements.assumptions import Assumption

V = TypeVar("V", bound=Checked)


@once_per_explainer
def assumptions_of(context: Context) -> tuple[Assumption, ...]:
    """Return one assumption for each one-hot group, and for each set of columns limited alike."""
    ensemble, found = context.ensemble, []
    alike: dict[tuple[Any, ...], dict[str, int]] = {}
    for i in sorted(set(ensemble.feature_columns.tolist()) | ensemble.tied_columns):
        column = ensemble.columns[i]
        if column.dummies:
            _, names, positions = zip(*column.dummies, strict=True)
            found.append(Assumption(names, positions, (0, 1), (), one_hot=True))
            continue
        categories = None if column.numeric or column.unseen else column.levels
        gaps = ensemble.schema.proved_gaps(column)
        given = ensemble.schema.given_dtypes[column.position]
        if (
            column.numeric
            and given == np.dtype(object)
            and not column.accepted[column.missing_cell]
        ):
            gaps = ()  # among objects, None slips past scikit-learn's test for NaN
        if ensemble.schema.is_flag(column) and not column.accepted[column.missing_cell]:
            gaps = ()  # the model may take it in another type than was tried
        if categories is not None or len(gaps) < len(SPELLINGS):
            alike.setdefault((categories, gaps), {})[column.name] = column.position
    for (categories, gaps), places in alike.items():
        found.append(Assumption(tuple(places), tuple(places.values()), categories, gaps))
    return tuple(found)


def gaps_left_out(context: Context, present: Collection[str] = ()) -> list[str]:
    """Name the missing values that the model may take, but that no proof covers.

    `present` are the columns in which a statement's own conditions allow no gap.
    """
    schema = context.ensemble.schema
    names: dict[str, list[str]] = {}
    flags = []
    for column in context.ensemble.columns:
        if column.dummies or column.derived_by or column.name in present:
            continue
        dtype = schema.given_dtypes[column.position]
        gaps = schema.proved_gaps(column)
        if schema.is_flag(column) and not column.accepted[column.missing_cell]:
            flags = ["It leaves out missing values in columns of type bool."]
        elif len(gaps) == 1 and dtype != np.dtype(object) and dtype.kind not in "iuf":
            names.setdefault(gaps[0], []).append(column.name)
    return flags + [
        f"It leaves out missing values other than {gap} in: {', '.join(own)}."
        for gap, own in names.items()
    ]


@once_per_explainer
def rule_caveats(context: Context) -> tuple[str, ...]:
    """Return what every rule about a model leaves out."""
    return (*context.caveats, *gaps_left_out(context))


def unless_doubted(verdict: V, region: Region, assumed: Sequence[Assumption] = ()) -> V:
    """Withhold a proof that the model's own training rows might break."""
    found = doubts(region, assumed) if verdict.status == "proved" else []
    if not found:
        return verdict
    return replace(verdict, status="unknown", caveats=(*found, *verdict.caveats))


def doubts(region: Region, assumed: Sequence[Assumption] = ()) -> list[str]:
    """Say what a proof in a region would take from the background alone, and what to do about it.

    `assumed` is what the statement itself is limited to, as a rule is.
    """
    return [*_of_categories(region, assumed), *_of_steps(region)]


def _of_categories(region: Region, assumed: Sequence[Assumption]) -> list[str]:
    names = []
    for allowed in (one for one in region.columns if one.column.partial and not one.realistic):
        column = allowed.column
        lists = [condition.categories for condition in allowed.conditions]
        lists += [one.categories for one in assumed if column.name in one.names]
        if not any(listed is not None and {*listed} <= {*column.levels} for listed in lists):
            names.append(column.name)
    if not names:
        return []
    return [
        "Nothing is proved, since the model may have been fitted on categories of "
        f"{listing(names)} that the background lacks, and it keeps no names. Give CatBoost's "
        "background all of them, list those that matter in the conditions, or ask with "
        'domain="observed".'
    ]


def _of_steps(region: Region) -> list[str]:
    ensemble = region.ensemble
    handed_on = ensemble.handed_on
    names: dict[str, list[str]] = {}
    for column in (ensemble.columns[i] for i in ensemble.tested_columns):
        positions = {column.position, *(dummy.position for dummy in column.dummies)}
        for step in sorted({handed_on[at] for at in positions & handed_on.keys()}):
            names.setdefault(step, []).append(column.name)
    return [
        f"Nothing is proved, since trials cannot show that {step} always leaves {listing(own)} "
        "unchanged. Let such columns bypass the step, or name it in columnwise if it works on one "
        "column at a time and keeps its order."
        for step, own in names.items()
    ]
