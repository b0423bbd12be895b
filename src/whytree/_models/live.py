"""The live model, which is the reference for every proof: ask it, and notice if it changes."""

import threading
import warnings
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import chain
from operator import is_
from typing import Any

import joblib
import numpy as np
from numba.core.compiler_lock import global_compiler_lock

from whytree._errors import InputError, WhytreeError
from whytree._models.known import is_estimator
from whytree._models.outputs import ClassOutput, Output
from whytree._running import fork_only_outside
from whytree._types import Table

# Some transformers change their own state while they work, and the warning filters are global.
_LOCK = threading.RLock()

# How many entries of lists and dicts a watch compares in each call.
_MOST_IN_OPTIONS = 5_000
_MOST_IN_STATE = 500
_FURTHER_OPTIONS = ("_other_params", "_init_params")  # where boosters keep some

# For a part of a model, the function that reads what it keeps in compiled code, if there is one.
_NativeState = Callable[[Any], Callable[[Any], object] | None]


@contextmanager
def quietly() -> Iterator[None]:
    """Silence what the libraries say about probes, such as unseen categories and overflow."""
    with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
        yield


# A thread that holds our lock may go on to load a kernel, so a fork must take them in this order.
fork_only_outside(_LOCK, global_compiler_lock)


@contextmanager
def on_one_thread() -> Iterator[None]:
    """Call a model so that it adds its trees in a fixed order."""
    with _LOCK, quietly(), joblib.parallel_config(backend="sequential"):
        yield


class DisagreementError(InputError):
    """A wrapper does not answer as the model inside it does."""


@dataclass(frozen=True)
class Live:
    """A model with scikit-learn's methods, and its outputs. Data is in the model's own form."""

    model: Any
    outputs: tuple[Output, ...]
    varies_by_batch: bool = False  # a number's last digits depend on the rows predicted with it

    def answers(self, data: Table) -> list[np.ndarray]:
        """Return, per output, each row's label or number."""
        first = self.outputs[0]
        if isinstance(first, ClassOutput):
            if first.threshold is not None:
                second = self.probabilities(data)[0][:, 1] >= first.threshold
                return [np.array(first.classes, object)[second.astype(int)]]
        elif first.time is not None:
            return [self._survival(data, first.time)]
        with on_one_thread():
            found = np.asarray(self.model.predict(data)).reshape(-1, len(self.outputs))
        return list(found.T.astype(object if isinstance(first, ClassOutput) else np.float64))

    def probabilities(self, data: Table) -> list[np.ndarray]:
        """Return, per output, each row's class probabilities."""
        with on_one_thread():
            found = self.model.predict_proba(data)
        if isinstance(found, list):
            return [np.asarray(part, np.float64) for part in found]
        if len(self.outputs) == 1:
            return [np.asarray(found, np.float64)]
        # Boosted multi-label models give one column per label.
        return [np.column_stack([1 - part, part]).astype(np.float64) for part in found.T]

    def _survival(self, data: Table, time: float) -> np.ndarray:
        with on_one_thread():
            curves = self.model.predict_survival_function(data)
        return np.array([curve(time) for curve in curves], np.float64)


class Watch:
    """Remembers which objects a model's attributes are, since fitting or setting rebinds them.

    It also remembers what their lists, dicts and arrays hold, as far as microseconds can check.
    Only after a change is the model read again, and its fingerprint then tells a real change from
    a harmless one, such as a new `n_jobs`.
    """

    def __init__(
        self,
        model: Any,
        fingerprint: str,
        fingerprint_now: Callable[[], str],
        native_state: _NativeState,
        changed: bool = False,
    ) -> None:
        self._arguments = model, fingerprint, fingerprint_now, native_state
        self._snapshot = _Snapshot(model, native_state)
        self._changed = changed

    def __reduce__(self) -> tuple[type, tuple[Any, ...]]:
        return Watch, (*self._arguments, self.changed())  # a copy's attributes are other objects

    def changed(self) -> bool:
        """Say whether the model now answers otherwise than when it was read."""
        if not self._snapshot.holds():
            model, fingerprint, fingerprint_now, native_state = self._arguments
            with on_one_thread():
                if not self._snapshot.holds():  # else another thread was in a `transform`
                    try:
                        self._changed = fingerprint_now() != fingerprint
                    except WhytreeError:
                        self._changed = True
                    self._snapshot = _Snapshot(model, native_state)
        return self._changed

    def check(self) -> None:
        """Refuse to go on with a model that has changed."""
        if self.changed():
            raise InputError(
                "The model was fitted again or changed after this explainer was made, so the "
                "explainer no longer agrees with it. Make a new Explainer."
            )


def _same(now: Any, held: Any) -> bool:
    """Some models note their columns' names or their members' widths afresh in every `predict`."""
    if now is held or type(now) is not type(held):
        return now is held
    if isinstance(now, np.ndarray) and now.dtype == object and now.ndim == 1:
        now = now.tolist()
        held = held.tolist()
    return type(now) is list and all(type(x) in (int, str) for x in now + held) and now == held


class _Snapshot:
    def __init__(self, model: Any, native_state: _NativeState) -> None:
        self.views: list[Collection[Any]] = []  # live ones, of attributes and of what they hold
        self.arrays: list[np.ndarray] = []
        self.parts: dict[int, Any] = {}
        self._visit(model)
        options: list[Any] = []
        state: list[Any] = []
        for part in self.parts.values():
            has_options = hasattr(part, "fit")  # a boosted model's single trees have only state
            for name, value in vars(part).items():
                is_option = (has_options and name == name.strip("_")) or name in _FURTHER_OPTIONS
                (options if is_option else state).append(value)
        self._look_into(options, _MOST_IN_OPTIONS)
        self._look_into(state, _MOST_IN_STATE)
        readers = [(native_state(part), part) for part in self.parts.values()]
        self.queries = [partial(read, part) for read, part in readers if read is not None]
        self.held = [*chain.from_iterable(self.views)]
        # The bytes of an array of objects are addresses, which no new object may come to reuse.
        self.alive = [array.copy() for array in self.arrays if array.dtype.hasobject]
        self.states = self._states()

    def holds(self) -> bool:
        now = [*chain.from_iterable(self.views)]
        return (
            len(now) == len(self.held)
            and (all(map(is_, now, self.held)) or all(map(_same, now, self.held)))
            and self._states() == self.states
        )

    def _states(self) -> list[object]:
        return [
            *map(len, self.views),
            *map(np.ndarray.tobytes, self.arrays),
            *(query() for query in self.queries),
        ]

    def _visit(self, thing: Any) -> bool:
        """Watch the estimators and steps in something, and say whether there are any."""
        if isinstance(thing, list | tuple):
            # A forest's trees are too many to look into, and a new fit makes new ones.
            found = [
                (hasattr(item, "tree_") and len(thing) > 8) or self._visit(item) for item in thing
            ]
            if any(found) and isinstance(thing, list):
                self.views.append(thing)
            return any(found)
        is_part = is_estimator(thing)
        if is_part and hasattr(thing, "__dict__") and id(thing) not in self.parts:
            self.parts[id(thing)] = thing
            self.views.append(vars(thing).values())
            for value in vars(thing).values():
                self._visit(value)
        return is_part

    def _look_into(self, values: list[Any], most: int) -> None:
        """Watch what can be edited in place in these values: the smallest first, up to a cost."""
        seen = set(map(id, self.views))
        for thing in sorted(_editable(values, most, set()), key=_cost):
            if id(thing) in seen:
                continue
            if (most := most - _cost(thing)) < 0:
                return
            if isinstance(thing, np.ndarray):
                self.arrays.append(thing)
            else:
                self.views += [thing, thing.values()] if isinstance(thing, dict) else [thing]


def _editable(values: Collection[Any], most: int, seen: set[int]) -> Iterator[Any]:
    """Yield the lists, sets, dicts and arrays among values, and those inside them."""
    for thing in values:
        holds_any = isinstance(thing, list | tuple | set | dict | np.ndarray)
        if not holds_any or id(thing) in seen or _cost(thing) > most:
            continue
        seen.add(id(thing))
        if isinstance(thing, np.ndarray):
            if thing.size:
                yield thing
            continue
        if not isinstance(thing, tuple):
            yield thing
        yield from _editable(thing.values() if isinstance(thing, dict) else thing, most, seen)


def _cost(thing: Any) -> int:
    """Return how many entries of a list take as long to compare."""
    return 3 + (thing.nbytes // 1024 if isinstance(thing, np.ndarray) else len(thing))


# For a model that is still being read. The importer watches it once it is whole and checked.
UNWATCHED = Watch(None, "", str, lambda part: None)
