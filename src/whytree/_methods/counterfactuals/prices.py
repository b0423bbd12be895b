"""All that a row's columns may change to, and at what cost, in the form that the kernels take."""

import math
from collections.abc import Sequence
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from whytree._engine.arrays import Trees
from whytree._engine.boxes import box_of
from whytree._engine.build import skipping
from whytree._engine.cheapest import Costs
from whytree._models.ensemble import Ensemble
from whytree._proofs.offers import Offer

_LATEST = WeakKeyDictionary[Ensemble, tuple[bytes, Trees]]()


class Prices:
    """All columns' offers for one row, of which at most `most` may be taken."""

    def __init__(self, ensemble: Ensemble, offers: Sequence[Offer], most: int | None) -> None:
        self.offers = offers
        flags = [np.isfinite(offer.costs) for offer in self.offers]
        self.empty = not all(map(np.any, flags))
        self.box = box_of(ensemble.layout, flags)
        self.trees = _trees_for(ensemble, flags)
        # The trees treat a cell that is not allowed like the next one that is.
        self._settled = np.concatenate([*map(_next_allowed, flags, ensemble.layout.ranged)])
        self._first = ensemble.layout.first_cell[:-1]
        own_costs = np.concatenate([offer.costs for offer in self.offers])
        cells = own_costs[self._settled + np.repeat(self._first, [*map(len, flags)])]
        self.home = np.array([np.argmin(offer.costs) for offer in self.offers], np.int32)
        pairs = zip(self.offers, ensemble.layout.ranged, strict=True)
        anchors = [np.argmin(offer.costs[:ranged]) if ranged else 0 for offer, ranged in pairs]
        own = [offer.cell if offer.may_stay else -1 for offer in self.offers]
        for first, cell, ranged in zip(self._first, own, ensemble.layout.ranged, strict=True):
            if cell < ranged:  # stand-ins for the own cell must not pass for free changes
                before = cells[first : first + max(cell, 0)]
                before[before == 0] = before[before > 0].min(initial=np.inf)
        count = len(own)
        self.costs = Costs(
            cells,
            np.array(anchors, np.int64),
            np.array(own, np.int64),
            count if most is None else most,
            np.zeros((0, count), np.bool_),
            np.array([math.inf]),
            self.home.copy(),
            np.zeros((count, 5)),
        )

    def settle(self, points: np.ndarray) -> np.ndarray:
        """Move points of the box to the allowed cells that the trees treat alike."""
        return self._settled[self._first + points].astype(np.int32)

    def of(self, points: np.ndarray) -> np.ndarray:
        """Return what each column of some points costs."""
        return self.costs.cells[self._first + points]

    def values(self, point: np.ndarray) -> list[Any]:
        """Return the row for a point."""
        return [o.value(cell) for o, cell in zip(self.offers, self.settle(point), strict=True)]


def _trees_for(ensemble: Ensemble, flags: Sequence[np.ndarray]) -> Trees:
    """Return trees that skip the unflagged cells. Most rows flag the same as the row before."""
    key = np.concatenate(flags).tobytes()
    latest = _LATEST.get(ensemble)
    if latest is None or latest[0] != key:
        latest = _LATEST[ensemble] = key, skipping(ensemble.trees, flags)
    return latest[1]


def _next_allowed(flags: np.ndarray, ranged: int) -> np.ndarray:
    cells = np.arange(len(flags))
    inside = np.flatnonzero(flags[:ranged])
    if len(inside):
        span = slice(inside[0], inside[-1])
        cells[span] = inside[inside.searchsorted(cells[span])]
    return cells
