"""The fewest conditions of any proved rule.

Every counterexample names some columns of which a rule must keep one. So the search lists sets
that meet all known counterexamples, smallest first. Each is proved, or yields a new one.
"""

import math
from dataclasses import dataclass, field

from whytree._engine.greedy import Groups
from whytree._methods.rules.search import FEWEST_TREES, Search

BUDGET = 3_000_000  # work per tree, and more for trees above the usual size
_USUAL_NODES = 1000
_DEEPEST = 200  # levels of recursion, far more than any budget reaches
_QUERIES = 10  # one proof may take this part of what is left


@dataclass
class _HittingSets:
    """Sets of groups are bit masks."""

    search: Search
    groups: list[list[int]]
    until: float
    witnesses: list[int] = field(default_factory=list)
    undecided: set[int] = field(default_factory=set)
    complete: bool = True

    def note_witnesses(self) -> None:
        """Restate new counterexamples as sets of groups."""
        for columns in self.search.witnesses[len(self.witnesses) :]:
            touched = (
                g for g, members in enumerate(self.groups) if not columns.isdisjoint(members)
            )
            self.witnesses.append(sum(1 << g for g in touched))

    def extend(self, kept: int, barred: int, unmet: list[int], known: int, room: int) -> bool:
        """Look for a proved set of `kept` and up to `room` more groups that are not `barred`.

        `unmet` lists those of the first `known` counterexamples that `kept` may not meet.
        """
        prover = self.search.prover
        prover.spend(100 + 8 * len(unmet))
        if prover.spent(self.until):
            self.complete = False
            return False
        unmet = [w & ~barred for w in unmet + self.witnesses[known:] if not w & kept]
        if not unmet:
            if self.is_proved(kept):
                return True
            if kept in self.undecided:
                self.complete = False
                return False
            unmet = [self.witnesses[-1] & ~barred]
        unmet.sort(key=int.bit_count)
        if _disjoint(unmet) > room:
            return False
        known, choices = len(self.witnesses), unmet[0]
        for bit in sorted(_bits(choices), key=lambda bit: -sum(bit & w > 0 for w in unmet[:50])):
            if self.extend(kept | bit, barred, unmet, known, room - 1):
                return True
            barred |= bit
        return False

    def is_proved(self, kept: int) -> bool:
        """Try the rule that keeps these groups, and adopt it if it is proved."""
        if kept in self.undecided:
            return False
        free = [i for g, members in enumerate(self.groups) if not kept >> g & 1 for i in members]
        box = self.search.freeing(free, self.search.own)
        outcome = self.search.prove(box, (self.until - self.search.prover.work) / _QUERIES)
        if outcome == "proved":
            self.search.replace_box(box)
        elif outcome == "refuted":
            self.search.sharpen(self.search.point)
            self.search.note_witness()
            self.note_witnesses()
        else:
            self.undecided.add(kept)
        return outcome == "proved"


def shorten(search: Search, groups: Groups, limited: bool) -> int:
    """Make the search's box as short as the budget allows. Return a lower bound on its length."""
    trees = search.prover.trees
    growth = math.sqrt(max(1, len(trees.nodes) / len(trees.roots) / _USUAL_NODES))
    budget = BUDGET * max(len(trees.roots), FEWEST_TREES) * growth if limited else math.inf
    sets = _HittingSets(search, groups.lists(), search.prover.work + budget)
    sets.note_witnesses()
    kept, lower_bound = search.kept(), 0
    for size in range(sum(not kept.isdisjoint(members) for members in sets.groups)):
        if size > _DEEPEST or sets.extend(0, 0, [], 0, size):
            break
        lower_bound += sets.complete
    return lower_bound


def _bits(mask: int) -> list[int]:
    return [1 << i for i in range(mask.bit_length()) if mask >> i & 1]


def _disjoint(sets: list[int]) -> int:
    """Count some sets that share no member. Each needs a group of its own."""
    used = count = 0
    for members in sets:
        if not members & used:
            used, count = used | members, count + 1
    return count
