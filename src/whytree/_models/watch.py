"""Notice that a model was fitted again or changed after it was read."""

from collections.abc import Callable, Collection
from functools import partial
from itertools import chain
from operator import is_
from typing import Any

import numpy as np

from whytree._errors import InputError, WhytreeError
from whytree._models.live import on_one_thread


class Watch:
    """Remembers which objects a model's attributes are, since fitting or setting rebinds them.

    That takes microseconds to check. Only if one was rebound is the model read again, and its
    fingerprint then tells a real change from a harmless one, such as a new `n_jobs`.
    """

    def __init__(
        self,
        model: Any,
        fingerprint: str,
        fingerprint_now: Callable[[], str],
        native_state: Callable[[Any], Callable[[Any], object] | None],
        changed: bool = False,
    ) -> None:
        self._arguments = model, fingerprint, fingerprint_now, native_state
        self._snapshot, self._changed = _Snapshot(model, native_state), changed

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
        now, held = now.tolist(), held.tolist()
    return type(now) is list and all(type(x) in (int, str) for x in now + held) and now == held


class _Snapshot:
    def __init__(
        self, model: Any, native_state: Callable[[Any], Callable[[Any], object] | None]
    ) -> None:
        self.views: list[Collection[Any]] = []  # live ones, of attributes and of lists of parts
        self.parts: dict[int, Any] = {}
        self._visit(model)
        readers = [(native_state(part), part) for part in self.parts.values()]
        self.queries = [partial(read, part) for read, part in readers if read is not None]
        self.held = [*chain.from_iterable(self.views)]
        self.states = [query() for query in self.queries]

    def holds(self) -> bool:
        now = [*chain.from_iterable(self.views)]
        return (
            len(now) == len(self.held)
            and (all(map(is_, now, self.held)) or all(map(_same, now, self.held)))
            and [query() for query in self.queries] == self.states
        )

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
        is_part = any(hasattr(type(thing), name) for name in ("fit", "predict", "predict_proba"))
        if is_part and hasattr(thing, "__dict__") and id(thing) not in self.parts:
            self.parts[id(thing)] = thing
            self.views.append(vars(thing).values())
            for name, value in vars(thing).items():
                if name in ("kwargs", "_other_params"):  # where boosters keep further options
                    self.views.append((value or {}).values())
                self._visit(value)
        return is_part
