"""Contributions for blocks of rows, and for a whole table at once."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from whytree._columns.observed import Observed, codes_among
from whytree._errors import InputError
from whytree._methods.contributions.options import ContributionOptions, ScaleName
from whytree._methods.contributions.output import Rescaled
from whytree._methods.contributions.result import LISTED, Contributions, table_columns
from whytree._methods.contributions.trends import trend_of
from whytree._models.context import Context, once_per_explainer
from whytree._models.rows import ParsedRows
from whytree._options import By
from whytree._proofs.contributions import Baseline, Game, block_rows, players_of, read_reference
from whytree._proofs.groups import dummies_of, group_cells, grouped
from whytree._proofs.plan import Plan, explain_blocks
from whytree._results.base import Block
from whytree._types import Table

_BROKEN = "(not one-hot)"  # a group's value in a row that breaks it


def plan(context: Context, options: ContributionOptions) -> Plan[Contributions]:
    """See `Explainer.contributions`."""
    return PreparedGame.of(context, options).plan()


def contributions(
    context: Context, options: ContributionOptions, X: Table, n_jobs: int | None, progress: bool
) -> Contributions:
    """Return one result for all rows of a table."""
    prepared = PreparedGame.of(context, options)
    done, rows, index = explain_blocks(context, prepared.plan(), X, n_jobs, progress)
    if len(rows) == 0:
        raise InputError("X has no rows to explain.")
    blocks = [block for block in done if isinstance(block, ContributionBlock)]
    values = np.concatenate([block.values for block in blocks])
    scores = np.concatenate([block.scores for block in blocks])
    columns = prepared.columns_of(rows)
    result = prepared.result(values, scores, columns, index)

    trends = {}
    for player in result._strongest()[:LISTED]:
        name = prepared.names[player]
        own = {column: columns[column] for column in prepared.members[name]}
        if trend := trend_of(values[:, player], own, result._codes):
            trends[name] = trend
    notes = result._notes
    if context.ensemble.sizes is not None and options.reference is None and len(rows) > 1:
        notes = (*notes, "The rows that are explained all count alike.")
    return replace(result, _trends=trends, _notes=notes)


@dataclass(frozen=True, eq=False)
class PreparedGame:
    """A game, ready to be played against its reference."""

    game: Game
    options: ContributionOptions
    baseline: Baseline | Rescaled

    @classmethod
    def of(cls, context: Context, options: ContributionOptions) -> "PreparedGame":
        """Refuse any option that does not go with the model."""
        game = Game.of(context, options)
        if options.scale == "output" and game.answer_name is None:
            raise InputError(
                'scale="output" needs a probability that follows the sums of the trees, and this '
                "model has none. Leave it out."
            )
        scale = "score" if game.score_is_answer else options.scale
        if options.reference is None:
            usual = _usual_baseline(context, game.time, game.place, game.side, game.by, scale)
            return cls(game, options, usual)
        reference = read_reference(context, options.reference)
        return cls(game, options, _baseline(game, scale, reference))

    @property
    def names(self) -> tuple[str, ...]:
        """The players'."""
        return tuple(self.members)

    @cached_property
    def members(self) -> dict[str, list[str]]:
        """Each player's columns."""
        joined = grouped(self.game.context)
        players = players_of(joined, self.game.by)
        members: dict[str, list[str]] = {name: [] for name in players.names}
        for column, player in zip(joined.ensemble.columns, players.of_column, strict=True):
            members[players.names[player]].append(column.name)
        return members

    def plan(self) -> Plan[Contributions]:
        """Say how rows are explained."""
        explain = partial(ContributionBlock, self)
        checked = bool(self.game.output.probabilities)
        size = block_rows(self.game.ensemble)
        return Plan(explain, table_columns(self.names), (), size, checked)

    def columns_of(self, rows: ParsedRows) -> dict[str, np.ndarray]:
        """Return the rows' values by column, with each group of dummies as one."""
        ensemble = self.game.context.ensemble
        joined = grouped(self.game.context).ensemble
        own = dict(zip(ensemble.columns, rows.values, strict=True))
        columns = {}
        for column, observed in zip(joined.columns, joined.observed, strict=True):
            if column in own:
                columns[column.name] = _public(own[column], observed)
            else:
                cells = group_cells(ensemble, column, rows.values)
                columns[column.name] = np.where(cells < 0, _BROKEN, column.loose_values[cells])
        return columns

    def result(
        self,
        values: np.ndarray,
        scores: np.ndarray,
        columns: dict[str, np.ndarray],
        index: pd.Index,
    ) -> Contributions:
        """Put the numbers for some rows together with what they mean."""
        game = self.game
        baseline = self.baseline
        rescaled = isinstance(baseline, Rescaled)
        typical = None
        if game.scale.multiplies and not rescaled:
            typical = float(game.scale.link(np.array([baseline.base]))[0])
        numeric = [column for column in grouped(game.context).ensemble.columns if column.numeric]
        notes = game.derived_notes if rescaled else game.notes
        return Contributions(
            base=baseline.base,
            unit=str(game.answer_name) if rescaled else game.score_name,
            by=game.by,
            scale=self.options.scale,
            reference="background" if self.options.reference is None else "given",
            reference_rows=baseline.reference_rows,
            used_rows=baseline.used_rows,
            fingerprint=game.ensemble.fingerprint,
            index=index,
            _names=self.names,
            _values=values,
            _scores=scores,
            _rescaled=rescaled,
            _multiplies=None if typical is None else (str(game.answer_name), typical),
            _notes=(*notes, *game.context.dictionary.notes(self.options.reference is None)),
            _data={name: columns[own[0]] for name, own in self.members.items() if len(own) == 1},
            _codes={column.name: codes_among(column, columns[column.name]) for column in numeric},
        )


class ContributionBlock(Block[Contributions]):
    """The numbers for a block of rows. A single row's result is built when it is asked for."""

    def __init__(self, prepared: PreparedGame, rows: ParsedRows) -> None:
        self.prepared = prepared
        self.rows = rows
        game = prepared.game
        sums = game.sums(rows.points)
        if isinstance(prepared.baseline, Rescaled):
            self.values = prepared.baseline.values(rows.points, sums)
            self.scores = game.quantity.values(sums)
        else:
            self.values = prepared.baseline.values(rows.points)
            self.scores = game.scale.of(sums)

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, position: int) -> Contributions:
        return self._whole._row(position)

    def columns(self, names: Sequence[str]) -> dict[str, list[Any]]:
        """See `Block`."""
        return {name: column.tolist() for name, column in self._whole._table().items()}

    @cached_property
    def _whole(self) -> Contributions:
        columns = self.prepared.columns_of(self.rows)
        return self.prepared.result(self.values, self.scores, columns, pd.RangeIndex(len(self)))


def _baseline(game: Game, scale: ScaleName, reference: ParsedRows) -> Baseline | Rescaled:
    """Prepare a game in which the dummies of a group have one player."""
    joined = grouped(game.context)
    places = {column.name: i for i, column in enumerate(joined.ensemble.columns)}
    places |= {name: place for name, (place, _) in dummies_of(joined).items()}
    owners = [places[column.name] for column in game.ensemble.columns]
    player_of = players_of(joined, game.by).of_column[owners]
    if scale == "output":
        return Rescaled.of(game, reference, player_of)
    return game.against(reference.points, game.room, player_of, reference.sizes)


@once_per_explainer
def _usual_baseline(
    context: Context, time: float | None, place: int, side: int, by: By, scale: ScaleName
) -> Baseline | Rescaled:
    background = ParsedRows.background(context.ensemble)
    return _baseline(Game(context, time, place, side, by), scale, background)


def _public(values: np.ndarray, observed: Observed) -> np.ndarray:
    if not observed.personal:
        return values
    codes, distinct = pd.factorize(values)
    return np.array([*map(observed.public, distinct), None], object)[codes]
