"""For a refused model, a call that explains a part of it. It is tried before it is advised."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import islice
from typing import Any, NamedTuple

from whytree._models.importing.holders import folds_of, is_model, levels_in
from whytree._models.live import on_one_thread
from whytree._models.readers.registry import has_reader, steps_and_last
from whytree._models.steps.sources import Route, follow
from whytree._types import Table

_TRIES = 6


class _Call(NamedTuple):
    """A part of the user's model and the way of the rows to it, also as Python writes them."""

    model: Any
    route: Route = ()
    name: str = "model"
    rows: str = "X"


def remedy(model: Any, background: Table, read: Callable[[Any, Table], object]) -> str:
    """Return a sentence with the call for the largest part that `read` takes, if there is one."""
    parts = (call for call in _inside(_Call(model), {id(model)}) if is_model(call.model))
    for call in islice(parts, _TRIES):
        with suppress(Exception), on_one_thread():  # steps refuse with errors of their own classes
            read(call.model, follow(call.route, background))
            return f" A part of it can be explained alone: Explainer({call.name}, {call.rows})."
    return ""


def _inside(call: _Call, seen: set[int]) -> Iterator[_Call]:
    for part in _next_parts(call):
        if id(part.model) not in seen:
            seen.add(id(part.model))
            yield part
            yield from _inside(part, seen)


def _next_parts(call: _Call) -> Iterator[_Call]:
    model, route, name, rows = call
    steps, last = steps_and_last(model)
    if last is not model:
        route = (*route, *(step.transform for step in steps))
        if not hasattr(model, "named_steps"):  # it selects columns for its own estimator
            yield _Call(last, route, f"{name}.estimator_", f"{name}.transform({rows})")
            return
        if steps:  # samplers may follow them, and do not transform
            end = [step for _, step in model.steps].index(steps[-1]) + 1 - len(model)
            rows = f"{name}[:{end}].transform({rows})"
        yield _Call(last, route, f"{name}[-1]", rows)
    elif not has_reader(model):
        if hasattr(type(model), "preprocess"):  # as FLAML's AutoML has
            route = (*route, model.preprocess)
            rows = f"{name}.preprocess({rows})"
        is_scikit_learns = type(model).__module__.startswith("sklearn.")
        for level in levels_in(model):
            for held in level:
                # The members of a stack are a list too, but no folds.
                are_folds = folds_of(held.model) and not is_scikit_learns
                if hasattr(type(held.model), "predict") or are_folds:
                    yield _Call(held.model, route, name + held.path, rows)
