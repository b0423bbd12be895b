"""The tally that the search for an estimated rule keeps up, against a count from scratch."""

import numpy as np
import pytest
from numba import njit

from whytree._proofs.bins import ANY, TALLY_WIDTH, WIDTH, BinnedRows, BinnedRule, move_tallied

SIZES = [1, 2, 5, 33, WIDTH]


@njit
def move(rows, rule, weights, tally, column, mask):
    """Python cannot call a step."""
    move_tallied(rows, rule, weights, tally, column, mask)


def meets(bins, masks):
    return (masks[:, None] >> bins) & 1 == 1


def counted(bins, masks, weights):
    tally = np.zeros((len(bins), TALLY_WIDTH), np.int64)
    for column in range(len(bins)):
        others = np.delete(meets(bins, masks), column, axis=0).all(axis=0)
        np.add.at(tally[column], bins[column, others], weights[others])
    return tally


@pytest.mark.parametrize("seed", range(3))
def test_a_moved_tally_equals_a_fresh_count(seed):
    rng = np.random.default_rng(seed)
    bins = np.array([rng.integers(size, size=300) for size in SIZES], np.uint8)
    weights = rng.integers(1, 1 << 33, size=300)
    rows = BinnedRows.of(bins, SIZES)
    rule = BinnedRule.empty(300, len(SIZES))
    masks = rule.masks.copy()
    tally = counted(bins, masks, weights)
    for column in rng.integers(len(SIZES), size=200):
        masks[column] = ANY if rng.random() < 0.5 else rng.integers(-(2**63), 2**63)
        move(rows, rule, weights, tally, column, masks[column])
        assert np.array_equal(rule.masks, masks)
        assert np.array_equal(rule.inside, meets(bins, masks).all(axis=0))
        assert np.array_equal(tally, counted(bins, masks, weights))
