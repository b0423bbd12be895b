"""What each of two models answers: one whose trees were read, or anything with `predict`."""

from bisect import bisect_left
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.utils import _safe_indexing

from whytree._columns.tables import column_names, has_names, plain, select
from whytree._errors import InputError, first_line, listing
from whytree._models.context import Context, table_sums
from whytree._models.importing.inputs import ModelInputs
from whytree._models.live import Live
from whytree._models.outputs import ClassOutput
from whytree._models.quantity import Quantity
from whytree._models.rows import ParsedRows, read_table
from whytree._models.scale import shown_probability
from whytree._types import Label, Table

_OTHER_KIND = "The two models do not predict the same kind of thing."
_OWN_SCALE = "Its risk score has a scale of its own. Pass survival_time."


class Entrant(NamedTuple):
    """One of the two models, with the table that it takes."""

    model: Any  # a `Context` if its trees were read
    table: Table


class Answers(NamedTuple):
    """A model's answers for a table. Classes are spelled and ordered alike for both models."""

    given: np.ndarray
    chances: np.ndarray | None = None  # (rows, classes), if the model gives probabilities
    threshold: float | None = None  # the user's cut-off, which stands in for `predict`
    cut: float = 0.5  # of two classes, the probability of the second at which the answer turns


@dataclass(frozen=True, eq=False)
class Side:
    """A model whose trees were read, and the table as it reads it."""

    context: Context
    quantity: Quantity
    rows: ParsedRows
    labels: pd.Index  # of the rows
    spelling: dict[Label, Label]  # from its classes to the comparison's

    @classmethod
    def of(cls, context: Context, quantity: Quantity, X: Table, first: "Side | None") -> "Side":
        """Read the table, and match the classes with those of the `first` side."""
        classes = quantity.output.classes
        spelling = dict(zip(classes, classes, strict=True))
        if first is not None:
            if quantity.output.kind != first.quantity.output.kind:
                raise InputError(_OTHER_KIND)
            if quantity.output.kind == "risk":  # a sum over the times that it was fitted on
                curves = [one.ensemble.curves for one in (quantity, first.quantity)]
                own, other = (one.times if one else () for one in curves)
                if not np.array_equal(own, other):
                    raise InputError(_OWN_SCALE)
            spelling = first.matched(classes, context.class_names)
        rows, labels = read_table(context, X)
        if not len(rows):
            raise InputError("The table has no rows to compare the models on.")
        return cls(context, quantity, rows, labels, spelling)

    @property
    def classes(self) -> tuple[Label, ...]:
        """The model's own, or none for a number."""
        return self.quantity.output.classes

    def matched(self, others: tuple[Label, ...], names: dict[Any, str]) -> dict[Label, Label]:
        """Map another model's classes to these, by their names or else by their labels."""
        by_name = {self.context.class_names.get(label, label): label for label in self.classes}
        named = [names.get(label, label) for label in others]
        if len(by_name) == len(self.classes) == len(others) and set(named) == set(by_name):
            return {label: by_name[name] for label, name in zip(others, named, strict=True)}
        if set(self.classes) == set(others):
            return {label: self.classes[self.classes.index(label)] for label in others}
        raise InputError(
            f"Its classes are {listing(others)}, and the other's are {listing(self.classes)}. "
            "If they mean the same, give both models the same class_names."
        )

    def answers(self, classes: tuple[Label, ...]) -> Answers:
        """Ask the live model about the table."""
        ensemble = self.quantity.ensemble
        output = self.quantity.output
        place = self.quantity.subject.output
        data = ensemble.schema.as_input(self.rows.values)
        given = ensemble.live.answers(data)[place]
        if not isinstance(output, ClassOutput):
            return Answers(given)
        found = Answers(_spelled(given, self.spelling), threshold=output.threshold)
        if self.quantity.subject.kind != "probability":
            return found
        order = [[*self.spelling.values()].index(label) for label in classes]
        found = found._replace(chances=ensemble.live.probabilities(data)[place][:, order])
        index, cut = shown_probability(output, 1)
        return found if cut is None else found._replace(cut=cut if index == order[1] else 1 - cut)

    def replayed(self, points: np.ndarray) -> np.ndarray:
        """Ask the explainer's copy of the trees, which is quicker."""
        output = self.quantity.output
        sums = table_sums(self.quantity.ensemble, points)
        if isinstance(output, ClassOutput):
            return np.array([*self.spelling.values()], object)[output.decision.of(sums)]
        return output.score.of(sums)


def table_for(model: Any, X: Table) -> Table:
    """Return the columns that a model asks for by name, or else the table as it is."""
    names = ModelInputs(model).names_among(column_names(X)) if has_names(X) else None
    return X if names is None or names == column_names(X) else select(X, names)


def predicted(model: Any, table: Table, threshold: float | None, like: Side) -> Answers:
    """Ask a model of which only `predict` is known. It must answer what `like` does."""
    if like.quantity.subject.kind == "risk":
        raise InputError(_OWN_SCALE)
    if not like.classes and hasattr(model, "classes_"):
        raise InputError(_OTHER_KIND)
    if threshold is not None and len(like.classes) != 2:
        raise InputError("other_threshold is for models with two classes.")
    try:
        given, chances = _ask(model, table, like)
    except Exception as error:  # a user's model refuses with errors of any class
        what = _refused_part(model, table, like)
        raise InputError(f"It cannot answer {what}: {first_line(error)}") from error
    if given.shape != (len(like.rows),) or pd.isna(given).any():
        raise InputError("Its predict must give one answer for each row, and none missing.")
    if not like.classes:
        return Answers(given)
    return _classified(model, given, chances, threshold, like)


def _ask(model: Any, table: Table, like: Side) -> tuple[np.ndarray, np.ndarray | None]:
    outputs = like.quantity.ensemble.outputs
    place = like.quantity.subject.output
    if not like.classes:
        return Live(model, outputs).answers(table)[place], None
    uncut = (replace(one, threshold=None) for one in outputs if isinstance(one, ClassOutput))
    live = Live(model, tuple(uncut))
    has_chances = hasattr(model, "predict_proba") and hasattr(model, "classes_")
    return live.answers(table)[place], live.probabilities(table)[place] if has_chances else None


def _refused_part(model: Any, table: Table, like: Side) -> str:
    """Name the first row that a model refuses, if it takes others."""

    def fails(start: int, stop: int) -> bool:
        try:
            _ask(model, _safe_indexing(table, np.arange(start, stop)), like)
        except Exception:
            return True
        return False

    last = len(like.rows) - 1
    row = bisect_left(range(last), True, key=lambda at: fails(0, at + 1))
    return f"row {plain(like.labels[row])!r}" if row or not fails(last, last + 1) else "the table"


def _classified(
    model: Any, given: np.ndarray, chances: np.ndarray | None, threshold: float | None, like: Side
) -> Answers:
    labels = getattr(model, "classes_", None)
    if labels is None:  # its answers are all that tells its classes
        names = tuple(like.context.class_names.get(label, label) for label in like.classes)
        labels = names if set(given) <= set(names) else like.classes
    elif np.ndim(labels[0]):  # a list for each target
        labels = labels[like.quantity.subject.output]
    spelling = like.matched(tuple(map(plain, labels)), {})
    if threshold is not None:
        if chances is None:
            chances = _as_chances(given)
        given = np.array([*spelling], object)[(chances[:, 1] >= threshold).astype(int)]
    if strange := [label for label in dict.fromkeys(given.tolist()) if label not in spelling]:
        raise InputError(
            f"It answers {listing(strange, 3)}, but the classes are {listing(like.classes)}. "
            "If it predicts the second class's probability, give its cut-off as other_threshold."
        )
    order = [[*spelling.values()].index(label) for label in like.classes]
    found = Answers(_spelled(given, spelling), None if chances is None else chances[:, order])
    if threshold is None:
        return found
    return found._replace(threshold=threshold, cut=threshold if order[1] else 1 - threshold)


def _as_chances(given: np.ndarray) -> np.ndarray:
    """Take a `predict` that gives the second class's probability, as a scorecard's may."""
    if not all(isinstance(x, float) and 0 <= x <= 1 for x in given):
        raise InputError("other_threshold needs probabilities, and it gives none.")
    return np.column_stack([1 - given, given]).astype(float)


def _spelled(given: np.ndarray, spelling: dict[Label, Label]) -> np.ndarray:
    return np.array([spelling[label] for label in given.tolist()], object)
