"""Watch what an opaque step does with its inputs, by giving it tracers in place of values.

A tracer knows which inputs it was computed from. It answers every comparison at random, so both
sides of a condition are taken, however seldom real rows would take one.
"""

import random
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple, NoReturn

import numpy as np
import pandas as pd

from whytree._columns.tables import Form

_ROWS = 256  # so that a few conditions are also met together
_GAPS = 0.25  # the share of missing values among tracers, to take the conditions on those too
_FEW_ROWS = 4  # to find out which columns the step takes tracers in
_ARITHMETIC = ("add", "sub", "mul", "truediv", "floordiv", "mod", "pow")


@dataclass
class _Uses:
    """What the step did with the inputs that hold tracers."""

    tested: set[int] = field(default_factory=set)  # it looked at their values
    picked: set[int] = field(default_factory=set)  # it took them out of the frame
    chance: random.Random = field(default_factory=lambda: random.Random(0))


class _Tracer:
    def __init__(self, inputs: frozenset[int], log: _Uses) -> None:
        self._inputs = inputs
        self._log = log

    def _compute(self, *others: Any) -> Any:
        if any(np.ndim(other) for other in others if not isinstance(other, _Tracer)):
            return NotImplemented  # the array then comes back with each of its items
        inputs = [other._inputs for other in others if isinstance(other, _Tracer)]
        return _Tracer(self._inputs.union(*inputs), self._log)

    def _test(self, *others: Any) -> Any:
        both = self._compute(*others)
        if both is NotImplemented:
            return both
        self._log.tested |= both._inputs
        return self._log.chance.random() < 0.5

    def _refuse(self, *_: Any) -> NoReturn:
        self._log.tested |= self._inputs  # in case the step swallows the error
        raise TypeError("A tracer has no value.")

    def __getattr__(self, name: str) -> Any:
        """NumPy calls `item.log()` for the logarithm of an object, and likewise for the others."""
        if isinstance(getattr(np, name, None), np.ufunc):
            return self._compute
        raise AttributeError(name)


for _names, _method in (
    ([*_ARITHMETIC, *(f"r{name}" for name in _ARITHMETIC)], _Tracer._compute),
    (["neg", "pos", "abs", "round", "floor", "ceil"], _Tracer._compute),
    (["eq", "ne", "lt", "le", "gt", "ge", "bool"], _Tracer._test),
    (["float", "int", "hash", "repr"], _Tracer._refuse),
):
    for _name in _names:
        setattr(_Tracer, f"__{_name}__", _method)


class TracerFindings(NamedTuple):
    """What tracers showed of a step. Inputs and outputs are given by their places."""

    unseen: frozenset[int]  # the inputs in which it takes no tracers
    steering: frozenset[int]  # those, and the others that may decide or reach any output
    drawn_on: list[frozenset[int]]  # for each output, the inputs whose tracers reach it
    intact: set[tuple[int, int]]  # (output, input) where each row gets its very tracer back


def trace_step(step: Any, form: Form, given: pd.DataFrame, width: int) -> TracerFindings:
    """Run a step that has `width` outputs, with tracers in as many of its inputs as it allows."""
    inputs = [*range(given.shape[1])] if form.kind in ("pandas", "array") else []
    run = partial(_run, step, form, given, width)
    taken = inputs
    if not run(inputs, _FEW_ROWS):
        taken = []
        for i in inputs if form.kind == "pandas" else ():  # only a frame shows what is picked
            if run([*taken, i], _FEW_ROWS):
                taken.append(i)
    everything = frozenset(given.columns)
    blind = TracerFindings(everything, everything, [everything] * width, set())
    return run(taken, _ROWS, gaps=_GAPS) or run(taken, _ROWS) or blind


def _run(
    step: Any,
    form: Form,
    given: pd.DataFrame,
    width: int,
    inputs: Collection[int],
    count: int,
    gaps: float = 0.0,
) -> TracerFindings | None:
    if not inputs:
        return None
    log = _Uses()
    table = given.iloc[np.linspace(0, len(given) - 1, count).astype(int)].reset_index(drop=True)
    for i in inputs:
        tracers = (_Tracer(frozenset([i]), log) for _ in range(count))
        table[i] = np.fromiter(
            (np.nan if log.chance.random() < gaps else x for x in tracers), object
        )
    X = replace(form, dtype=object).write(table)
    try:
        result = step.transform(_watched(X, log) if isinstance(X, pd.DataFrame) else X)
        if isinstance(result, pd.DataFrame):
            result = pd.DataFrame(result)  # our own reading picks nothing
        outputs = np.asarray(result, object).reshape(count, width).T
    except Exception:  # steps refuse with errors of their own classes
        return None
    own = {tuple(map(id, table[i])): i for i in inputs}
    found = [own.get(tuple(map(id, output))) for output in outputs]
    unseen = frozenset(given.columns).difference(inputs)
    return TracerFindings(
        unseen=unseen,
        # A condition on an unseen input is not forced, and may let in any column that was picked.
        steering=unseen.union(log.tested, log.picked if unseen else ()),
        drawn_on=[*map(_inputs_of, outputs)],
        intact={(j, i) for j, i in enumerate(found) if i is not None},
    )


def _inputs_of(items: Iterable[Any]) -> frozenset[int]:
    return frozenset().union(*(item._inputs for item in items if isinstance(item, _Tracer)))


def _watched(frame: pd.DataFrame, log: _Uses) -> pd.DataFrame:
    """Return a frame that notes each column, row or array that is taken from it or a copy."""

    def pick(*args: Any, **kwargs: Any) -> pd.Series:
        series = pd.Series(*args, **kwargs)
        log.picked |= _inputs_of(series)
        return series

    def pick_all(own: pd.DataFrame, *args: Any, **kwargs: Any) -> np.ndarray:
        plain = pd.DataFrame(own)
        log.picked |= _inputs_of(plain.to_numpy(object).flat)
        return plain.to_numpy(*args, **kwargs)

    class Watched(pd.DataFrame):
        _constructor = property(lambda _: Watched)
        _constructor_sliced = property(lambda _: pick)
        to_numpy = __array__ = pick_all
        values = property(pick_all)

    return Watched(frame)
