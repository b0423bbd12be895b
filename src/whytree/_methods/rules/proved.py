"""Proved rules: find a short, wide box around each row on which its claim holds, and word it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from whytree._columns.observed import ColumnView, Distribution
from whytree._columns.tables import or_none, plain
from whytree._engine.arrays import Goals
from whytree._engine.boxes import coverage_of
from whytree._engine.greedy import Groups
from whytree._engine.route import keep_paths
from whytree._methods.rules.options import Effort, RuleOptions
from whytree._methods.rules.search import search_row
from whytree._models.context import Context, ParsedRow, once_per_explainer
from whytree._models.ensemble import Ensemble
from whytree._models.goals import clear, goals_together
from whytree._models.rows import ParsedRows
from whytree._options import By
from whytree._proofs import bound
from whytree._proofs.conditions import conditions_of, model_fields
from whytree._proofs.questions import Question, answer_for, claims_for
from whytree._proofs.rule import Rule, caveats_line, sentence
from whytree._results.base import Block
from whytree._running import Deadline
from whytree._statements.claims import Claim
from whytree._statements.conditions import Condition
from whytree._stored.codec import compact_json

_MOST_ROWS = 1024
_NODES_PER_BLOCK = 2**25  # rows times nodes: about a second


@dataclass(frozen=True, eq=False)
class RuleBlock(Block[Rule]):
    """The fields of `Rule`, by row."""

    shared: Mapping[str, Any]  # the fields that are the same for all
    conditions: Sequence[tuple[Condition, ...]]
    predictions: Sequence[Any]
    claims: Sequence[Claim]
    coverage: np.ndarray
    minimal: np.ndarray
    length_lower_bound: np.ndarray
    tie: np.ndarray
    # For pictures: by column, the rows' values and the background's.
    values: Mapping[str, np.ndarray]
    distributions: Mapping[str, Distribution]

    def __len__(self) -> int:
        return len(self.conditions)

    def __getitem__(self, position: int) -> Rule:
        conditions = self.conditions[position]
        views = tuple(self._view(condition.feature, position) for condition in conditions)
        return replace(self._without_conditions(position), conditions=conditions, _views=views)

    def columns(self, names: Sequence[str]) -> dict[str, list[Any]]:
        """See `Block`."""
        pairs = zip(self.conditions, self.claims, strict=True)
        limits = caveats_line(self.shared["caveats"])
        return {
            "prediction": list(self.predictions),
            "status": [self.shared["status"]] * len(self),
            "rule": [
                sentence([c._text for c in held], claim._text, limits) for held, claim in pairs
            ],
            "conditions": [f"[{', '.join([c._json for c in held])}]" for held in self.conditions],
            "length": [*map(len, self.conditions)],
            "coverage": self.coverage.tolist(),
        }

    def stored(self, include_row: bool) -> list[str]:
        """See `Block`."""
        if include_row:
            return super().stored(include_row)
        lines = []
        for position, held in enumerate(self.conditions):
            bare = compact_json(self._without_conditions(position).to_dict())
            listed = ",".join([condition._compact_json for condition in held])
            # Quotes are escaped inside JSON's strings, so no user's text can match.
            lines.append(bare.replace('"conditions":[]', f'"conditions":[{listed}]'))
        return lines

    def _without_conditions(self, position: int) -> Rule:
        return Rule(
            conditions=(),
            prediction=self.predictions[position],
            claim=self.claims[position],
            coverage=self.coverage.item(position),
            minimal=self.minimal.item(position),
            length_lower_bound=self.length_lower_bound.item(position),
            tie=self.tie.item(position),
            **self.shared,
        )

    def _view(self, name: str, position: int) -> ColumnView:
        value = plain(self.values[name].item(position))
        return ColumnView(name, or_none(value), self.distributions[name])


@dataclass(frozen=True)
class _Found:
    """What the searches find, by row."""

    predictions: list[Any]
    claims: list[Claim]
    boxes: np.ndarray
    columns: np.ndarray  # those that keep a condition, the most important first, and then -1s
    minimal: np.ndarray
    lower_bounds: np.ndarray
    ties: np.ndarray

    @classmethod
    def empty(cls, context: Context, count: int) -> "_Found":
        """Make room for some rows."""
        ensemble = context.ensemble
        blank: list[Any] = [None] * count
        return cls(
            blank.copy(),
            blank,
            np.empty((count, len(ensemble.whole)), np.int64),
            np.full((count, len(ensemble.columns)), -1),
            np.zeros(count, bool),
            np.zeros(count, np.int64),
            np.zeros(count, bool),
        )


def block_rows(context: Context, effort: Effort) -> int:
    """Return how many rows to explain at a time."""
    if effort != "fast":
        return 1
    return min(_MOST_ROWS, 1 + _NODES_PER_BLOCK // len(context.ensemble.trees.nodes))


def proved_rule(question: Question, options: RuleOptions, row: ParsedRow) -> Rule:
    """Explain one row."""
    return proved_rules(question, options, ParsedRows.of(row, question.ensemble))[0]


def _coverage(ensemble: Ensemble, found: _Found) -> np.ndarray:
    if ensemble.sizes is None:  # mere counts take one call for all rows
        return coverage_of(ensemble.layout, ensemble.background, found.boxes, found.columns)
    pairs = zip(found.boxes, found.columns, strict=True)
    return np.array([ensemble.coverage(box, own[own >= 0]) for box, own in pairs])


def proved_rules(question: Question, options: RuleOptions, rows: ParsedRows) -> RuleBlock:
    """Explain a block of rows."""
    context = question.context
    ensemble = question.ensemble
    found = _Found.empty(context, len(rows))
    left = list(range(len(rows)))
    if options.effort == "fast":
        left = _search_together(question, options, rows, found)
    for position in left:
        _search_alone(question, options, rows.row(position), found, position)
    conditions = conditions_of(context, rows, found.boxes, found.columns)
    return RuleBlock(
        {"status": "proved", "by": options.by, **model_fields(context)},
        conditions,
        found.predictions,
        found.claims,
        _coverage(ensemble, found),
        found.minimal | (found.columns[:, 0] < 0),
        found.lower_bounds,
        found.ties,
        dict(zip(context.distributions, rows.values, strict=True)),
        context.distributions,
    )


def _search_together(
    question: Question, options: RuleOptions, rows: ParsedRows, found: _Found
) -> list[int]:
    """Search in one compiled call for each class. Return the rows that are too near a limit."""
    ensemble = question.ensemble
    stages = _stages(question.context, options.by)
    found.predictions[:], claims, sums = claims_for(question, rows.points)
    found.claims[:] = [claim.stated for claim in claims]
    left = []
    for positions, goals in goals_together(claims):
        easy = clear(goals, sums[positions])
        left += positions[~easy].tolist()
        goals = Goals(*goals[:3], *(levels[easy] for levels in goals[3:]))
        chosen = positions[easy]
        found.boxes[chosen], found.columns[chosen] = bound.boxes(
            ensemble, goals, rows.points[chosen], stages
        )
    return left


def _search_alone(
    question: Question, options: RuleOptions, row: ParsedRow, found: _Found, i: int
) -> None:
    deadline = Deadline.after(options.time_limit)
    context = question.context
    answer = answer_for(question, row)
    claim = answer.claim.sufficient
    stages = _stages(context, options.by)
    found.predictions[i] = answer.prediction
    found.claims[i] = claim.stated
    found.ties[i] = answer.tie
    if answer.doubtful:
        box = claim.ensemble.whole.copy()
        keep_paths(claim.ensemble.trees, row.point, claim.ensemble.trees.roots, box)
        columns = bound.Bound(claim.ensemble, claim.goals).ranked(box)
    elif options.effort == "fast":
        found.boxes[[i]], found.columns[[i]] = bound.boxes(
            claim.ensemble, claim.goals, row.point[None], stages
        )
        return
    else:
        box, columns, found.minimal[i], found.lower_bounds[i] = search_row(
            claim, row.point, stages, options.effort == "shortest", deadline.left
        )
    if not answer.claim.goals_refute:  # then a failed proof does not show a condition to be needed
        found.minimal[i] = False
        found.lower_bounds[i] = 0
    found.boxes[i] = box
    found.columns[i, : len(columns)] = columns


@once_per_explainer
def _stages(context: Context, by: By) -> list[Groups]:
    """Return the groups of columns to drop: whole concepts first, if those are what is counted."""
    singles = Groups.of([[i] for i in range(len(context.ensemble.columns))])
    if by == "column":
        return [singles]
    concepts: dict[str | None, list[int]] = {}
    for i in range(len(context.ensemble.columns)):
        concepts.setdefault(context.concept_of(i), []).append(i)
    return [Groups.of(list(concepts.values())), singles]
