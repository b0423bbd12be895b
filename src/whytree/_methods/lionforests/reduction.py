"""The steps that reduce a row's paths. Each takes the last one's output."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from whytree._methods.claims import ModelClaim
from whytree._methods.context import Context, Row
from whytree._methods.lionforests import clustering
from whytree._methods.lionforests.association import association_stages
from whytree._methods.lionforests.paths import Paths
from whytree._methods.lionforests.sufficiency import Start, tree_values

CLASS_STEPS = ("association", "clustering", "random")
NUMERIC_STEPS = ("association", "random")
SPREAD_STEPS = ("inner", "outer")

_DRAWS = 100
_NARROWINGS = (0.1, 0.2, 0.5, 1, 2, 4, 5, 6, 7, 8, 9, 10, 20, 50, 100)


@dataclass(frozen=True)
class Reduction:
    """One row's paths, and the test that they must keep passing."""

    context: Context
    row: Row
    claim: ModelClaim
    paths: Paths
    start: Start
    n_medoids: int | None = None

    def run(self, steps: Sequence[str]) -> np.ndarray:
        """Return the trees whose paths are kept."""
        # The same seed for every row, so that a rule does not depend on the row's place in a table.
        rng, members = np.random.default_rng(self.context.random_state), self.start.members
        for step in steps:
            if len(members) > self.start.test.quorum:
                members = self._step(step, members, rng)
        return members

    def _step(self, step: str, members: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        test = self.start.test
        if step == "association":
            return test.first_enough(members, association_stages(self.paths.tested[members]))
        if step == "clustering":
            return test.first_enough(members, self._cluster_stages(members, rng))
        if step == "random":
            return test.last_enough(members, rng.permutation(len(members)))
        return self._by_spread(members, rng, inner=step == "inner")

    def _cluster_stages(self, members: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        distances = clustering.path_distances(self.context, self.row, self.paths, members)
        usual = clustering.medoid_count(len(self.paths.leaves), self.start.test.quorum)
        count = min(self.n_medoids or usual, len(members))
        labels = clustering.k_medoids(distances, count, rng.permutation(len(members)))
        return clustering.cluster_stages(labels)

    def _by_spread(self, members: np.ndarray, rng: np.random.Generator, inner: bool) -> np.ndarray:
        """Keep the trees whose values lie inside, or outside, the span of some normal draws."""
        values, best = tree_values(self.claim, self.paths.leaves[members])[:, 0], members
        for narrowing in _NARROWINGS:
            draws = rng.normal(values.mean(), values.std() / narrowing, _DRAWS)
            chosen = members[((draws.min() <= values) & (values <= draws.max())) == inner]
            if len(chosen) < len(best) and self.start.test.holds(chosen):
                best = chosen
        return best
