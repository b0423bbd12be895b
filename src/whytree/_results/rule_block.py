"""Proved rules for a block of rows. Rows share their conditions, and each is worded once."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from whytree._results.block import Block, compact_json
from whytree._results.claim import Claim
from whytree._results.condition import Condition
from whytree._results.rule import Rule
from whytree._results.view import ColumnView, Distribution
from whytree._space.tables import or_none, plain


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
        from whytree._display.wordings.rule import caveats_line, sentence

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
        """See `Block`. Quotes are escaped inside JSON's strings, so no user's text can match."""
        if include_row:
            return super().stored(include_row)
        return [
            compact_json(self._without_conditions(position).to_dict()).replace(
                '"conditions":[]', f'"conditions":[{",".join([c._compact_json for c in held])}]'
            )
            for position, held in enumerate(self.conditions)
        ]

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
