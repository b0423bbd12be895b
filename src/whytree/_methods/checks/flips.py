"""For each row of a table, whether some columns alone can change its answer."""

from collections.abc import Sequence
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np

from whytree._engine.boxes import holds_cell, point_box
from whytree._engine.build import skipping
from whytree._engine.prover import Prover
from whytree._engine.route import keep_paths
from whytree._methods.checks.statements import Statement
from whytree._methods.claims import ModelClaim
from whytree._methods.context import row_sums
from whytree._methods.deciding import decide
from whytree._methods.examples import likely_value
from whytree._methods.rows import Rows
from whytree._methods.scope import Scope
from whytree._models.ensemble import Ensemble
from whytree._space.tables import plain


class Flips(NamedTuple):
    """Per row: whether a change was confirmed, whether the search ended too soon, and its point."""

    found: np.ndarray
    undecided: np.ndarray
    points: np.ndarray


def flips_of(scope: Scope, statement: Statement, columns: Sequence[int], rows: Rows) -> Flips:
    """Search, row by row, the box in which only these columns are free."""
    region, ensemble = scope.region, scope.region.ensemble
    flags = [
        a.cells if i in columns else np.ones_like(a.cells) for i, a in enumerate(region.columns)
    ]
    prover = Prover(skipping(ensemble.trees, flags), scope.deadline.left)
    entry = ensemble.layout.entry
    free = np.concatenate([np.arange(entry[i], entry[i + 1]) for i in columns])

    @cache
    def value_of(i: int, cell: int) -> Any:
        return likely_value(region.columns[i], cell, region.columns[i].observed.median)

    def settled(point: np.ndarray) -> np.ndarray:
        point = point.copy()
        for i in columns:
            point[i] += flags[i][point[i] :].argmax()
        return point

    def ask(values: Sequence[np.ndarray], points: np.ndarray) -> np.ndarray:
        return statement.answers(ensemble.schema.model_input(ensemble.schema.frame(values)), points)

    def changes(places: np.ndarray, points: np.ndarray) -> np.ndarray:
        values = [held[places] for held in rows.values]
        for i in columns:
            values[i][:] = [value_of(i, cell) for cell in points[:, i].tolist()]
        own, moved = answers[places], ask(values, points)
        return statement.broken(own, moved) | statement.broken(moved, own)

    def holds(place: int, point: np.ndarray) -> bool:
        point = settled(point)
        alike = _surely_alike(ensemble, rows.points[place], point)
        return alike or not changes(np.array([place]), point[None])[0]

    points, (found, proved) = rows.points.copy(), np.zeros((2, len(rows)), bool)
    answers = ask(rows.values, rows.points) if len(rows) else np.empty(0)
    for place, point in enumerate(rows.points):
        if prover.late:
            break
        claim = ModelClaim.of(scope.context, statement.around(plain(answers[place])))
        box = point_box(ensemble.layout, point)
        box[free], prover.point[:] = region.box[free], point
        outcome = decide(claim, prover, box, scope.budget, partial(holds, place))
        found[place], proved[place] = outcome == "refuted", outcome == "proved"
        if found[place]:
            points[place] = settled(prover.point)
    if found.any():
        found[found] = changes(np.flatnonzero(found), points[found])
    return Flips(found, ~(found | proved), points)


def _surely_alike(ensemble: Ensemble, point: np.ndarray, other: np.ndarray) -> bool:
    """Equal sums show that the answers are equal only where they are the library's, bit for bit."""
    if ensemble.forest.replayable:
        return np.array_equal(row_sums(ensemble, point), row_sums(ensemble, other))
    same_leaves = ensemble.whole.copy()
    keep_paths(ensemble.trees, point, ensemble.trees.roots, same_leaves)
    moved = np.flatnonzero(point != other).tolist()
    return all(holds_cell(ensemble.layout, same_leaves, i, int(other[i])) for i in moved)
