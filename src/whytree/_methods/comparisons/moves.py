"""What moved for the changed rows: exact Shapley values, against the same rows in both models."""

from collections.abc import Mapping
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from whytree._columns.tables import sample_rows, spread_over
from whytree._methods.comparisons.findings import Moves, RisesAndFalls
from whytree._methods.comparisons.sides import Side
from whytree._proofs.contributions import Baseline, Game

_ROWS = 500  # of each direction
# The reference has a fixed size, so that time grows with the rows and not with their square.
_REFERENCE_ROWS = 200
_REFERENCE_ROWS_IF_LARGE = 100
_LARGE = 100_000  # nodes
_ROUNDING = 1e-9  # of the largest contribution
_OWN_SCALES = ("raw score", "raw lead")  # which mean something else in every model


class Attribution:
    """The contributions of one or two models, by "older" and "newer"."""

    def __init__(self, sides: Mapping[Any, Side]) -> None:
        self.sides = sides
        nodes = max(len(side.quantity.ensemble.trees.nodes) for side in sides.values())
        most = _REFERENCE_ROWS_IF_LARGE if nodes > _LARGE else _REFERENCE_ROWS
        self.reference = sample_rows(len(next(iter(sides.values())).rows), most)
        self._baseline = cache(self._prepare)

    @property
    def obstacle(self) -> str | None:
        """Why one model's contributions cannot be taken from the other's, if they cannot."""
        if len(self.sides) == 1:
            (read,) = self.sides
            other = "older" if read == "newer" else "newer"
            return (
                f"Only the {other} model's answers are known, not its workings. So the columns "
                f"show why the {read} model answers as it does, and not what the {other} saw "
                "otherwise."
            )
        old, new = self.sides.values()
        apart = "so each model's contributions stand alone. Compare their signs, not their sizes."
        if _unit(old) != _unit(new) or old.quantity.unit in _OWN_SCALES:
            return f"The two models' scores are on different scales, {apart}"
        if _derived(old) & _derived(new):
            return f"The models may derive different columns under one name, {apart}"
        return None

    @property
    def notes(self) -> tuple[str, ...]:
        """What a reader must know of the contributions."""
        games = [Game.behind(side.context, side.quantity) for side in self.sides.values()]
        notes = [self.obstacle, *(note for game in games for note in game.notes)]
        return tuple(dict.fromkeys(filter(None, notes)))

    def moves(self, rows: np.ndarray, before: Any, after: Any) -> tuple[Moves, ...]:
        """Return what moved for the rows of one direction. A rise is towards the new class."""
        rows = spread_over(rows, _ROWS)
        found = {
            which: self._towards(side, rows, before, after) for which, side in self.sides.items()
        }
        if self.obstacle:
            return tuple(
                Moves(which, _unit(self.sides[which]), len(rows), _by_sign(values, values), 0.0)
                for which, (values, _) in found.items()
            )
        was, old_base = found["older"]
        now, new_base = found["newer"]
        columns = _by_sign(now.sub(was, fill_value=0.0), was)  # a column that one lacks adds 0
        base = new_base - old_base
        base = 0.0 if abs(base) <= _ROUNDING * abs(old_base) else base
        return (Moves("change", _unit(self.sides["older"]), len(rows), columns, base),)

    def _towards(
        self, side: Side, rows: np.ndarray, before: Any, after: Any
    ) -> tuple[pd.DataFrame, float]:
        """Return the rows' contributions to the score that decides, and its mean."""
        classes = [*side.spelling.values()]
        weights = {classes.index(after) if classes else 0: 1.0}
        if len(classes) > 2:
            # Each score is a lead over the other classes' mean. This makes it one over `before`.
            pairwise = side.quantity.unit == "mean pairwise log-odds"
            size = 1 - 1 / len(classes) if pairwise else 1.0
            weights = {classes.index(after): size, classes.index(before): -size}
        points = side.rows.points[rows]
        parts = [(weight, self._baseline(side, index)) for index, weight in weights.items()]
        values = sum(weight * baseline.values(points) for weight, baseline in parts)
        names = Game.behind(side.context, side.quantity).players.names
        base = sum(weight * baseline.base for weight, baseline in parts)
        return pd.DataFrame(values, columns=names), base

    def _prepare(self, side: Side, index: int) -> Baseline:
        about = side.quantity.subject
        game = Game(side.context, about.time, about.output, index)
        return game.against(side.rows.points[self.reference], game.room)


def _unit(side: Side) -> str:
    unit = side.quantity.unit
    if len(side.classes) > 2:
        leads = {"mean pairwise log-odds": "log-odds", "probability": "lead in probability"}
        return leads.get(unit, unit)
    return unit


def _derived(side: Side) -> set[str]:
    ensemble = side.context.ensemble
    return {one.name for one in ensemble.columns if one.derived_by} - set(ensemble.given_names)


def _by_sign(values: pd.DataFrame, beside: pd.DataFrame) -> tuple[RisesAndFalls, ...]:
    """Sum up each column. What is a rounding error `beside` these numbers counts as 0."""
    least = _ROUNDING * beside.abs().to_numpy().max()
    moves = []
    for name in values.abs().mean().sort_values(ascending=False, kind="stable").index:
        column = values[name].to_numpy()
        rises = column[column > least]
        falls = column[column < -least]
        moves.append(RisesAndFalls(name, len(rises), _mean(rises), len(falls), _mean(falls)))
    return tuple(moves)


def _mean(values: np.ndarray) -> float:
    return float(values.mean()) if len(values) else 0.0
