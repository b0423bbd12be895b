"""A library's native booster, with the methods of a scikit-learn model."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from whytree._errors import class_name
from whytree._models.steps.sources import follow
from whytree._types import Table


@dataclass(frozen=True, eq=False)
class _Native:
    booster: Any
    method: Callable[..., np.ndarray]  # the booster's own prediction

    @property
    def stands_for(self) -> str:
        """The booster's name, for sentences."""
        return class_name(self.booster)


class NativeRegressor(_Native):
    """A booster whose prediction is a number."""

    def predict(self, X: Table) -> np.ndarray:
        """Return what the booster does."""
        return self.method(X)


@dataclass(frozen=True, eq=False)
class NativeClassifier(_Native):
    """A booster that gives probabilities. Its classes are 0, 1, ..., and the likeliest wins."""

    classes_: np.ndarray
    multiclass: bool

    def predict_proba(self, X: Table) -> np.ndarray:
        """Return one column per class, or per label if there are several."""
        found = self.method(X)
        return found if found.ndim > 1 else np.column_stack([1 - found, found])

    def predict(self, X: Table) -> np.ndarray:
        """Return the class, or a 0 or 1 per label."""
        found = self.method(X)
        if self.multiclass:
            return found.argmax(axis=1) if found.ndim > 1 else found.astype(np.intp)
        return (found > 0.5).astype(np.intp)


@dataclass(frozen=True, eq=False)
class Behind:
    """A native booster behind a Pipeline's steps."""

    steps: tuple[Any, ...]
    final: Any

    def predict(self, X: Table) -> np.ndarray:
        """Transform, and predict."""
        return self.final.predict(self._transform(X))

    def predict_proba(self, X: Table) -> np.ndarray:
        """Transform, and return the probabilities."""
        return self.final.predict_proba(self._transform(X))

    def _transform(self, X: Table) -> Any:
        return follow(tuple(step.transform for step in self.steps), X)
