"""From a user's model and background rows to a checked `Ensemble`.

A model is made of members, each of which is one ensemble behind its steps. Most have one member.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from whytree._columns.tables import sample_rows
from whytree._errors import InputError, UnsupportedModelError
from whytree._models.confirm import take_rows, warn_of_order
from whytree._models.ensemble import Ensemble
from whytree._models.importing.check import check_front, check_joined, check_member
from whytree._models.importing.derived import OpaqueSteps
from whytree._models.importing.holders import folds_of, refusal, tied, unwrapped
from whytree._models.importing.joining import join
from whytree._models.importing.members import Part, members_of
from whytree._models.importing.remedies import remedy
from whytree._models.importing.trees import Traced, read_member, trace_member
from whytree._models.live import Watch
from whytree._models.readers.registry import native_state
from whytree._models.steps.front import OtherInputsError
from whytree._models.steps.sources import OpaqueStepError, Vouched
from whytree._types import Table


@dataclass(frozen=True, eq=False)
class _Import:
    """A model, and what the user said about it."""

    model: Any
    feature_names: Sequence[str] | None = None
    one_hot: Any = None
    threshold: float | None = None
    vouched: Sequence[Vouched] = ()


def import_model(
    model: Any,
    background: Table,
    *,
    feature_names: Sequence[str] | None = None,
    one_hot: Any = None,
    threshold: float | None = None,
    vouched: Sequence[Vouched] = (),
) -> Ensemble:
    """Read a model, check the result against it, and from then on watch it for changes."""
    asked = _Import(model, feature_names, one_hot, threshold, vouched)
    try:
        ensemble = _read_and_check(asked, background)
    except UnsupportedModelError as error:
        if not vouched:  # else the remedy is not to vouch
            error.args = (f"{error}{remedy(model, background, _read_part)}",)
        raise
    return replace(ensemble, watch=_watch(asked, background, ensemble))


def _read_part(model: Any, background: Table) -> Ensemble:
    return _read_and_check(_Import(model), background)


def _read_and_check(asked: _Import, background: Table) -> Ensemble:
    bare, held = unwrapped(asked.model)
    try:
        ensemble = _read_bare(replace(asked, model=bare), background)
        if held:
            ensemble = tied(ensemble, asked.model, held, background)
    except InputError as error:
        if not held:
            raise
        raise refusal(held[0].wrapper, error) from error
    return replace(ensemble, folds=len(folds_of(asked.model) or ()))


def _read_bare(asked: _Import, background: Table) -> Ensemble:
    opaque = OpaqueSteps(asked.model, background, asked.feature_names)
    while True:
        whole, traced = _take_apart(asked, opaque)
        own_threshold = None if whole.combined else asked.threshold
        try:
            members = {part: read_member(one, own_threshold) for part, one in traced.items()}
            break
        except OpaqueStepError as found:  # only probes show that a curve is too hard to follow
            opaque.cut_out(found)

    ensembles = {part: member.ensemble for part, member in members.items()}
    joined, slots = join(opaque.model, whole, ensembles, asked.threshold)
    ensemble = opaque.put_in_front(joined)

    for member in members.values():
        check_member(member.ensemble, member.library_sums, member.sample)
        warn_of_order(member.ensemble, opaque.table)
    if whole.combined:
        check_joined(joined, slots)
    if ensemble._front is not None:
        check_front(ensemble, ensemble._front.widen(opaque.sample))
    return ensemble


def _take_apart(asked: _Import, opaque: OpaqueSteps) -> tuple[Part, dict[Part, Traced]]:
    """Find the members, and follow the columns through their steps. Cut opaque steps out."""
    while True:
        whole = Part.of(opaque.model)
        traced = {}
        try:
            for member in members_of(whole):
                model = member.model if whole.combined else opaque.model
                traced[member] = trace_member(
                    model, opaque.table, opaque.feature_names, asked.one_hot, asked.vouched
                )
        except OpaqueStepError as found:
            opaque.cut_out(found)
        except OtherInputsError as error:
            opaque.start_with_last(error)
        else:
            return whole, traced


def _watch(asked: _Import, background: Table, ensemble: Ensemble) -> Watch:
    """Return a watch that reads the model again from a copy of some background rows.

    The copy keeps the user's container and types, on which a fingerprint depends.
    """
    rows = _telling_rows(ensemble)
    pairs = zip(ensemble.columns, ensemble.values, strict=True)
    derived = {column.name: values for column, values in pairs if column.derived_by}
    again = partial(_fingerprint_now, asked, take_rows(background, rows), derived)
    inside = [asked.model, *(held.model for held in unwrapped(asked.model)[1])]
    watched = [folds_of(model) or model for model in inside]
    return Watch(watched, ensemble.fingerprint, again, native_state)


def _telling_rows(ensemble: Ensemble) -> np.ndarray:
    """Return rows that give the same fingerprint as all: a sample, and one in each cell."""
    count = len(ensemble.points)
    rows = np.arange(count)
    if ensemble._front is not None:  # any row may be the one in which a step changes a column
        return rows
    kept = np.zeros(count, bool)
    kept[sample_rows(count)] = True
    for column, cells in zip(ensemble.columns, ensemble.points.T, strict=True):
        row_in = np.zeros(column.size, np.intp)
        row_in[cells] = rows
        kept[row_in] = True
    return np.flatnonzero(kept)


def _fingerprint_now(asked: _Import, background: Table, derived: dict[str, np.ndarray]) -> str:
    """Read the model again. A step that now derives other values has changed it too."""
    ensemble = _read_and_check(asked, background)
    for column, values in zip(ensemble.columns, ensemble.values, strict=True):
        if column.name in derived and not pd.Series(values).equals(pd.Series(derived[column.name])):
            return ""
    return ensemble.fingerprint
