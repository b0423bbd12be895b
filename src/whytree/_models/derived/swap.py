"""Find a step inside any model, and copy the model with another in its place."""

import copy
import re
from typing import Any

from whytree._models.pipeline import OwnStep


def swapped(thing: Any, step: Any, other: Any) -> Any:
    """Return a model with `other` for `step`. Only what holds the step is copied."""
    if thing is step:
        return other
    parts = _parts(thing)
    changed = {
        key: new for key, old in parts.items() if (new := swapped(old, step, other)) is not old
    }
    if not changed:
        return thing
    if isinstance(thing, list | tuple):
        return type(thing)((parts | changed).values())
    twin = copy.copy(thing)
    (twin if isinstance(twin, dict) else vars(twin)).update(changed)
    return twin


def name_of(model: Any, step: Any) -> str:
    """Return the nearest name that the user chose around a step, or else scikit-learn's."""
    pairs = _way(model, step) or []
    chosen = [name for name, part in pairs if re.sub(r"-\d+$", "", name) != _default(part)]
    return (chosen or [name for name, _ in pairs] or [_default(step)])[-1]


def _default(part: Any) -> str:
    return type(part).__name__.lower()


def _way(thing: Any, step: Any) -> list[tuple[str, Any]] | None:
    """List the (name, part) pairs on the way to a step."""
    if thing is step:
        return []
    for part in _parts(thing).values():
        if (rest := _way(part, step)) is not None:
            named = isinstance(thing, tuple) and isinstance(thing[0], str) and thing[0]
            return [(thing[0], part), *rest] if named else rest
    return None


def _parts(thing: Any) -> dict[Any, Any]:
    if type(thing) in (list, tuple):
        return dict(enumerate(thing))
    if type(thing) is dict:
        return thing
    is_part = any(hasattr(type(thing), name) for name in ("fit", "predict", "predict_proba"))
    return getattr(thing, "__dict__", {}) if is_part and not isinstance(thing, OwnStep) else {}
