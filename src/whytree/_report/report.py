"""The report: every method's result for each row, in one HTML file."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from whytree._columns.schema import Schema
from whytree._columns.tables import has_names, sample_rows, select
from whytree._errors import InputError
from whytree._files import write_whole
from whytree._methods.calls import run
from whytree._methods.checks.options import CheckOptions
from whytree._methods.concept_tree.estimator import ConceptTree
from whytree._methods.rules.options import RuleOptions
from whytree._models.context import Context
from whytree._models.outputs import ClassOutput
from whytree._models.rows import model_frame
from whytree._proofs.groups import broken_by, grouped
from whytree._proofs.questions import Question, truths
from whytree._render.html import destination
from whytree._report.document import document
from whytree._report.findings import (
    answer_segments,
    background_survival,
    explain_rows,
    mistake_segments,
    usual_time,
)
from whytree._report.options import ReportOptions
from whytree._report.review import Case, Imitation, Review

MOST_ROWS = 2000
_TREE_ROWS = 5000  # of the background, to fit the concept tree on


def rows(context: Context, X: Any, id_column: Any) -> tuple[pd.DataFrame, str, list[Any]]:
    """Return the model's columns, what the rows are called, and each row's label."""
    frame = model_frame(context, X, "X")
    if frame.empty:
        raise InputError("X has no rows. A report needs at least one.")
    if len(frame) > MOST_ROWS:
        raise InputError(
            f"A report holds at most {MOST_ROWS:,} rows, and X has {len(frame):,}. Pass a sample, "
            "or explain them all with rules(X).to_frame() or `whytree explain --out`."
        )
    if id_column is None:
        return frame, str(frame.index.name or "Row"), frame.index.tolist()
    if not has_names(X):
        raise InputError("id_column needs a frame with named columns, not an array.")
    return frame, str(id_column), select(X, [str(id_column)], "X").iloc[:, 0].tolist()


def probabilities(question: Question, frame: pd.DataFrame, answers: Sequence[Any]) -> list[Any]:
    """Return the live model's probability of each row's class, if it gives one."""
    ensemble, output = question.ensemble, _one_classifier(question)
    if output is None or not hasattr(ensemble.live.model, "predict_proba"):
        return [None] * len(frame)
    table = ensemble.live.probabilities(_model_input(ensemble.schema, frame))[question.outputs[0]]
    return [float(row[output.classes.index(a)]) for row, a in zip(table, answers, strict=True)]


def imitation(question: Question, frame: pd.DataFrame) -> Imitation | None:
    """Fit a concept tree to one class or value on the background, and score it on these rows."""
    context = grouped(question.context, broken_by(question.context, frame))
    ensemble = context.ensemble_at(question.ensemble.outputs[0].time)
    output = ensemble.outputs[question.outputs[0]]
    classes = isinstance(output, ClassOutput)
    if len(question.outputs) > 1 or output.kind in ("risk", "survival"):
        return None  # a survival forest takes too long over the synthetic rows
    if any(ensemble.observed[i].personal for i in ensemble.tested_columns):
        return None  # its questions would name other rows' identifiers

    def predict(table: pd.DataFrame) -> list[Any]:
        answers = ensemble.live.answers(_model_input(ensemble.schema, table))[question.outputs[0]]
        return [context.class_names.get(answer, answer) for answer in answers]

    groups = {c.name: c.dummy_names for c in ensemble.columns if c.dummies}
    sample = sample_rows(len(ensemble.points), _TREE_ROWS)
    # The trees do not test free text itself, and one value throughout keeps it out of the tree.
    taken = [np.zeros_like(sample) if one.personal else sample for one in ensemble.observed]
    tree = ConceptTree(
        predict,
        response="class" if classes else "number",
        purity_epsilon=0.005,  # so that a rare answer is not passed over
        concepts=context.concepts,
        one_hot=groups,
        random_state=context.random_state,
    ).fit(ensemble.schema.frame([*map(np.take, ensemble.values, taken)]))
    return Imitation(tree.tree_, tree.fidelity_report(frame))


def _one_classifier(question: Question) -> ClassOutput | None:
    output = question.ensemble.outputs[question.outputs[0]]
    return output if len(question.outputs) == 1 and isinstance(output, ClassOutput) else None


def _model_input(schema: Schema, frame: pd.DataFrame) -> Any:
    return schema.model_input(schema.frame(schema.read_table(frame)))


def write_report(
    context: Context,
    contents: ReportOptions,
    X: Any,
    path: str | os.PathLike[str],
    n_jobs: int | None,
    progress: bool,
) -> Path:
    """See `Explainer.report`."""
    place = destination(path)
    frame, id_name, labels = rows(context, X, contents.id_column)
    given = contents.for_methods
    options = given.copy()
    if context.ensemble.curves is not None and "tolerance" not in given:  # that is a risk score's
        options.setdefault("survival_time", usual_time(context.ensemble.curves))
    question = Question.of(context, RuleOptions.among(options))
    true_answers = truths(question, contents.y, X, len(frame))
    checks = None if contents.policy is None else run(context, CheckOptions(), contents.policy)
    survival = background_survival(question)
    found = explain_rows(question, X, options, contents.precision, survival, n_jobs, progress)
    chances = probabilities(question, frame, [row.event for row in found])
    review = Review(
        title=str(contents.title),
        description=str(contents.description),
        estimator=type(context.ensemble.estimator).__name__,
        n_trees=len(context.ensemble.trees.roots),
        n_background=len(context.ensemble.points),
        fingerprint=context.ensemble.fingerprint,
        caveats=grouped(context).caveats,
        class_names=context.class_names,
        options=given,
        id_name=id_name,
        cases=tuple(map(Case, labels, found, chances, true_answers)),
        imitation=imitation(question, frame),
        survival=survival,
        segments=answer_segments(question),
        mistakes=mistake_segments(question, X, contents.y, true_answers),
        checks=checks,
    )
    write_whole(place, document(review).encode(errors="backslashreplace"))
    return place
