"""Which way a formula of several ensembles moves with each of their sums."""

import numpy as np

from whytree._models.combined.formulas import (
    Curves,
    Formula,
    Function,
    Linear,
    Responses,
    Shares,
    Winner,
)

_PROBES = np.array([0.0, 1.0, -1e6, 1e6])  # the ends of a probability, and of a raw score


def directions(formula: Formula, slots: int) -> tuple[np.ndarray, np.ndarray]:
    """Flag, for each of a formula's numbers, the sums that may raise it and that may lower it."""
    if isinstance(formula, Responses):
        rises = np.eye(slots, dtype=bool)[list(formula.slots)]
        return rises, np.zeros_like(rises)
    if isinstance(formula, Linear):
        parts = [directions(part, slots) for part in formula.parts]
        rises, falls = (np.vstack(side) for side in zip(*parts, strict=True))
        along, against = np.array(formula.weights) > 0, np.array(formula.weights) < 0
    elif isinstance(formula, Curves):
        rises, falls = directions(formula.part, slots)
        along, against = map(np.diag, zip(*map(_ways, formula.functions), strict=True))
    elif isinstance(formula, Shares | Winner):
        rises, falls = directions(formula.part, slots)
        along = np.eye(formula.width, dtype=bool)
        against = ~along
    else:
        return (np.ones((formula.width, slots), bool),) * 2
    return along @ rises | against @ falls, along @ falls | against @ rises


def _ways(forms: tuple[Function, ...]) -> tuple[bool, bool]:
    """Say whether a function that never turns round may rise, and whether it may fall."""
    with np.errstate(all="ignore"):
        ends = np.array([form(_PROBES) for form in forms])
    steps = ends[:, 1::2] - ends[:, ::2]
    rises, falls = bool((steps > 0).any()), bool((steps < 0).any())
    return rises or not falls, falls or not rises
