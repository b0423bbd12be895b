"""The model in outline: a small concept tree, scored on the report's rows."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from whytree import _words as words
from whytree._columns.tables import sample_rows
from whytree._methods.concept_tree.estimator import ConceptTree
from whytree._methods.concept_tree.fidelity import Fidelity, commonest
from whytree._methods.concept_tree.nodes import SPREAD, error_text
from whytree._methods.concept_tree.tree import SurrogateTree, wording
from whytree._models.outputs import ClassOutput
from whytree._proofs.groups import grouped_for_table
from whytree._proofs.questions import Question
from whytree._render.panel import Wording

_TREE_ROWS = 5000  # sampled from the background


def outline_of(question: Question, frame: pd.DataFrame) -> Wording | None:
    """Fit a concept tree to one class or value on the background, and score it on these rows."""
    context = grouped_for_table(question.context, frame)
    ensemble = context.ensemble_at(question.ensemble.outputs[0].time)
    output = ensemble.outputs[question.outputs[0]]
    classes = isinstance(output, ClassOutput)
    if len(question.outputs) > 1 or output.kind in ("risk", "survival"):
        return None  # a survival forest takes too long over the synthetic rows
    if any(ensemble.observed[i].personal for i in ensemble.tested_columns):
        return None  # its questions would name other rows' identifiers

    def predict(table: pd.DataFrame) -> list[Any]:
        inputs = ensemble.schema.as_input(ensemble.schema.read_table(table))
        answers = ensemble.live.answers(inputs)[question.outputs[0]]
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
    return _wording(tree.tree_, tree.fidelity_report(frame))


def _wording(tree: SurrogateTree, score: Fidelity) -> Wording:
    """Word the concept tree for readers who know neither its name nor "fidelity"."""
    rows = words.count(score.rows, "row")
    if score.error is not None and score.baseline_error is not None:
        own, constant = (error_text(x, tree.response) for x in (score.error, score.baseline_error))
        lead = (
            f"On the {rows} of this report it differs from the model by {own} (root mean square), "
            f"against {constant} for always answering the mean."
        )
    else:
        lead = (
            f"On the {rows} of this report it agrees with the model for "
            f"{words.percent(score.overall)}, against {words.percent(score.baseline)} for "
            f"{commonest(score)}."
        )
    root = tree.nodes[0]
    notes = [f"The figures under each answer are of the {root.rows:,} background rows."]
    if root.spread:
        notes.append(f"A range holds the model's answers for {SPREAD:.0%} of its rows.")
    questions = words.count(tree.n_splits, "question")
    outline = wording(tree, "the model agrees on")
    return replace(outline, title=f"A tree of {questions}", lead=lead, notes=notes)
