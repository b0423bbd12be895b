"""The options that steer the growth of a tree, checked once."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from whytree._errors import InputError
from whytree._limits import check_limit
from whytree._options import share, whole_number

MOST_SYNTHETIC_ROWS = 1_000_000


@dataclass(frozen=True)
class Settings:
    """The options of `ConceptTree` of the same names."""

    max_literals: int
    max_required: int | None
    max_splits: int
    min_sample: int
    beam_width: int
    significance: float | None
    once_per_path: bool
    purity_epsilon: float
    purity_delta: float
    validation_fraction: float | None
    class_weight: object = None  # checked once the classes are known

    def __post_init__(self) -> None:
        for name, least in ("max_literals", 1), ("max_splits", 0), ("min_sample", 0):
            whole_number(name, getattr(self, name), least)
        whole_number("beam_width", self.beam_width, 1)
        if self.max_required is not None:
            whole_number("max_required", self.max_required, 1)
        for name in "purity_epsilon", "purity_delta":
            share(name, getattr(self, name), zero=False, one=False)
        for name in "significance", "validation_fraction":
            if getattr(self, name) is not None:
                share(name, getattr(self, name), zero=False, one=False)
        if not isinstance(self.once_per_path, bool | np.bool_):
            raise InputError(f"once_per_path must be True or False, not {self.once_per_path!r}.")
        check_limit("rows in min_sample", self.min_sample, MOST_SYNTHETIC_ROWS)
        check_limit("rows to show purity (raise purity_epsilon)", self.pure, MOST_SYNTHETIC_ROWS)

    @property
    def pure(self) -> int:
        """How many rows must agree before a node counts as pure."""
        z = ndtri(self.purity_delta)
        return math.ceil(min(z**2 * (1 - self.purity_epsilon) / self.purity_epsilon, 1e18))
