"""How the model answers each group of a report's rows, and what carries the gaps."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from whytree import _words as words
from whytree._columns.meanings import meaning
from whytree._columns.observed import FEW_ROWS
from whytree._columns.tables import as_frame, has_names, is_missing, plain, select
from whytree._errors import InputError
from whytree._methods.calls import run
from whytree._methods.difference.options import DifferenceOptions
from whytree._methods.difference.result import Difference, Group
from whytree._proofs.questions import Question
from whytree._report.overview import Figures, class_text
from whytree._statements.claims import is_share, measure
from whytree._types import Table

_MOST_GROUPS = 12
_MOST_CLASSES = 5  # with a column of rates each, so that the table fits a sheet


class GroupGaps(NamedTuple):
    """The groups' rates, and how each differs from the largest."""

    rates: Figures
    gaps: list[Difference]
    members: list[np.ndarray]  # for each line of the rates, whether each row is in that group

    def judged(self, question: Question, given: Sequence[Any], true: Sequence[Any]) -> "GroupGaps":
        """Add how often each group gets a wrong class. Of two, each true class counts apart."""
        classes = question.ensemble.outputs[question.outputs[0]].classes
        known = np.array([one is not None for one in true])
        if not classes or not known.any():
            return self
        wrong = np.array([answer != one for answer, one in zip(given, true, strict=True)])
        kinds = {"Wrong": known}
        if len(classes) == 2:
            names = [class_text(question, x) for x in classes]
            kinds = {
                f"Wrong, if truly {name}": np.array([one == label for one in true])
                for name, label in zip(names, classes, strict=True)
            }
        lines = [
            [*line, *(_share(wrong[own & kind]) for kind in kinds.values())]
            for line, own in zip(self.rates.lines, self.members, strict=True)
        ]
        return self._replace(rates=Figures([*self.rates.head, *kinds], lines, self.rates.notes))


def _share(flags: np.ndarray) -> str:
    if len(flags) < FEW_ROWS:  # a rate would mislead, and point to the rows
        return f"under {FEW_ROWS} rows"
    return f"{words.percent(flags.mean())} ({flags.sum():,} of {len(flags):,})"


def groups_of(question: Question, options: Mapping[str, Any], X: Table, groups: Any) -> GroupGaps:
    """Compare the groups, except those so small that their figures would tell who is in them."""
    frame = select(X, question.ensemble.given_names, "X")
    title, names = _names(X, groups)
    sizes = names.value_counts(sort=False).sort_values(ascending=False, kind="stable")
    shown = sizes[sizes >= FEW_ROWS].head(_MOST_GROUPS)
    if len(shown) < 2:
        raise InputError(
            f"groups needs two groups of at least {FEW_ROWS} rows each, and the "
            f"{words.count(len(names), 'row')} have {len(shown)}. Take more rows, or wider groups."
        )
    members = {name: (names == name).to_numpy() for name in shown.index}
    tables = {name: frame[own] for name, own in members.items()}
    largest, *others = tables
    shared = DifferenceOptions.among(options)
    gaps = [
        _gap(question, replace(shared, names=(name, largest)), tables[name], tables[largest])
        for name in others
    ]
    notes = []
    if rest := len(names) - int(shown.sum()):
        smaller = words.count(len(sizes) - len(shown), "smaller group")
        notes.append(f"Left out: {words.count(rest, 'row')} in {smaller}.")
    if len(gaps[0].first.counts) > 2:
        notes.append(
            "Each gap is explained for the class whose rates differ most, so chance plays a "
            "larger part in it than is said below."
        )
    return GroupGaps(_rates(title, gaps, notes), gaps, [*members.values()])


def _names(X: Table, groups: Any) -> tuple[str, pd.Series]:
    """Return what divides the rows, and the name of each row's group."""
    frame = as_frame(X, "X")
    rows = len(frame)
    if isinstance(groups, str):
        if not has_names(X):
            raise InputError("groups names a column, so X must be a frame with named columns.")
        groups = select(X, [groups], "X").iloc[:, 0]
    indexed = isinstance(groups, pd.Series) and isinstance(X, pd.DataFrame)
    if indexed and not frame.index.equals(groups.index):
        raise InputError("X and groups have different indexes. Align them first.")
    # NumPy would turn its own dates into counts of nanoseconds.
    dated = isinstance(groups, np.ndarray) and groups.dtype.kind == "M" and groups.ndim == 1
    labels = np.asarray(pd.Series(groups) if dated else groups, object)
    if labels.shape != (rows,):
        raise InputError(
            f"groups must name a column of X, or hold a label for each of {rows} rows, not shape "
            f"{labels.shape}."
        )
    column = getattr(groups, "name", None)
    own = meaning(str(column or "Group"))
    names = [own.value(None if is_missing(x) else plain(x)) for x in labels]
    # In a sentence, a bare number would read as a count.
    names = [name if name.startswith('"') else f"group {name}" for name in names]
    return own.title, pd.Series(names, dtype=object)


def _gap(question: Question, options: DifferenceOptions, *tables: pd.DataFrame) -> Difference:
    """Explain a gap. Of several classes, take the one whose rates differ most."""
    classes = question.ensemble.outputs[question.outputs[0]].classes
    if len(classes) > 2:
        rates = run(question.context, replace(options, label=classes[0]), *tables).rates
        widest = (rates["first"] - rates["second"]).abs().argmax()
        options = replace(options, label=classes[widest])
    found: Difference = run(question.context, options, *tables)
    return found


def _rates(title: str, gaps: list[Difference], notes: list[str]) -> Figures:
    """List each group's share of the commonest classes, or else its mean answer."""
    one = gaps[0]
    groups = [one.second, *(gap.first for gap in gaps)]
    totals = np.sum([group.counts for group in groups], axis=0)
    shown = sorted(np.argsort(-totals, kind="stable")[:_MOST_CLASSES])
    if len(shown) < len(totals):
        notes = [*notes, f"The table has the {len(shown)} commonest of {len(totals):,} classes."]

    def figures(group: Group) -> list[str]:
        if group.mean is None or group.counts:
            counts = [group.counts[i] for i in shown]
            return [f"{words.percent(n / group.n_rows)} ({n:,})" for n in counts]
        write = words.percent if is_share(one.subject) else measure(one.subject).rounded
        return [write(group.mean)]

    predicted = [f"Predicted {words.label(one._classes[i])}" for i in shown]
    head = predicted or [f"Mean {one._answer_name}"]
    lines = [[group.name, f"{group.n_rows:,}", *figures(group)] for group in groups]
    return Figures([title, "Rows", *head], lines, notes)
