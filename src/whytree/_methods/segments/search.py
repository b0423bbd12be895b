"""The search for a set of rules whose union matches a label.

A union has a higher F1 than F exactly if its labelled rows outnumber F/2 times all its rows. So a
row gains `label - price`, at a price of F/2, and each rule in turn seeks the most gain among the
rows that the others leave. A round takes part of one rule away, grows it again in a random way,
lets all the rules adjust, and goes on from the result unless it is clearly worse.
"""

from dataclasses import dataclass

import numpy as np

from whytree._methods.estimated.bins import WIDTH
from whytree._methods.segments.bins import BinnedColumn
from whytree._methods.segments.climb import ANY, Table, climb, cost, set_mask

_ROUNDS = 300
_FEWEST_ROUNDS = 30
_WORK = 150_000_000  # rounds times cells of the table
_ALLOWANCE = 2.0  # the fees by which an early round may be worse, to leave a local optimum
_MOVES = 8  # of one rule, before the others have their turn
_STAGES = 3  # prices at which a rule grows before it meets the real one
_FEE_SHARE = 0.0015  # a condition must gain this share of the labelled rows
_FEE_ERRORS = 0.25  # and this many times the noise in their count


@dataclass(frozen=True, eq=False)
class Box:
    """One rule: see `climb`."""

    masks: np.ndarray
    misses: np.ndarray

    @property
    def columns(self) -> list[int]:
        """The columns that have a condition."""
        return np.flatnonzero(self.masks != ANY).tolist()

    def copy(self) -> "Box":
        """Return a box that can be changed without changing this one."""
        return Box(self.masks.copy(), self.misses.copy())


class Search:
    """One search, over weighted rows of which some have the label and some do not."""

    def __init__(
        self,
        table: Table,
        labels: np.ndarray,
        weights: np.ndarray,
        longest: int,
        rng: np.random.Generator,
    ) -> None:
        self.table, self.labels, self.weights, self.longest = table, labels, weights, longest
        self.rng = rng
        self.hits = weights * labels
        self.base_rate = self.hits.sum() / weights.sum()
        noise = np.sqrt((self.hits**2).sum() * (1 - self.base_rate))
        self.fee = max(_FEE_SHARE * self.hits.sum(), _FEE_ERRORS * noise * (1 - self.base_rate))
        self.price = self.base_rate
        self.every_column = np.ones(len(table.sizes), bool)

    def run(self, max_rules: int) -> list[Box]:
        """Return the best rules found."""
        boxes: list[Box] = []
        best = boxes
        rounds = np.clip(_WORK // self.table.by_row.size, _FEWEST_ROUNDS, _ROUNDS)
        for allowance in np.linspace(_ALLOWANCE * self.fee, 0, rounds):
            trial = self._settled(self._shaken(boxes, max_rules))
            worth = self._worth(trial)
            if worth >= self._worth(boxes) - allowance:
                boxes = trial
            if worth > self._worth(best):
                best = trial
                self._set_price(best)
        return best

    def gains(self, others: list[Box], price: float | None = None) -> np.ndarray:
        """Return what each row would add to the union of some rules."""
        price = self.price if price is None else price
        return (self.hits - price * self.weights) * ~self._union(others)

    def _union(self, boxes: list[Box]) -> np.ndarray:
        inside = np.zeros(len(self.labels), bool)
        for box in boxes:
            inside |= box.misses == 0
        return inside

    def _set_price(self, boxes: list[Box]) -> None:
        inside = self._union(boxes)
        half_f1 = self.hits @ inside / (self.weights @ inside + self.hits.sum())
        # For a common label F1 would take every row, so a row must also beat the base rate.
        self.price = max(half_f1, self.base_rate)

    def _fees(self, box: Box) -> float:
        return self.fee * sum(cost(self.table, i, box.masks[i]) for i in box.columns)

    def _worth(self, boxes: list[Box]) -> float:
        return self.gains([]) @ self._union(boxes) - sum(map(self._fees, boxes))

    def _climb(self, box: Box, gains: np.ndarray, allowed: np.ndarray, moves: int) -> int:
        return climb(
            self.table, gains, self.fee, box.masks, box.misses, allowed, self.longest, moves
        )

    def _shaken(self, boxes: list[Box], max_rules: int) -> list[Box]:
        """Return copies of the rules, of which the last is new or partly grown again."""
        rng, others = self.rng, [boxes[i].copy() for i in self.rng.permutation(len(boxes))]
        box = Box(np.full(len(self.every_column), ANY), np.zeros(len(self.labels), np.int32))
        if len(others) == max_rules or (others and rng.random() < 0.5):
            box = others.pop()
        if others and rng.random() < 0.3:  # a variant of another rule takes its place
            box = others[0].copy()
        allowed = rng.random(len(self.every_column)) < rng.uniform(0.3, 1)
        for column in rng.permutation(box.columns)[: rng.integers(1, self.longest + 1)]:
            set_mask(self.table, box.masks, box.misses, column, ANY)
            allowed[column] = False
        if others and rng.random() < 0.3:  # the rules that it overlaps may then grow back
            others.pop()
        # At the full price the first condition would have to do all the work, and be too narrow.
        free = (box.misses == 0) & ~self._union(others)
        start = (self.hits @ free + self.fee) / (self.weights @ free + self.fee / self.price)
        for price in np.geomspace(start, self.price, _STAGES + 1)[:-1]:
            self._climb(box, self.gains(others, price), allowed, 1)
        return [*others, box]

    def _settled(self, boxes: list[Box]) -> list[Box]:
        """Improve each rule in turn, the last first, until none changes. Drop those that lose."""
        unchanged = 0
        while unchanged < len(boxes):
            box = boxes.pop()
            gains = self.gains(boxes)
            moved = self._climb(box, gains, self.every_column, _MOVES)
            if box.columns and gains @ (box.misses == 0) > self._fees(box):
                boxes.insert(0, box)
                unchanged = 1 if moved else unchanged + 1
            else:
                unchanged = 0
        return boxes


def table_of(columns: list[BinnedColumn], rows: np.ndarray) -> Table:
    """Lay out the rows to search. `rows` says, per column, which row each value comes from."""
    by_column = np.array([column.bins[own] for column, own in zip(columns, rows, strict=True)])
    return Table(
        np.ascontiguousarray(by_column.T),
        by_column,
        np.array([column.size for column in columns]),
        np.array([column.numeric for column in columns]),
        np.zeros((len(columns), WIDTH)),
    )
