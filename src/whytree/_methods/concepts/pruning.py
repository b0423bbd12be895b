"""From a tree that was grown too large to its best part of the size asked for."""

from collections.abc import Sequence
from itertools import product

import numpy as np

from whytree._methods.concepts.growth import Region
from whytree._methods.concepts.sampling import meets
from whytree._methods.concepts.targets import Target

Subtree = tuple[float, tuple[Region, ...]]  # its loss, and its splits with parents first


def best_subtrees(root: Region, splits: Sequence[Region], most: int) -> list[Subtree]:
    """Return the subtree with the least loss for each number of splits, from 0 to `most`."""
    best: dict[Region, list[Subtree]] = {}

    def options(region: Region) -> list[Subtree]:
        return best.pop(region, [(region.loss, ())])

    for region in reversed(splits):  # a node is split after its parent
        by_size: dict[int, Subtree] = {0: (region.loss, ())}
        for (yes_loss, yes), (no_loss, no) in product(*map(options, region.children)):
            size, loss = 1 + len(yes) + len(no), yes_loss + no_loss
            if size <= most and (size not in by_size or loss < by_size[size][0]):
                by_size[size] = loss, (region, *yes, *no)
        best[region] = [by_size[size] for size in sorted(by_size)]
    return options(root)


def held_out_loss(
    splits: Sequence[Region], target: Target, rows: np.ndarray, answers: np.ndarray
) -> float:
    """Return what a subtree's splits add to the loss on some rows."""

    def loss(region: Region) -> float:
        return target.losses(answers[meets(region.constraints, rows)], region.prediction).sum()

    return sum(sum(map(loss, region.children)) - loss(region) for region in splits)


def prune(splits: Sequence[Region]) -> set[Region]:
    """Return the splits that change an answer. Each of the others takes its children's answer."""
    kept = set(splits)
    for region in reversed(splits):
        yes, no = region.children
        if yes not in kept and no not in kept and yes.prediction == no.prediction:
            region.prediction = yes.prediction
            kept.remove(region)
    return kept
