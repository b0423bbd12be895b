"""Raw rows of a model with derived columns, and the whole pipeline's answers for them."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from whytree._engine.arrays import COLUMN
from whytree._errors import InputError, listing
from whytree._models.context import Context, once_per_explainer
from whytree._models.ensemble import Ensemble, points_of
from whytree._models.goals import ModelClaim
from whytree._models.rows import ParsedRows
from whytree._models.steps.front import accepted

_PARTS = 32  # a step's error costs at most this share of a block


def raw_columns(ensemble: Ensemble) -> list[int]:
    """List the columns that users give."""
    return [i for i, column in enumerate(ensemble.columns) if not column.derived_by]


@once_per_explainer
def feeding(context: Context) -> frozenset[int]:
    """Return the raw columns that cannot change without a derived one that the trees test."""
    ensemble = context.ensemble
    if ensemble.front is None:
        return frozenset()
    tested = [ensemble.columns[i] for i in np.unique(ensemble.trees.nodes[:, COLUMN]) if i >= 0]
    inputs = ensemble.front.behind([column.position for column in tested if column.derived_by])
    return frozenset(
        i
        for i, column in enumerate(ensemble.columns)
        if inputs & {column.position, *(dummy.position for dummy in column.dummies)}
    )


def refuse_derived(context: Context, chosen: Iterable[int]) -> None:
    """Refuse columns that no one can set."""
    for column in (context.ensemble.columns[i] for i in chosen):
        if column.derived_by:
            raise InputError(
                f"Column {column.name!r} is derived by {column.derived_by}, so it cannot be moved "
                "or held on its own. Name the raw columns behind it."
            )


def refuse_feeding(context: Context, chosen: Sequence[int], what: str) -> None:
    """Refuse columns whose effect passes through a step that whytree cannot see through."""
    refuse_derived(context, chosen)
    ensemble, unclear = context.ensemble, feeding(context)
    if names := [ensemble.columns[i].name for i in chosen if i in unclear]:
        others = [ensemble.columns[i].name for i in raw_columns(ensemble) if i not in unclear]
        raise InputError(
            f"{what} cannot be proved for {listing(names)}, from which a step derives other "
            f"columns.{f' It can for: {listing(others)}.' if others else ''}"
        )


def as_columns(ensemble: Ensemble, rows: Sequence[Sequence[Any]]) -> list[np.ndarray]:
    """Turn rows of values into one array for each column."""
    pairs = zip(ensemble.columns, zip(*rows, strict=True), strict=True)
    return [np.fromiter(held, float if c.numeric else object, len(rows)) for c, held in pairs]


def raw_frame(ensemble: Ensemble, values: Sequence[np.ndarray]) -> pd.DataFrame:
    """Write the raw columns as the user's model takes them."""
    assert ensemble.front is not None
    return ensemble.front.typed(ensemble.schema.frame(values, cast=False))


def refreshed(ensemble: Ensemble, values: Sequence[np.ndarray]) -> tuple[np.ndarray, ParsedRows]:
    """Derive columns afresh. Return the places of the rows that the steps take, and those rows."""
    front, schema, frame = ensemble.front, ensemble.schema, raw_frame(ensemble, values)
    assert front is not None

    def read(span: slice) -> tuple[np.ndarray, ParsedRows]:
        held = schema.read_table(front.widen(frame.iloc[span]))
        good = np.ones(span.stop - span.start, bool)
        for column, own in zip(schema.columns, held, strict=True):
            if column.derived_by and column.numeric:  # which a division by 0 leaves
                good &= np.isfinite(own) | (np.isnan(own) & column.accepted[-1])
        held = [own[good] for own in held]
        return span.start + np.flatnonzero(good), ParsedRows(held, points_of(schema.columns, held))

    parts = [found for _, found in accepted(read, len(frame), len(frame) // _PARTS + 1)]
    if not parts:
        return np.empty(0, np.intp), ParsedRows(ensemble.values, ensemble.points).take(slice(0))
    places, blocks = zip(*parts, strict=True)
    joined = [*map(np.concatenate, zip(*(rows.values for rows in blocks), strict=True))]
    return np.concatenate(places), ParsedRows(
        joined, np.concatenate([rows.points for rows in blocks])
    )


def ask_whole(claim: ModelClaim, values: Sequence[Any]) -> tuple[bool | None, Any, pd.DataFrame]:
    """Ask the whole pipeline about a row, as `claim.ask` does. None means that it is rejected.

    The raw row that it was asked about comes last.
    """
    frame = raw_frame(claim.ensemble, as_columns(claim.ensemble, [values]))
    try:
        return *claim.ask_about(claim.ensemble.as_whole.live, frame), frame
    except Exception:  # steps refuse with errors of their own classes
        return None, None, frame


@once_per_explainer
def personal_columns(context: Context) -> frozenset[int]:
    """Return those of them that can matter to the answer."""
    ensemble = context.ensemble
    read = {*ensemble.tested_columns, *feeding(context)}
    return frozenset(
        i for i in read if ensemble.observed[i].personal and not ensemble.columns[i].derived_by
    )


def held_caveat(context: Context, held: Iterable[int]) -> tuple[str, ...]:
    """Say which of them a statement leaves as they are, if any."""
    names = ", ".join(context.ensemble.columns[i].name for i in sorted(held))
    return (f"Free text and identifiers stay as they are: {names}.",) if names else ()
