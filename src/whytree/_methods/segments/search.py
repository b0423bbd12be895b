"""The search for a set of rules whose union matches a label.

The bins come from the table and not from a model's cells: mistakes, and the differences between
two models, need not follow one model's splits.

Each row has a gain, positive or negative, and each condition a fee. A rule is worth the gains of
its rows less its fees.

A union's F1 is above F exactly if `hits - F/2 * rows` is above a constant, F/2 times all labelled
rows. So a row gains `label - price`, at a price of F/2, and each rule in turn seeks the most gain
among the rows that the others leave.

A round takes part of one rule away, grows it again in a random way, lets all the rules adjust, and
goes on from the result unless it is clearly worse.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from whytree._columns.tables import plain
from whytree._engine.jit import count_bits, inline, int64, kernel, step
from whytree._engine.records import by_address
from whytree._proofs.bins import (
    ANY,
    TALLY_WIDTH,
    WIDTH,
    BinnedRows,
    BinnedRule,
    add_admitted,
    fill_tally,
    length_of,
    quantile_bins,
    set_mask,
)
from whytree._statements.conditions import Condition

MISSING = 0  # the bin of missing values
OTHER = 1  # that of the categories too rare to name, and of those that the search never saw
FIRST = 2  # the first bin of numbers, or of a named category
_FEWEST_ROWS = 5  # of a category that a condition may name

EXTRA = 0.3  # the fee for a second bound, a further category or "or missing", in conditions

_ROUNDS = 300
_FEWEST_ROUNDS = 30
_WORK = 150_000_000  # rounds times cells of the table
_ALLOWANCE = 2.0  # the fees by which an early round may be worse, to leave a local optimum
_MOVES = 8  # of one rule, before the others have their turn
_STAGES = 3  # prices at which a rule grows before it meets the real one
_FEE_SHARE = 0.0015  # a condition must gain this share of the labelled rows
_FEE_ERRORS = 0.25  # and this many standard errors of their count


@dataclass(frozen=True, eq=False)
class BinnedColumn:
    """One column of the rows that the search sees."""

    blank: Condition  # says which column it is, and nothing else
    values: np.ndarray
    bins: np.ndarray  # (rows) uint8
    names: np.ndarray  # from FIRST on, each bin's category or its least number
    numeric: bool

    @classmethod
    def of(cls, blank: Condition, values: np.ndarray) -> "BinnedColumn":
        """Bin floats by their quantiles, and objects by category."""
        numeric = values.dtype.kind == "f"
        if numeric:  # a condition's bounds must be finite
            values = np.clip(values, np.finfo(float).min, np.finfo(float).max)
        bins, names = _number_bins(values) if numeric else _category_bins(values, blank)
        return cls(blank, values, bins.astype(np.uint8), names, numeric)

    @property
    def size(self) -> int:
        """The number of bins."""
        return FIRST + len(self.names)


def _number_bins(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    present = ~np.isnan(values)
    distinct, counts = np.unique(values[present], return_counts=True)
    least = distinct[np.unique(quantile_bins(counts), return_index=True)[1]]
    return np.where(present, FIRST + least.searchsorted(values, side="right") - 1, MISSING), least


def _category_bins(values: np.ndarray, blank: Condition) -> tuple[np.ndarray, np.ndarray]:
    codes, distinct = pd.factorize(values)
    counts = np.bincount(codes[codes >= 0], minlength=len(distinct))
    if blank.dummies:  # a condition cannot name the row in which no dummy is set
        counts[~np.isin(distinct, [dummy.category for dummy in blank.dummies])] = 0
    named = np.argsort(-counts, kind="stable")[: WIDTH - 1 - FIRST]  # the sign bit stays free
    named = named[counts[named] >= _FEWEST_ROWS]
    bin_of = np.append(np.full(len(distinct), OTHER), MISSING)
    bin_of[named] = FIRST + np.arange(len(named))
    return bin_of[codes], np.fromiter(map(plain, distinct[named]), object, len(named))


@by_address
class GainTable(NamedTuple):
    """The rows of a search, and room for the tally of their gains."""

    rows: BinnedRows
    numeric: np.ndarray  # (columns)
    tally: np.ndarray

    @classmethod
    def of(cls, columns: list[BinnedColumn], sources: np.ndarray) -> "GainTable":
        """Lay out the rows. `sources` says, per column, which row each value comes from."""
        bins = [column.bins[own] for column, own in zip(columns, sources, strict=True)]
        return cls(
            BinnedRows.of(np.array(bins), [column.size for column in columns]),
            np.array([column.numeric for column in columns]),
            np.zeros((len(columns), TALLY_WIDTH)),
        )


@kernel
def climb(
    table: GainTable,
    gains: np.ndarray,
    fee: float,
    rule: BinnedRule,
    allowed: np.ndarray,
    longest: int,
    moves: int,
) -> int:
    """Make the best change to an allowed column, up to `moves` times. Return how many were made."""
    masks = rule.masks
    for made in range(moves):
        fill_tally(table.rows, rule, gains, table.tally)
        may_grow = length_of(rule) < longest
        best = 1e-6 * fee
        best_column = -1
        best_mask = ANY
        for column in range(len(masks)):
            if allowed[column] and (masks[column] != ANY or may_grow):
                mask = _best_mask(table, column, fee)
                gain = _worth(table, column, mask, fee) - _worth(table, column, masks[column], fee)
                if gain > best:
                    best, best_column, best_mask = gain, column, mask
        if best_column < 0:
            return made
        set_mask(table.rows, rule, best_column, best_mask)
    return moves


@kernel
def cost(table: GainTable, column: int, mask: int) -> float:
    """Return how much there is to read in a condition: 1 for one bound or one category."""
    if mask == ANY:
        return 0.0
    size = table.rows.sizes[column]
    taken = count_bits(mask >> FIRST)
    if table.numeric[column]:
        parts = 2 - (mask >> FIRST & 1) - (mask >> (size - 1) & 1) if taken else 0
        parts += mask >> MISSING & 1
    elif mask >> OTHER & 1:  # it lists the categories that it leaves out
        parts = size - FIRST - taken
    else:
        parts = taken + (mask >> MISSING & 1)
    return 1 + EXTRA * max(parts - 1, 0)


@step
def _worth(table: GainTable, column: int, mask: int, fee: float) -> float:
    return add_admitted(-fee * cost(table, column, mask), table.rows, table.tally, column, mask)


@step
def _best_mask(table: GainTable, column: int, fee: float) -> int:
    tally = table.tally[column]
    size = table.rows.sizes[column]
    extra = EXTRA * fee
    if table.numeric[column]:
        one, other = _best_range(tally, size, extra), 1 << MISSING
    else:
        one, other = _best_listed(tally, size, extra), _best_excluded(tally, size, extra)
    best = ANY
    most = _worth(table, column, int64(ANY), fee)
    for mask in (one, other):  # on a tie, "is a" reads better than "is not b"
        worth = _worth(table, column, mask, fee)
        if worth > most + 1e-6 * fee:
            best, most = mask, worth
    return best


@step
def _best_range(tally: np.ndarray, size: int, extra: float) -> int:
    """Return the run of bins with the greatest sum, after a fee for each closed end."""
    best, mask, start, running = -np.inf, 0, FIRST, 0.0
    for b in range(FIRST, size):
        if running < -extra:
            start = b
            running = -extra
        running += tally[b]
        closed = running if b == size - 1 else running - extra
        if closed > best:
            best = closed
            mask = (2 << b) - (1 << start)
    return mask | _bit(MISSING, tally[MISSING] > extra)


@step
def _best_listed(tally: np.ndarray, size: int, extra: float) -> int:
    """Return the best mask that lists the categories that it admits. It lists at least one."""
    mask = 0
    top = MISSING
    for b in range(size):
        if b != OTHER:
            mask |= _bit(b, tally[b] > extra)
            top = b if tally[b] > tally[top] else top
    return mask | 1 << top


@step
def _best_excluded(tally: np.ndarray, size: int, extra: float) -> int:
    """Return the best mask that lists the categories that it leaves out."""
    mask = 1 << OTHER | _bit(MISSING, tally[MISSING] > 0)
    for b in range(FIRST, size):
        mask |= _bit(b, tally[b] >= -extra)
    return mask


@inline
def _bit(place: int, on: bool) -> int:
    return 1 << place if on else 0


class SegmentSearch:
    """One search, over weighted rows of which some have the label and some do not."""

    def __init__(
        self,
        table: GainTable,
        labels: np.ndarray,
        weights: np.ndarray,
        longest: int,
        rng: np.random.Generator,
    ) -> None:
        self.table = table
        self.labels = labels
        self.weights = weights
        self.longest = longest
        self.rng = rng
        self.hits = weights * labels
        self.base_rate = self.hits.sum() / weights.sum()
        noise = np.sqrt((self.hits**2).sum() * (1 - self.base_rate))
        self.fee = max(_FEE_SHARE * self.hits.sum(), _FEE_ERRORS * noise * (1 - self.base_rate))
        self.price = self.base_rate
        self.every_column = np.ones(len(table.rows.sizes), bool)

    def run(self, max_rules: int) -> list[BinnedRule]:
        """Return the best rules found."""
        rules: list[BinnedRule] = []
        best = rules
        rounds = np.clip(_WORK // self.table.rows.by_row.size, _FEWEST_ROUNDS, _ROUNDS)
        for allowance in np.linspace(_ALLOWANCE * self.fee, 0, rounds):
            trial = self._settled(self._shaken(rules, max_rules))
            worth = self._worth(trial)
            if worth >= self._worth(rules) - allowance:
                rules = trial
            if worth > self._worth(best):
                best = trial
                self._set_price(best)
        return best

    def gains(self, others: list[BinnedRule], price: float | None = None) -> np.ndarray:
        """Return what each row would add to the union of some rules."""
        price = self.price if price is None else price
        return (self.hits - price * self.weights) * ~self._union(others)

    def _union(self, rules: list[BinnedRule]) -> np.ndarray:
        inside = np.zeros(len(self.labels), bool)
        for rule in rules:
            inside |= rule.inside
        return inside

    def _set_price(self, rules: list[BinnedRule]) -> None:
        inside = self._union(rules)
        half_f1 = self.hits @ inside / (self.weights @ inside + self.hits.sum())
        # For a common label F1 would take every row, so a row must also beat the base rate.
        self.price = max(half_f1, self.base_rate)

    def _fees(self, rule: BinnedRule) -> float:
        return self.fee * sum(cost(self.table, i, rule.masks[i]) for i in rule.columns)

    def _worth(self, rules: list[BinnedRule]) -> float:
        return self.gains([]) @ self._union(rules) - sum(map(self._fees, rules))

    def _climb(self, rule: BinnedRule, gains: np.ndarray, allowed: np.ndarray, moves: int) -> int:
        return climb(self.table, gains, self.fee, rule, allowed, self.longest, moves)

    def _shaken(self, rules: list[BinnedRule], max_rules: int) -> list[BinnedRule]:
        """Return copies of the rules, of which the last is new or partly grown again."""
        rng = self.rng
        others = [rules[i].copy() for i in self.rng.permutation(len(rules))]
        rule = BinnedRule.empty(len(self.labels), len(self.every_column))
        if len(others) == max_rules or (others and rng.random() < 0.5):
            rule = others.pop()
        if others and rng.random() < 0.3:  # a variant of another rule takes its place
            rule = others[0].copy()
        allowed = rng.random(len(self.every_column)) < rng.uniform(0.3, 1)
        for column in rng.permutation(rule.columns)[: rng.integers(1, self.longest + 1)]:
            set_mask(self.table.rows, rule, column, ANY)
            allowed[column] = False
        if others and rng.random() < 0.3:  # the rules that it overlaps may then grow back
            others.pop()
        # At the full price the first condition would have to do all the work, and be too narrow.
        free = rule.inside & ~self._union(others)
        start = (self.hits @ free + self.fee) / (self.weights @ free + self.fee / self.price)
        for price in np.geomspace(start, self.price, _STAGES + 1)[:-1]:
            self._climb(rule, self.gains(others, price), allowed, 1)
        return [*others, rule]

    def _settled(self, rules: list[BinnedRule]) -> list[BinnedRule]:
        """Improve each rule in turn, the last first, until none changes. Drop those that lose."""
        unchanged = 0
        while unchanged < len(rules):
            rule = rules.pop()
            gains = self.gains(rules)
            moved = self._climb(rule, gains, self.every_column, _MOVES)
            if rule.columns and gains @ rule.inside > self._fees(rule):
                rules.insert(0, rule)
                unchanged = 1 if moved else unchanged + 1
            else:
                unchanged = 0
        return rules
