"""One row's search by branch and bound: the proved box so far, and the counterexamples met."""

from collections.abc import Iterable

import numpy as np

from whytree._engine import nearer
from whytree._engine.boxes import holds_cell
from whytree._engine.neighbours import Neighbours, rule_out
from whytree._engine.prover import Outcome, Prover
from whytree._methods.claims import ModelClaim
from whytree._methods.rules.fast import Bound

FEWEST_TREES = 100  # budgets count at least this many
_QUERY_OVERHEAD = 4000  # work that takes about as long as setting up a query


class Search:
    """The box is proved at all times."""

    def __init__(self, claim: ModelClaim, point: np.ndarray, time_limit: float | None) -> None:
        ensemble = claim.ensemble
        self.claim, self.point = claim, point
        self.prover = Prover(ensemble.trees, time_limit)
        self.bound = Bound(ensemble, claim.goals)
        self.own = self.bound.own_box(point)
        self.box = self.own.copy()
        # The cells that no counterexample has ruled out, for as long as the box only grows.
        self.limit = ensemble.whole.copy()
        # For each counterexample so far, the columns in which it lies outside the row's own box.
        self.witnesses: list[frozenset[int]] = []
        self._near = Neighbours.empty(ensemble.trees)
        self._sums = np.empty(len(ensemble.trees.start))

    def replace_box(self, box: np.ndarray) -> None:
        """Go on from a proved box that need not contain the present one."""
        self.box, self.limit = box, self.claim.ensemble.whole.copy()

    def kept(self) -> set[int]:
        """Return the columns that have a condition."""
        ensemble = self.claim.ensemble
        differs = np.logical_or.reduceat(self.box != ensemble.whole, ensemble.layout.entry[:-1])
        return set(np.flatnonzero(differs).tolist())

    def freeing(self, columns: Iterable[int], box: np.ndarray) -> np.ndarray:
        """Return a box without these columns' conditions."""
        ensemble, wider = self.claim.ensemble, box.copy()
        for i in columns:
            entry = slice(*ensemble.layout.entry[i : i + 2])
            wider[entry] = ensemble.whole[entry]
        return wider

    def prove(self, box: np.ndarray, budget: float) -> Outcome:
        """Prove the claim on a box."""
        self.prover.point[:] = self.point
        self.prover.spend(_QUERY_OVERHEAD)
        return self.prover.prove(self.claim.singles, box, budget)

    def sharpen(self, home: np.ndarray) -> None:
        """Move the last counterexample as close to `home` as is easy."""
        prover, trees, ones = self.prover, self.prover.trees, np.ones(len(home))
        tried = nearer.revert(trees, prover.refuted, prover.point, home, ones, self._sums)
        nearer.approach(trees, prover.refuted, prover.point, home, self._sums)
        prover.spend(4 * tried * len(trees.roots))

    def trim(self, wider: np.ndarray, share: float) -> None:
        """Move the prover's last point into the box, and narrow a wider box by its neighbours.

        The cells that go are those that would cost the point this share of its margin.
        """
        prover, trees, goals = self.prover, self.prover.trees, self.prover.refuted
        work = rule_out(trees, goals, prover.point, self.point, self.box, wider, share, self._near)
        prover.spend(work)

    def narrow_limit(self) -> None:
        """Rule out the cells at which a neighbour of the last counterexample fails."""
        self.trim(self.limit, 1.0)

    def note_witness(self) -> None:
        """Keep the last counterexample."""
        self.witnesses.append(self._moved())

    def note_neighbours(self) -> None:
        """Keep the counterexamples that `narrow_limit` has just come upon."""
        prover, trees, moved = self.prover, self.prover.trees, self._moved()
        for column in np.flatnonzero(self._near.failing >= 0).tolist():
            neighbour = prover.point.copy()
            neighbour[column] = self._near.failing[column]
            prover.spend(4 * len(trees.roots))
            if nearer.excess(trees, prover.refuted, neighbour, self._sums) >= 0:
                self.witnesses.append(moved | {column})

    def is_needed(self, group: Iterable[int], kept: set[int]) -> bool:
        """Say whether a counterexample agrees with the row on all kept columns but this group's."""
        return any(map(kept.difference(group).isdisjoint, self.witnesses))

    def _moved(self) -> frozenset[int]:
        """Return the columns in which the prover's point lies outside the row's own box."""
        layout, found = self.prover.trees.layout, self.prover.point
        moved = np.flatnonzero(found != self.point).tolist()
        return frozenset(i for i in moved if not holds_cell(layout, self.own, i, int(found[i])))
