"""Which numbers of a node are its prediction, for each task."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from whytree._errors import InputError
from whytree._methods.context import Context
from whytree._methods.questions import Question, find_label
from whytree._models.ensemble import Ensemble
from whytree._models.outputs import ClassOutput, Score, one_sum
from whytree._results.path_summary import Quantity

_NEVER = -1  # the slot of a label that no training row had


@dataclass(frozen=True)
class Readout:
    """The quantities that a summary is about, and their slots in the trees' values."""

    context: Context = field(compare=False)
    quantities: tuple[Quantity, ...]
    slots: np.ndarray = field(compare=False)

    @classmethod
    def of(cls, context: Context, output: Any, label: Any, survival_time: Any) -> "Readout":
        """Check the options that pick the quantities."""
        question = Question.of(context, output=output, survival_time=survival_time)
        if label is not None and not question.is_about_classes:
            raise InputError("label picks one class's probability, so it is for classifiers.")
        found = []
        for index in question.outputs:
            target, name = question.ensemble.outputs[index], context.output_names[index]
            if isinstance(target, ClassOutput):
                for own, slot in _classes(context, target, label):
                    shown = context.class_names.get(own)
                    found.append((Quantity("probability", name, own, shown), slot))
            else:
                found.append(
                    (Quantity(target.kind, name, time=target.time), one_sum(target.score).plus)
                )
        quantities, slots = zip(*found, strict=True)
        return cls(context, quantities, np.array(slots))

    @property
    def ensemble(self) -> Ensemble:
        """The model, with survival at a time as its output if that was asked."""
        return self.context.ensemble_at(self.quantities[0].time)

    def pick(self, values: np.ndarray) -> np.ndarray:
        """Return the quantities among rows of node values or of summed leaves."""
        return np.where(self.slots == _NEVER, 0.0, values[..., self.slots])

    def at(self, nodes: np.ndarray) -> np.ndarray:
        """Return the quantities at these nodes, along a new last axis."""
        return self.pick(self.ensemble.trees.values[nodes])


def is_mean_of_trees(ensemble: Ensemble) -> bool:
    """Say whether a model predicts the plain mean of its trees, with no link or calibration."""
    scores = [
        score
        for output in ensemble.outputs
        for score in (output.probabilities if isinstance(output, ClassOutput) else [output.score])
    ]
    return ensemble.samples is not None and all(s == Score(one_sum(s).plus) for s in scores)


def _classes(context: Context, output: ClassOutput, label: Any) -> list[tuple[Any, int]]:
    """List the classes whose probabilities count, with their slots."""
    slots = {c: one_sum(s).plus for c, s in zip(output.classes, output.probabilities, strict=True)}
    if label is not None:
        label = find_label(context, output, label)
        return [(label, slots[label])]
    if output.classes == (0,):
        return [(type(output.classes[0])(1), _NEVER)]
    return [*slots.items()][1:] if len(slots) == 2 else [*slots.items()]
