"""Find which of its inputs an opaque step really draws on, and which it surely leaves alone.

An input is cleared only if tracers show that the step does not use it, and changing it then changes
nothing: in any background row, nor beside odd values and the constants in the step's own code.
"""

import inspect
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain, islice
from types import CodeType, FunctionType
from typing import Any

import numpy as np
import pandas as pd

from whytree._columns.tables import Form
from whytree._models.steps.opaque import odd_trials, read, same, unchanged
from whytree._models.steps.tracers import trace_step

_CODES = (-9999, -999, -99, -9, -8, -7, 97, 98, 99, 998, 999, 9999, 99999)
_MOST_CONSTANTS = 200
_DEPTH = 6  # of the functions and containers in which to look for constants


@dataclass(frozen=True, eq=False)
class AssumedSources:
    """What is assumed of the outputs that matter. Inputs and outputs are given by their places."""

    form: Form  # in which the step takes its inputs
    outputs: tuple[int, ...]  # the derived ones that matter
    spare: Mapping[int, pd.Series]  # the inputs that those do not draw on, with two values of each
    # Of the inputs that are handed on, those which the step may change, and those in which it takes
    # no tracers, so that only trials speak for them.
    changeable: frozenset[int] = frozenset()
    unseen: frozenset[int] = frozenset()

    def broken(self, step: Any, given: pd.DataFrame, found: pd.DataFrame) -> np.ndarray:
        """Flag the rows whose outputs, as `found`, change when the spare inputs do."""
        if not (self.spare and self.outputs):
            return np.zeros(len(given), bool)
        other = given.copy()
        for i, two in self.spare.items():
            first = two.iloc[np.zeros(len(given), int)]
            places = same(given[i], first.set_axis(given.index)).astype(int)
            other[i] = two.iloc[places].set_axis(given.index)
        try:
            again = read(step.transform(self.form.write(other)))
            return ~np.all([same(again[j], found[j]) for j in self.outputs], axis=0)
        except Exception:  # steps refuse with errors of their own classes
            return np.ones(len(given), bool)


def dependence_of(
    step: Any, form: Form, given: pd.DataFrame, outputs: Collection[int], kept: Mapping[int, int]
) -> AssumedSources:
    """Study the derived `outputs` that matter, and those that matter of the `kept` inputs."""
    found = read(step.transform(form.write(given)))
    traced = trace_step(step, form, given, found.shape[1])
    used = traced.steering.union(*(traced.drawn_on[j] for j in outputs))
    spare = {i: _two_values(given[i]) for i in given.columns if i not in used}
    # With no derived output to tie it down, a used input could steer the kept ones unnoticed.
    if not (spare or kept) or (used and not outputs):
        return AssumedSources(form, tuple(outputs), {}, frozenset(kept.values()))
    changeable = {
        i for j, i in kept.items() if i not in traced.unseen and (j, i) not in traced.intact
    }
    guess = AssumedSources(form, tuple(outputs), spare)
    for table, result in chain([(given, found)], _trials(step, form, given)):
        changeable |= {i for j, i in kept.items() if not unchanged(result[j], table[i]).all()}
        if guess.broken(step, table, result).any():
            guess = _narrowed(guess, step, table, result)
    unseen = traced.unseen.intersection(kept.values())
    return replace(guess, changeable=frozenset(changeable), unseen=unseen)


def _narrowed(
    guess: AssumedSources, step: Any, given: pd.DataFrame, found: pd.DataFrame
) -> AssumedSources:
    """Keep the spare inputs that change nothing alone, if they change nothing together."""
    harmless = {
        i: two
        for i, two in guess.spare.items()
        if not replace(guess, spare={i: two}).broken(step, given, found).any()
    }
    fewer = replace(guess, spare=harmless)
    return replace(guess, spare={}) if fewer.broken(step, given, found).any() else fewer


def _two_values(column: pd.Series) -> pd.Series:
    """Return two values of a column, which differ if any do."""
    first = column.iloc[np.zeros(len(column), int)].set_axis(column.index)
    return column.iloc[[0, same(column, first).argmin()]]


def _trials(
    step: Any, form: Form, given: pd.DataFrame
) -> Iterator[tuple[pd.DataFrame, pd.DataFrame]]:
    """Yield rows with odd values, usual codes and the step's own constants, and their outputs.

    Trials that have the same types share a table, which spares calls.
    """
    constants = [*islice(dict.fromkeys(_constants(step, _DEPTH)), _MOST_CONSTANTS)]
    texts = tuple(x for x in constants if isinstance(x, str))
    numbers = [x for x in constants if not isinstance(x, str)]
    near = tuple({*_CODES, *(x + side for x in numbers for side in (-1, 0, 1))})
    alike = defaultdict(list)
    for column in given.columns:
        further = near if given[column].dtype.kind in "iuf" else texts
        for odd, found in odd_trials(step, form, given, column, further):
            alike[*odd.dtypes, *found.dtypes].append((odd, found))
    for trials in alike.values():
        tables, results = zip(*trials, strict=True)
        yield pd.concat(tables, ignore_index=True), pd.concat(results, ignore_index=True)


def _constants(thing: Any, depth: int) -> Iterator[int | float | str]:
    """Yield the numbers and texts in a step's settings and in the user's code behind it."""
    if isinstance(thing, int | float | str):
        yield thing
    elif depth:
        for part in islice(_parts(thing), _MOST_CONSTANTS):
            yield from _constants(part, depth - 1)


def _parts(thing: Any) -> Iterator[Any]:
    if isinstance(thing, Mapping):
        yield from chain.from_iterable(thing.items())
    elif isinstance(thing, list | tuple | set | frozenset):
        yield from sorted(thing, key=repr) if isinstance(thing, set | frozenset) else thing
    elif isinstance(thing, CodeType):
        yield from thing.co_consts
    elif isinstance(thing, FunctionType):
        yield from (thing.__code__, thing.__defaults__)
        with suppress(ValueError):  # a variable that is not bound yet
            named = inspect.getclosurevars(thing)
            yield from chain(named.nonlocals.values(), named.globals.values())
    elif hasattr(thing, "transform") and not isinstance(thing, pd.DataFrame | pd.Series):
        yield from getattr(thing, "__dict__", {}).values()
        if not type(thing).__module__.startswith("sklearn."):
            yield from vars(type(thing)).values()
