"""The searches' short cuts, against the slow and obvious way."""

import itertools

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMRegressor

import whytree
from whytree._engine.boxes import box_of, holds_cell
from whytree._engine.branch import Prover
from whytree._engine.build import Goal
from whytree._engine.greedy import Groups
from whytree._engine.neighbours import Neighbours, rule_out
from whytree._engine.route import point_sums, sums_of
from whytree._proofs import bound


@pytest.fixture(scope="module")
def ensemble():
    """Numbers with gaps, and more categories than one word holds."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.integers(0, 5, (3000, 4)) * 1.0).add_prefix("x")
    codes = rng.integers(0, 70, len(X))
    y = np.sin(X.x0 * X.x1) + np.cos(X.x2 + X.x3 + codes % 3) + rng.normal(size=70)[codes] / 2
    X = X.mask(rng.random(X.shape) < 0.1).assign(c=pd.Categorical([f"c{i}" for i in codes]))
    model = LGBMRegressor(n_estimators=40, num_leaves=8, min_data_per_group=5, verbose=-1)
    return whytree.Explainer(model.fit(X, y), X)._context.ensemble


def at_least(ensemble, level):
    return ensemble.forest.goals([Goal(0, -1, level, level)])


def cells_in(ensemble, box):
    return [
        [cell for cell in range(column.size) if holds_cell(ensemble.layout, box, i, cell)]
        for i, column in enumerate(ensemble.columns)
    ]


def least_sum(ensemble, box):
    points = np.array(list(itertools.product(*cells_in(ensemble, box))))
    return sums_of(ensemble.trees, points).min()


def test_a_table_has_the_sums_of_its_rows(ensemble):
    points, sums = ensemble.points[:300], np.empty((300, 1))
    for point, row in zip(points, sums, strict=True):
        point_sums(ensemble.trees, point, row)
    assert np.array_equal(sums_of(ensemble.trees, points), sums)


@pytest.mark.parametrize("seed", range(25))
def test_the_prover_finds_the_least_sum_of_a_box(ensemble, seed):
    rng = np.random.default_rng(seed)
    flags = [column.accepted & (rng.random(column.size) < 0.6) for column in ensemble.columns]
    for cells, own in zip(flags, ensemble.points[seed], strict=True):
        cells[own] = True
    box, prover = box_of(ensemble.layout, flags), Prover(ensemble.trees)
    least = least_sum(ensemble, box)
    assert prover.prove([at_least(ensemble, least - 1e-9)], box, np.inf) == "proved"
    assert prover.prove([at_least(ensemble, least + 1e-9)], box, np.inf) == "refuted"


def test_a_block_gives_each_row_its_own_proved_box(ensemble):
    points, stages = ensemble.points[:20], [Groups.of([[i] for i in range(5)])]
    levels = sums_of(ensemble.trees, points)[:, 0] - 0.7
    goals = ensemble.forest.goals_by_row([(Goal(0, -1, level, level),) for level in levels])
    boxes, ranks = bound.boxes(ensemble, goals, points, stages)
    assert (ranks < 0).any()
    for point, level, box, order in zip(points, levels, boxes, ranks, strict=True):
        alone = bound.boxes(ensemble, at_least(ensemble, level), point[None], stages)
        assert (alone[0].tolist(), alone[1].tolist()) == ([box.tolist()], [order.tolist()])
        assert least_sum(ensemble, box) >= level


@pytest.mark.parametrize("row", range(10))
def test_neighbours_rule_out_the_cells_that_fail(ensemble, row):
    trees, point = ensemble.trees, ensemble.points[row]
    level = sums_of(trees, point[None])[0, 0] - 0.2
    box = box_of(
        ensemble.layout,
        [np.arange(c.size) == own for c, own in zip(ensemble.columns, point, strict=True)],
    )
    limit, near = ensemble.whole.copy(), Neighbours.empty(trees)
    rule_out(trees, at_least(ensemble, level), point.copy(), point, box, limit, 1.0, near)
    for i, (left, cells) in enumerate(
        zip(cells_in(ensemble, limit), cells_in(ensemble, ensemble.whole), strict=True)
    ):
        moved = np.tile(point, (len(cells), 1))
        moved[:, i] = cells
        failing = set(moved[sums_of(trees, moved)[:, 0] < level, i].tolist())
        assert near.failing[i] in (failing or {-1})
        own, ordered = point[i], ensemble.layout.ordered[i]
        for cell in cells:
            if cell >= ordered:
                assert (cell in left) == (cell not in failing)
            elif own < ordered:  # a range ends before its first failing cell
                between = range(min(cell, own), max(cell, own) + 1)
                assert (cell in left) == failing.isdisjoint(between)
