"""The inputs on which precision is measured, and the model's answers for them.

One draw is a background row in which each column is replaced, with probability
min(1/4, 2/columns), by that column's value in another background row. All rows are picked
independently, and uniformly unless they have weights.
"""

from collections.abc import Hashable
from dataclasses import dataclass, field

import numpy as np

from whytree._columns.weights import repeated_count, rows_at
from whytree._engine.boxes import rows_inside
from whytree._engine.route import ROWS_AT_ONCE, sums_by_column
from whytree._models.context import Context, once_per_explainer
from whytree._models.ensemble import Ensemble
from whytree._models.goals import ModelClaim
from whytree._models.outputs import ClassOutput
from whytree._running import NEVER, Deadline
from whytree._statements.claims import Promise

DRAWS = 32_768


def draw_rows(n_rows: int, n_columns: int, count: int, rng: np.random.Generator) -> np.ndarray:
    """Return, for each column and draw, the background row that its value comes from."""
    rows = np.tile(rng.integers(n_rows, size=count, dtype=np.int32), (n_columns, 1))
    for column in rows:
        swapped = rng.random(count) < min(0.25, 2 / n_columns)
        column[swapped] = rng.integers(n_rows, size=swapped.sum())
    return rows


@dataclass(frozen=True, eq=False)
class Pool:
    """Rows of cells, and the model's answers for them, which are worked out once and kept."""

    cells: np.ndarray  # (columns, rows)
    # For each kind of promise, the answers for as many of the first rows as there was time for.
    _answers: dict[tuple[Hashable, ...], np.ndarray] = field(default_factory=dict)

    @classmethod
    def drawn(cls, ensemble: Ensemble, seed: tuple[int, int]) -> "Pool":
        """Draw a pool from a background."""
        n_rows, n_columns = ensemble.points.shape
        count = repeated_count(n_rows, ensemble.sizes)
        places = draw_rows(count, n_columns, DRAWS, np.random.default_rng(seed))
        rows = rows_at(places, ensemble.sizes)
        return cls(np.take_along_axis(ensemble.background.cells, rows, axis=1))

    def meets(self, claim: ModelClaim, deadline: Deadline = NEVER) -> np.ndarray:
        """Say whether the model's answer meets the claim, for as many rows as there is time for."""
        answers = self._labelled(claim, deadline)
        good = np.ones(len(answers[0]), bool)
        for promise, found in zip(claim.stated.promises, answers, strict=True):
            output = claim.ensemble.outputs[promise.output]
            if isinstance(output, ClassOutput) and promise.kind == "class":
                good &= found == output.classes.index(promise.label)
            if promise.lower is not None:
                good &= found >= promise.lower
            if promise.upper is not None:
                good &= found <= promise.upper
        return good

    def inside(
        self, ensemble: Ensemble, box: np.ndarray, columns: list[int], count: int
    ) -> np.ndarray:
        """List those of the first `count` rows that lie in a box."""
        rows = np.empty(count, np.int32)
        own = ensemble.background._replace(cells=self.cells)
        return rows[: rows_inside(ensemble.layout, own, box, np.array(columns, np.int64), rows)]

    def _labelled(self, claim: ModelClaim, deadline: Deadline) -> list[np.ndarray]:
        """Go on labelling where the last call stopped, and return the answers for each promise."""
        ensemble = claim.ensemble
        promises = claim.stated.promises
        known = [self._answers.get(_key(promise), np.empty(0, np.uint8)) for promise in promises]
        done = min(map(len, known))
        parts = []
        for start in range(done, self.cells.shape[1], ROWS_AT_ONCE):
            if start > 0 and deadline.passed:
                break
            sums = sums_by_column(ensemble.trees, self.cells[:, start : start + ROWS_AT_ONCE])
            parts.append([_answers(ensemble, promise, sums) for promise in promises])
        known = [answers[:done] for answers in known]
        if parts:
            known = [np.concatenate(pieces) for pieces in zip(known, *parts, strict=True)]
            self._answers.update(zip(map(_key, promises), known, strict=True))
        return known


@dataclass(frozen=True)
class Pools:
    """Draws to search on, other draws to certify a rule on, and the background's own rows."""

    search: Pool
    certify: Pool
    real: Pool

    @staticmethod
    @once_per_explainer
    def of(context: Context) -> "Pools":
        """Return an explainer's pools, which its background and its seed fix."""
        ensemble = context.ensemble
        drawn = [Pool.drawn(ensemble, (context.random_state, stream)) for stream in (0, 1)]
        return Pools(drawn[0], drawn[1], Pool(ensemble.background.cells))


def _key(promise: Promise) -> tuple[Hashable, ...]:
    label = promise.label if promise.kind == "probability" else None
    return promise.kind, promise.output, promise.time, label


def _answers(ensemble: Ensemble, promise: Promise, sums: np.ndarray) -> np.ndarray:
    output = ensemble.outputs[promise.output]
    if not isinstance(output, ClassOutput):
        return output.score.of(sums).astype(np.float64)
    if promise.kind == "class":
        return output.decision.of(sums).astype(np.min_scalar_type(len(output.classes)))
    return output.probabilities[output.classes.index(promise.label)].of(sums).astype(np.float64)
