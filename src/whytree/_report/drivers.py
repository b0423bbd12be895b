"""What drives the model: the effects of its columns on each of its scores, in the background."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from whytree import _words as words
from whytree._methods.calls import run
from whytree._methods.effects.options import EffectsOptions
from whytree._methods.effects.page import illustrated
from whytree._proofs.questions import Question
from whytree._proofs.written import named_quantities
from whytree._render.panel import Panel
from whytree._statements.claims import subject

_MOST_SCORES = 6  # of classes and targets
_MOST_CHARTS = 8  # for one score
_CHARTS_OF_SEVERAL = 2  # for each of several


def drivers(question: Question, options: Mapping[str, Any]) -> list[Panel]:
    """Word the effects on the model's one score, or on that of each class and target."""
    shared = EffectsOptions.among(options)
    scores = [
        (replace(shared, output=output, label=quantity.subject.label), quantity.subject)
        for output in question.outputs
        for quantity in named_quantities(replace(question, outputs=(output,)), None)
    ]
    most = _MOST_CHARTS if len(scores) == 1 else _CHARTS_OF_SEVERAL
    found = [run(question.context, one, None) for one, _ in scores[:_MOST_SCORES]]
    panels = [illustrated(effects, most) for effects in found]
    if len(scores) <= _MOST_SCORES:
        return panels
    title = f"These are the first {_MOST_SCORES} of {len(scores):,} classes or targets."
    others = [subject(about) for _, about in scores[_MOST_SCORES:]]
    left_out = words.series(words.at_most(others, _MOST_SCORES, "classes or targets"))
    return [Panel(title=title, lead=f"Left out: {left_out}."), *panels]
