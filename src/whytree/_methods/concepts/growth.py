"""Best-first growth: the leaf with the greatest loss is split next."""

import heapq
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np

from whytree._methods.concepts.candidates import Candidates
from whytree._methods.concepts.density import Density
from whytree._methods.concepts.polish import polish
from whytree._methods.concepts.sampling import draw_rows
from whytree._methods.concepts.search import best_test
from whytree._methods.concepts.settings import Settings
from whytree._methods.concepts.targets import Target
from whytree._results.concept_splits import MofN

# More rows than this do not change a node's test, and the search's memory grows with them.
MOST_SEARCH_ROWS = 100_000
# A leaf's loss does not say how much of it one split can mend. So the tree grows this many times
# too large, and its best part is kept.
OVERGROWTH = 2
# Synthetic rows ignore correlations, so in a leaf's answer and loss they count only as this many
# rows of the whole table, however many are drawn.
SYNTHETIC_WEIGHT = 300

Groups = Sequence[tuple[str | None, Sequence[int]]]


@dataclass(eq=False)
class Region:
    """A node while the tree grows. Its real rows come first in `rows`, then the synthetic."""

    rows: np.ndarray
    answers: np.ndarray
    real: int
    density: Density
    constraints: tuple[MofN, ...]
    concepts_above: tuple[str | None, ...]
    reach: float
    prediction: float  # a number, or the code of a class
    loss: float
    test: MofN | None = None
    concept: str | None = None
    children: list["Region"] = field(default_factory=list)


class Grower:
    """Grows one tree. Plain TREPAN has one group of all the features, named None."""

    def __init__(
        self,
        density: Density,
        groups: Groups,
        ask: Callable[[np.ndarray], np.ndarray],
        target: Target,
        settings: Settings,
        rng: np.random.Generator,
    ) -> None:
        self.density = density
        self.groups = groups
        self.ask = ask
        self.target = target
        self.settings = settings
        self.rng = rng
        self.features = [domain.feature for domain in density.domains]
        self.medians = np.ma.median(np.ma.masked_invalid(density.rows), axis=0).filled(0)

    def grow(self, answers: np.ndarray) -> tuple[Region, list[Region]]:
        """Return the root, and the nodes that were split, in the order of their splitting."""
        root = self._region(self.density.rows, answers, self.density, (), (), 1.0)
        queue = [(-root.loss, 0, root)]
        split: list[Region] = []
        while queue and len(split) < OVERGROWTH * self.settings.max_splits:
            region = heapq.heappop(queue)[2]
            if self._may_split(region) and self._split(region):
                split.append(region)
                for age, child in enumerate(region.children, start=2 * len(split)):
                    heapq.heappush(queue, (-child.loss, age, child))
        return root, split

    def _region(
        self,
        rows: np.ndarray,
        answers: np.ndarray,
        density: Density,
        constraints: tuple[MofN, ...],
        concepts: tuple[str | None, ...],
        reach: float,
        fallback: float = 0,
    ) -> Region:
        real = len(rows)
        for wanted in self.settings.min_sample, self.settings.pure:
            if len(rows) < wanted:
                drawn = draw_rows(density, constraints, wanted - len(rows), self.rng)
                if len(drawn):
                    rows, answers = np.vstack([rows, drawn]), np.append(answers, self.ask(drawn))
            # Only a node whose rows all agree needs more of them, to show that it is pure.
            if len(np.unique(answers)) > 1:
                break
        if not len(rows):
            return Region(rows, answers, 0, density, constraints, concepts, 0, fallback, 0)
        weights = (np.arange(len(rows)) < real) + SYNTHETIC_WEIGHT * reach / len(rows)
        prediction = self.target.predict(answers, weights)
        loss = float(weights @ self.target.losses(answers, prediction))
        return Region(rows, answers, real, density, constraints, concepts, reach, prediction, loss)

    def _may_split(self, region: Region) -> bool:
        within_reach = len(region.constraints) < self.settings.max_splits
        if not within_reach or region.loss == 0:
            return False
        return not self.target.is_pure(region.answers, region.real)

    def _split(self, region: Region) -> bool:
        found = self._find_test(region)
        if found is None:
            return False
        region.test, region.concept = found
        region.children = [self._child(region, test) for test in (found[0], found[0].negated())]
        # Only leaves need their rows.
        region.rows, region.answers = region.rows[:0].copy(), region.answers[:0].copy()
        return True

    def _child(self, parent: Region, test: MofN) -> Region:
        inside = test.holds(parent.rows)
        real = np.flatnonzero(inside[: parent.real])
        constraints = (*parent.constraints, test)
        tested = {literal.feature.position for c in constraints for literal in c.literals}
        free = [position for position in range(len(self.features)) if position not in tested]
        rows = parent.rows[real]
        return self._region(
            rows,
            parent.answers[real],
            parent.density.for_child(rows, free),
            constraints,
            (*parent.concepts_above, parent.concept),
            parent.reach * float(inside.mean()),
            fallback=self.target.predict(parent.answers[inside]),
        )

    def _find_test(self, region: Region) -> tuple[MofN, str | None] | None:
        """Search each available concept, and keep the best test. The earlier wins a tie."""
        rows, answers = region.rows, region.answers
        if len(rows) > MOST_SEARCH_ROWS:
            sample = self.rng.choice(len(rows), MOST_SEARCH_ROWS, replace=False)
            rows, answers = rows[sample], answers[sample]
        labels, score = self.target.scoring(answers)
        candidates = Candidates(self.features, self.medians, rows, labels, score)
        spent = np.zeros(len(self.features), dtype=bool)
        for test in region.constraints:
            if len(test.literals) > 1:
                spent[[literal.feature.position for literal in test.literals]] = True
        best, gain = None, 0.0
        for name, positions in self.groups:
            if name is not None and self.settings.once_per_path and name in region.concepts_above:
                continue
            own = candidates.among(positions)
            trial = best_test(own, spent, self.settings)
            if trial is not None and trial.gain > gain:
                best, gain = (
                    (MofN(trial.m, tuple(map(own.literal, trial.literals))), name),
                    trial.gain,
                )
        if best is None:
            return None
        return polish(best[0], rows, labels, score, self.density.domains, self.medians), best[1]
