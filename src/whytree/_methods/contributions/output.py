"""Contributions rescaled from the sums of the trees to the probability or the number."""

from dataclasses import dataclass

import numpy as np

from whytree._engine.shapley import Shapley
from whytree._models.quantity import Quantity
from whytree._models.rows import ParsedRows
from whytree._proofs.contributions import Game

_STEPS = 8  # along which slopes are averaged, where several sums act together
_LEAST_STEP = 0.1  # of a row's contributions: over less, a jump in a calibration would look steep


@dataclass(frozen=True, eq=False)
class Rescaled:
    """Like a `Baseline`, for the output.

    Each sum's exact Shapley values count by the output's mean slope in that sum, on the straight
    way from the reference's mean sums to the row's.
    """

    quantity: Quantity
    shapleys: dict[int, Shapley]  # by slot
    start: np.ndarray  # the reference's mean sums
    reference_rows: int

    @classmethod
    def of(cls, game: Game, reference: ParsedRows, player_of: np.ndarray) -> "Rescaled":
        """Prepare each sum on which the output depends."""
        trees = game.ensemble.trees
        sums = game.sums(reference.points)
        start = np.average(sums, axis=0, weights=reference.sizes)
        slots = np.flatnonzero(np.any(game.quantity.leads, axis=0)).tolist()
        room = game.room // len(slots)
        shapleys = {}
        for slot in slots:
            weights = np.eye(len(start))[slot]
            own = Shapley.of(trees, weights, reference.points, player_of, room, reference.sizes)
            start[slot] = np.average(sums[own.rows, slot], weights=own.sizes)
            shapleys[slot] = own
        return cls(game.quantity, shapleys, start, len(reference))

    @property
    def used_rows(self) -> int:
        """See `Baseline`."""
        return min(len(shapley.rows) for shapley in self.shapleys.values())

    @property
    def base(self) -> float:
        """The output at the mean sums. From the mean output, a slope could have either sign."""
        return float(self.quantity.values(self.start[None])[0])

    def values(self, points: np.ndarray, sums: np.ndarray) -> np.ndarray:
        """Return (rows, players). A row adds up to its output less `base`."""
        values = np.asarray(sum(self._part(slot, points, sums) for slot in self.shapleys))
        # What the slopes miss is shared out by size.
        missed = self.quantity.values(sums) - self.base - values.sum(axis=1)
        sizes = np.abs(values)
        totals = sizes.sum(axis=1)
        shares = np.divide(missed, totals, out=np.zeros(len(totals)), where=totals > 0)
        return values + shares[:, None] * sizes

    def _part(self, slot: int, points: np.ndarray, sums: np.ndarray) -> np.ndarray:
        values = self.shapleys[slot].values(points)
        way = sums - self.start
        count = _STEPS if len(self.shapleys) > 1 else 1
        step = np.maximum(np.abs(way[:, slot]), _LEAST_STEP * np.abs(values).sum(axis=1))
        half = np.zeros_like(sums)
        half[:, slot] = step / count / 2
        rise = np.zeros(len(sums))
        for share in (np.arange(count) + 0.5) / count:
            middle = self.start + share * way
            rise += self.quantity.values(middle + half) - self.quantity.values(middle - half)
        slopes = np.divide(rise, step, out=np.zeros(len(step)), where=step > 0)
        return np.asarray(slopes[:, None] * values)
