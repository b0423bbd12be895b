"""One row's search by branch and bound: the proved box so far, and the counterexamples met."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np

from whytree._engine import nearer
from whytree._engine.boxes import holds_cell, is_free
from whytree._engine.prover import Outcome, Prover
from whytree._methods.claims import ModelClaim

_USUAL_TREES = 100
_USUAL_NODES = 1000  # per tree
_QUERY_OVERHEAD = 4000  # work that takes about as long as setting up a query


@dataclass
class Search:
    """The box is proved at all times."""

    claim: ModelClaim
    point: np.ndarray
    own: np.ndarray  # the row's own box
    box: np.ndarray
    prover: Prover
    # For each counterexample so far, the columns in which it lies outside the row's own box.
    witnesses: list[frozenset[int]] = field(default_factory=list)

    def budget(self, per_tree: int) -> int:
        """Scale a budget to the model. Few trees get as much as a usual number, large ones more."""
        trees = self.prover.trees
        growth = math.sqrt(max(1, len(trees.nodes) / len(trees.roots) / _USUAL_NODES))
        return int(per_tree * max(len(trees.roots), _USUAL_TREES) * growth)

    def kept(self) -> set[int]:
        """Return the columns that have a condition."""
        layout, whole = self.prover.trees.layout, self.claim.ensemble.whole
        return {i for i in range(len(self.point)) if not is_free(layout, self.box, whole, i)}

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
        prover, trees = self.prover, self.prover.trees
        ones, sums = np.ones(len(home)), np.empty(len(trees.start))
        tried = nearer.revert(trees, prover.refuted, prover.point, home, ones, sums)
        nearer.approach(trees, prover.refuted, prover.point, home, sums)
        prover.spend(4 * tried * len(trees.roots))

    def outside(self, box: np.ndarray) -> list[int]:
        """List the columns in which the last counterexample lies outside a box around the row."""
        layout, found = self.prover.trees.layout, self.prover.point
        moved = np.flatnonzero(found != self.point).tolist()
        return [i for i in moved if not holds_cell(layout, box, i, int(found[i]))]

    def note_witness(self) -> None:
        """Keep the last counterexample."""
        self.witnesses.append(frozenset(self.outside(self.own)))

    def is_needed(self, group: Iterable[int], kept: set[int]) -> bool:
        """Say whether a counterexample agrees with the row on all kept columns but this group's."""
        others = kept.difference(group)
        return any(others.isdisjoint(witness) for witness in self.witnesses)
