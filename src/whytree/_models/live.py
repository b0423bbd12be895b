"""Ask the user's own model. It is the reference for every proof."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import joblib
import numpy as np
from numba.core.compiler_lock import global_compiler_lock

from whytree._models.outputs import ClassOutput, Output
from whytree._models.probe import quietly
from whytree._parallel import fork_only_outside

# Some transformers change their own state while they work, and the warning filters are global.
_LOCK = threading.RLock()
# A thread that holds our lock may go on to load a kernel, so a fork must take them in this order.
fork_only_outside(_LOCK, global_compiler_lock)


@contextmanager
def on_one_thread() -> Iterator[None]:
    """Call a model so that it adds its trees in a fixed order."""
    with _LOCK, quietly(), joblib.parallel_config(backend="sequential"):
        yield


@dataclass(frozen=True)
class Live:
    """A model with scikit-learn's methods, and its outputs. Data is in the model's own form."""

    model: Any
    outputs: tuple[Output, ...]
    varies_by_batch: bool = False  # a number's last digits depend on the rows predicted with it

    def answers(self, data: Any) -> list[np.ndarray]:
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

    def probabilities(self, data: Any) -> list[np.ndarray]:
        """Return, per output, each row's class probabilities."""
        with on_one_thread():
            found = self.model.predict_proba(data)
        if isinstance(found, list):
            return [np.asarray(part, np.float64) for part in found]
        if len(self.outputs) == 1:
            return [np.asarray(found, np.float64)]
        # Boosted multi-label models give one column per label.
        return [np.column_stack([1 - part, part]).astype(np.float64) for part in found.T]

    def _survival(self, data: Any, time: float) -> np.ndarray:
        with on_one_thread():
            curves = self.model.predict_survival_function(data)
        return np.array([curve(time) for curve in curves], np.float64)
