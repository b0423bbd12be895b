"""The paths that one row takes through a forest, and when a set of them is enough.

Every test here is a list of sums over the kept paths, each of which must reach a level.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from whytree._columns.floats import after
from whytree._engine.arrays import MINUS, PLUS, ROOT, Trees
from whytree._engine.boxes import box_of, copy_span, has_cell, is_free
from whytree._engine.jit import kernel
from whytree._engine.route import keep_paths, leaf_of
from whytree._models.context import Context, ParsedRow, once_per_explainer
from whytree._models.goals import ModelClaim
from whytree._models.outputs import ClassOutput, ValueOutput, one_sum


class Axes(NamedTuple):
    """What is known of the columns before any row, in flat arrays."""

    lowers: np.ndarray  # (cells) the first float of each cell that is an interval
    uppers: np.ndarray
    observed: np.ndarray  # (columns, 2) the background's least and greatest number, or NaN
    owner: np.ndarray  # for each item of a box, its column
    tidy: np.ndarray  # a mask for a box that clears missing values where the background has none


@once_per_explainer
def axes_of(context: Context) -> Axes:
    """Return the explainer's axes."""
    ensemble = context.ensemble
    layout = ensemble.layout
    lowers, uppers = np.full((2, layout.first_cell[-1]), np.nan)
    for column, first in zip(ensemble.columns, layout.first_cell, strict=False):
        if column.numeric:
            cells = slice(first, first + len(column.uppers))
            lowers[cells] = column.lowers
            uppers[cells] = column.uppers
    observed = [o.distinct[[0, -1]] if len(o.distinct) else [np.nan] * 2 for o in ensemble.observed]
    tidy = box_of(layout, np.split(ensemble.background.wanted, layout.first_cell[1:-1]))
    tidy[layout.entry[:-1]] = tidy[layout.entry[:-1] + 1] = -1  # every range is kept whole
    owner = np.repeat(np.arange(len(ensemble.columns)), np.diff(layout.entry))
    return Axes(lowers, uppers, np.array(observed), owner, tidy)


@dataclass(frozen=True)
class Paths:
    """One path per tree."""

    leaves: np.ndarray
    boxes: np.ndarray  # (trees, box) all inputs that take the path
    tested: np.ndarray  # (trees, columns)
    ends: np.ndarray  # (trees, columns, 2) the range of numbers, or NaN if there is none

    @classmethod
    def of(cls, context: Context, row: ParsedRow) -> "Paths":
        """Follow a row through every tree."""
        trees = context.ensemble.trees
        whole = context.ensemble.whole
        axes = axes_of(context)
        shape = len(trees.roots), len(row.point)
        paths = cls(
            np.empty(shape[0], np.int64),
            np.empty((shape[0], len(whole)), np.int64),
            np.empty(shape, bool),
            np.full((*shape, 2), np.nan),
        )
        _follow(trees, row.point, whole, paths.leaves, paths.boxes, paths.tested)
        _fill_ends(trees, row.point, paths.boxes, axes.lowers, axes.uppers, paths.ends)
        return paths


def intersection(
    context: Context, row: ParsedRow, kept: np.ndarray, columns: np.ndarray
) -> np.ndarray:
    """Return the box of the kept paths, which test just these columns."""
    ensemble = context.ensemble
    axes = axes_of(context)
    box = ensemble.whole.copy()
    keep_paths(ensemble.trees, row.point, ensemble.trees.roots[kept], box)
    # As in other rules, "or missing" is left out where it would only be clutter.
    present = row.point < [column.missing_cell for column in ensemble.columns]
    return np.where((columns & present)[axes.owner], box & axes.tidy, box)


@kernel
def _follow(
    trees: Trees,
    point: np.ndarray,
    whole: np.ndarray,
    leaves: np.ndarray,
    boxes: np.ndarray,
    tested: np.ndarray,
) -> None:
    for tree in range(len(leaves)):
        leaves[tree] = leaf_of(trees, trees.roots[tree], point)
        copy_span(whole, 0, len(whole), boxes[tree], 0)
        keep_paths(trees, point, trees.roots[tree : tree + 1], boxes[tree])
        for column in range(len(point)):
            tested[tree, column] = not is_free(trees.layout, boxes[tree], whole, column)


@kernel
def _fill_ends(
    trees: Trees,
    point: np.ndarray,
    boxes: np.ndarray,
    lowers: np.ndarray,
    uppers: np.ndarray,
    ends: np.ndarray,
) -> None:
    layout = trees.layout
    for column in range(len(point)):
        at = layout.entry[column]
        first = layout.first_cell[column]
        count = layout.ordered[column]
        for tree in range(len(boxes)):
            box = boxes[tree]
            low, high = box[at], box[at + 1]
            if layout.ranged[column] == 0 and point[column] < count:
                # The preprocessing reorders this column, so take the run around the row.
                low = high = point[column]
                while low > 0 and has_cell(layout, box, column, low - 1):
                    low -= 1
                while high + 1 < count and has_cell(layout, box, column, high + 1):
                    high += 1
            if low <= high:
                ends[tree, column, 0] = lowers[first + low]
                ends[tree, column, 1] = uppers[first + high]


@dataclass(frozen=True)
class Sufficiency:
    """A set of paths is enough if it has `quorum` paths, and its gains add up to the needs."""

    quorum: int
    gains: np.ndarray  # (trees, sums)
    needs: np.ndarray  # (sums)
    fixed: np.ndarray | None = None  # (trees) paths that no step may drop

    def holds(self, members: np.ndarray) -> bool:
        """Say whether these paths are enough."""
        reached = (self.gains[members].sum(axis=0) >= self.needs).all()
        return len(members) >= self.quorum and bool(reached)

    def first_enough(self, members: np.ndarray, stages: np.ndarray) -> np.ndarray:
        """Take the paths stage by stage, lowest first, until they are enough, or else keep all."""
        order, stages, enough = self._prefixes(members, stages)
        whole = np.append(stages[1:] > stages[:-1], True) & (stages < np.inf)
        found = np.flatnonzero(enough[1:] & whole)
        return np.sort(order[: found[0] + 1]) if len(found) else members

    def last_enough(self, members: np.ndarray, stages: np.ndarray) -> np.ndarray:
        """Drop paths one at a time, highest stage first, for as long as the rest are enough."""
        order, _, enough = self._prefixes(members, stages)
        short = np.flatnonzero(~enough)
        return np.sort(order[: short[-1] + 1 if len(short) else 0])

    def _prefixes(self, members: np.ndarray, stages: np.ndarray) -> tuple[np.ndarray, ...]:
        """Sort the paths and their stages, and say for each length from 0 whether it is enough."""
        least = self.quorum
        if self.fixed is not None:
            stages = np.where(self.fixed[members], -1, stages)
            least = max(least, int(self.fixed.sum()))
        by_stage = np.argsort(stages, kind="stable")
        sums = np.zeros((len(members) + 1, len(self.needs)), self.gains.dtype)
        np.cumsum(self.gains[members[by_stage]], axis=0, out=sums[1:])
        enough = np.asarray((sums >= self.needs).all(axis=1))
        enough[:least] = False
        return members[by_stage], stages[by_stage], enough


@dataclass(frozen=True)
class Start:
    """The paths before the reduction, and the test that it must keep passing."""

    members: np.ndarray
    test: Sufficiency
    n_voters: int | None = None  # the trees that vote for the predicted class


def least_paths(share: float, n_trees: int) -> int:
    """Return the paths that make up a share of the trees, where 0.55 of 100 is 55 and not 56."""
    return math.ceil(round(share * n_trees, 9))


def start_of(claim: ModelClaim, leaves: np.ndarray, sound: bool, least: int) -> Start:
    """Set up the reduction of a row's paths, of which at least `least` are to be kept."""
    everyone = np.arange(len(leaves))
    if claim.stated.promises[0].kind != "class":
        test = _bound(claim, leaves) if sound else _published_error(claim, leaves)
        return Start(everyone, Sufficiency(least, *test))
    values = claim.ensemble.trees.values[leaves]
    agree = np.ones(len(leaves), bool)
    for output, index in _claimed(claim):
        agree &= output.decision.of(values) == index
    voters = np.flatnonzero(agree)
    quorum = max(len(leaves) // 2 + 1, least)
    if not sound:
        return Start(*_published(claim, values, agree, quorum, least), len(voters))
    bound = Sufficiency(quorum, *_bound(claim, leaves))
    return Start(voters if bound.holds(voters) else everyone, bound, len(voters))


def local_error(claim: ModelClaim, leaves: np.ndarray, kept: np.ndarray, sound: bool) -> float:
    """Return how far the dropped trees can move a numeric output, or the published estimate."""
    up, down = (np.delete(room, kept, axis=0) for room in _room(claim, leaves))
    if sound:
        return float(np.maximum(up.sum(axis=0), down.sum(axis=0)).max())
    return float(np.abs(_farther(up, down).sum(axis=0)).max())


def tree_values(claim: ModelClaim, leaves: np.ndarray) -> np.ndarray:
    """Return each tree's own value for each claimed numeric output."""
    return claim.ensemble.trees.values[leaves][:, _slots(claim)]


def votes_needed(votes: np.ndarray, winner: int) -> tuple[int, int]:
    """Return the runner-up, and how many paths to keep so that the rest cannot overturn a vote."""
    rival = int(np.where(np.arange(len(votes)) == winner, -1, votes).argmax())
    return rival, int(min(votes.sum(), votes.sum() - votes[winner] + votes[rival] + 1))


def _bound(claim: ModelClaim, leaves: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Let each dropped tree fall to its worst leaf, in the engine's exact arithmetic."""
    floors = claim.ensemble.trees.floors
    goals = claim.goals
    units = goals.units.reshape(-1, len(leaves), 4)  # in a forest, every tree feeds every goal
    own, worst = (
        floors[nodes, units[..., PLUS]] + floors[nodes, units[..., MINUS]]
        for nodes in (leaves, units[..., ROOT])
    )
    return (own - worst).T, goals.proved_from - worst.sum(axis=1)


def _published(
    claim: ModelClaim, values: np.ndarray, agree: np.ndarray, quorum: int, least: int
) -> tuple[np.ndarray, Sufficiency]:
    """Return the start and the test of the published method for this kind of classifier."""
    n_trees = len(values)
    voters = np.flatnonzero(agree)
    claimed = _claimed(claim)
    everyone = np.arange(n_trees)
    no_sums = np.empty((n_trees, 0)), np.empty(0)
    output, index = claimed[0]
    if len(claim.ensemble.outputs) > 1:
        if len(voters) <= quorum:
            return everyone, Sufficiency(n_trees, *no_sums)
        shares = _probabilities(claimed, values)
        return voters, Sufficiency(quorum, shares, np.full(len(claimed), after(n_trees / 2)))
    if len(output.classes) > 2 and (
        len(voters) <= n_trees // 2 or _probabilities(claimed, values)[voters].mean() <= 0.5
    ):
        votes = output.decision.of(values)
        rival, needed = votes_needed(np.bincount(votes, minlength=len(output.classes)), index)
        return everyone, Sufficiency(max(needed, least), *no_sums, agree | (votes == rival))
    if len(voters) < least:
        return everyone, Sufficiency(least, *no_sums, agree)
    return voters, Sufficiency(quorum, *no_sums)


def _published_error(claim: ModelClaim, leaves: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Move each dropped tree to its farther extreme, and let the moves cancel, as published."""
    moves = _farther(*_room(claim, leaves))
    moves = np.hstack([moves, -moves])
    allowed = np.tile([promise.tolerance or 0.0 for promise in claim.stated.promises], 2)
    return moves, moves.sum(axis=0) - allowed


def _room(claim: ModelClaim, leaves: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return how far each tree could raise and lower each claimed output of the forest."""
    forest = claim.ensemble.forest
    trees = claim.ensemble.trees
    gaps = (trees.floors[leaves] - trees.floors[trees.roots]) / forest.scale / trees.divisor
    slots = np.array(_slots(claim))
    return gaps[:, slots + trees.values.shape[1]], gaps[:, slots]


def _farther(up: np.ndarray, down: np.ndarray) -> np.ndarray:
    return np.where(up >= down, up, -down)


def _slots(claim: ModelClaim) -> list[int]:
    outputs = (claim.ensemble.outputs[promise.output] for promise in claim.stated.promises)
    return [one_sum(o.score).plus for o in outputs if isinstance(o, ValueOutput)]


def _claimed(claim: ModelClaim) -> list[tuple[ClassOutput, int]]:
    pairs = ((claim.ensemble.outputs[p.output], p.label) for p in claim.stated.promises)
    return [(o, o.classes.index(label)) for o, label in pairs if isinstance(o, ClassOutput)]


def _probabilities(claimed: list[tuple[ClassOutput, int]], values: np.ndarray) -> np.ndarray:
    return np.column_stack([output.probabilities[index].of(values) for output, index in claimed])
