"""The LionForests rule for one row: reduce its paths, word their intersection, and check it."""

from dataclasses import replace
from typing import Any

import numpy as np

from whytree._methods.claims import Answer, answer_for
from whytree._methods.conditions import rule_fields
from whytree._methods.context import Row
from whytree._methods.groups import groups_of, under_conditions
from whytree._methods.lionforests.importances import ranked
from whytree._methods.lionforests.labels import is_multi_label, predicted_labels
from whytree._methods.lionforests.paths import Paths, intersection
from whytree._methods.lionforests.records import category_choices, path_ranges
from whytree._methods.lionforests.reduction import Reduction
from whytree._methods.lionforests.settings import Settings
from whytree._methods.lionforests.sufficiency import local_error, start_of
from whytree._methods.rules.fast import Bound
from whytree._methods.rules.verify import BUDGET, verify
from whytree._results.lionforests_rule import LionForestsRule

_ONLY_BROKEN_GROUPS = "It fails only where a group's dummies are not zeros and at most one 1."


def lionforests_rule(
    settings: Settings, row: Row, labels: tuple[int, ...] | None = None
) -> LionForestsRule:
    """Explain a row. For a multi-label model, `labels` picks among the predicted ones."""
    context, answer = settings.question.context, _answer(settings, row, labels)
    paths, sound = Paths.of(context, row), settings.guarantee == "sound"
    start = start_of(answer.claim, paths.leaves, sound, settings.least)
    reduction = Reduction(context, row, answer.claim, paths, start, settings.n_medoids)
    kept = reduction.run(settings.steps)
    tested = paths.tested[kept]
    box = intersection(context, row, kept, tested.any(axis=0))
    columns = ranked(settings.importances, tested)
    fields = rule_fields(context, answer, row, box, columns)
    numeric = start.n_voters is None
    fields |= _status(settings, answer, box, fields, len(kept) == len(paths.leaves))
    return LionForestsRule(
        **fields,
        guarantee=settings.guarantee,
        steps=settings.steps,
        n_trees=len(paths.leaves),
        n_voters=start.n_voters,
        n_paths_before=len(start.members),
        n_paths=len(kept),
        n_columns_before=int(paths.tested[start.members].any(axis=0).sum()),
        local_error=local_error(answer.claim, paths.leaves, kept, sound) if numeric else None,
        alternatives=category_choices(context, box),
        _ranges=path_ranges(reduction, kept, columns),
    )


def _answer(settings: Settings, row: Row, labels: tuple[int, ...] | None) -> Answer:
    """Narrow a multi-label claim to predicted labels. With none, it stays that all are 0."""
    question = settings.question
    answer = answer_for(question, row)
    if len(question.outputs) == 1 or not is_multi_label(question.context):
        return answer
    outputs = labels or predicted_labels(answer.prediction) or question.outputs
    narrowed = answer_for(replace(question, outputs=outputs), row)
    return narrowed._replace(prediction=answer.prediction)


def _status(
    settings: Settings,
    answer: Answer,
    box: np.ndarray,
    fields: dict[str, Any],
    all_kept: bool,
) -> dict[str, Any]:
    """Let the engine decide, whichever test chose the paths."""
    claim = answer.claim
    if answer.doubtful and all_kept:  # the row's own leaves, for which the live model answered
        return {"status": "proved"}
    if Bound(claim.ensemble, claim.goals).proves(box):
        return {"status": "proved"}
    budget = BUDGET if settings.time_limit is None else np.inf
    context = settings.question.context
    conditions = fields["conditions"]
    caveats = fields["caveats"]
    verdict = verify(context, conditions, claim.stated, "any", budget, settings.time_limit)
    if verdict.status == "refuted" and groups_of(context):  # prefer a row that can exist
        joined, restated = under_conditions(context, conditions)
        real = verify(joined, restated, claim.stated, "any", budget, settings.time_limit)
        if real.status == "refuted":
            verdict = real
        elif real.status == "proved":
            caveats = (_ONLY_BROKEN_GROUPS, *caveats)
    return {
        "status": verdict.status,
        "caveats": caveats,
        "counterexample_prediction": verdict.prediction,
        "_counterexample": verdict.counterexample,
        "_source_row": verdict.source_row,
        "_changes": verdict.changes,
    }
