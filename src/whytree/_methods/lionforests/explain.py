"""The LionForests rules for one row: reduce its paths, word their intersection, and check it."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from whytree._columns.tables import as_frame, has_names, select
from whytree._engine.greedy import Groups
from whytree._engine.route import sums_of
from whytree._errors import InputError, MisuseError
from whytree._methods.checks.verify import verify_claim
from whytree._methods.lionforests.near_misses import near_misses
from whytree._methods.lionforests.options import LabelRulesOptions, LionForestsOptions
from whytree._methods.lionforests.paths import Paths, intersection, local_error, start_of
from whytree._methods.lionforests.reduction import Reduction
from whytree._methods.lionforests.result import CategoryChoices, LionForestsRule, PathRanges
from whytree._methods.lionforests.settings import Settings, ranked
from whytree._models.context import Context, ParsedRow, once_per_explainer
from whytree._models.goals import ModelClaim
from whytree._models.outputs import ClassOutput
from whytree._models.rows import read_row
from whytree._proofs.bound import Bound
from whytree._proofs.conditions import rule_fields
from whytree._proofs.groups import groups_of, under_conditions
from whytree._proofs.plan import Plan
from whytree._proofs.questions import Answer, Question, answer_for
from whytree._running import Deadline
from whytree._types import Row

_SUBSETS = 3  # of labels that get a rule, by default
_SUPPORT = 0.01  # the least share of rows that have all of a subset's labels
_ONLY_BROKEN_GROUPS = "It fails only where a group's dummies are not zeros and at most one 1."


def plan(context: Context, options: LionForestsOptions) -> Plan[LionForestsRule]:
    """See `Explainer.lionforests_rule`."""
    settings = Settings.of(context, options)
    explain = partial(_rule, settings)
    return Plan.row_by_row(explain, LionForestsRule._columns, settings.question.possible_answers)


def _rule(
    settings: Settings, row: ParsedRow, labels: tuple[int, ...] | None = None
) -> LionForestsRule:
    """Explain a row. For a multi-label model, `labels` picks among the predicted ones."""
    context = settings.question.context
    options = settings.options
    answer = _answer(settings.question, row, labels)
    paths = Paths.of(context, row)
    sound = options.guarantee == "sound"
    start = start_of(answer.claim, paths.leaves, sound, settings.least)
    reduction = Reduction(context, row, answer.claim, paths, start, options.n_medoids)
    kept = reduction.run([step for step in settings.steps if step != "bound"])
    tested = paths.tested[kept]
    box = intersection(context, row, kept, tested.any(axis=0))
    columns = ranked(settings.importances, tested)
    n_tested = len(columns)
    if "bound" in settings.steps:
        box, columns = _free_columns(answer.claim, box, columns)
    n_freed = n_tested - len(columns)
    fields = rule_fields(context, answer, row, box, columns)
    fields |= _status(settings, answer, box, fields, len(kept) == len(paths.leaves))
    if options.near_misses and fields["status"] == "proved":
        fields["near_misses"] = near_misses(context, fields["claim"], fields["conditions"], row)
    error = None
    if start.n_voters is None and n_freed:  # the kept trees can now move too
        error = max(promise.tolerance or 0.0 for promise in answer.claim.stated.promises)
    elif start.n_voters is None:
        error = local_error(answer.claim, paths.leaves, kept, sound)
    return LionForestsRule(
        **fields,
        guarantee=options.guarantee,
        steps=settings.steps,
        n_trees=len(paths.leaves),
        n_voters=start.n_voters,
        n_paths_before=len(start.members),
        n_paths=len(kept),
        n_columns_before=int(paths.tested[start.members].any(axis=0).sum()),
        n_freed=n_freed or None,
        local_error=error,
        alternatives=_category_choices(context, box),
        _ranges=tuple(_path_ranges(reduction, kept, i) for i in columns),
    )


def _free_columns(
    claim: ModelClaim, box: np.ndarray, columns: list[int]
) -> tuple[np.ndarray, list[int]]:
    """Drop conditions while the claim holds at each tree's worst leaf within the other ranges."""
    bound = Bound(claim.ensemble, claim.goals)
    if not bound.proves(box):
        return box, columns
    box, costs = bound.drop(box, Groups.of([[i] for i in range(len(claim.ensemble.columns))]))
    return box, [i for i in columns if costs[i] >= 0]


def _answer(question: Question, row: ParsedRow, labels: tuple[int, ...] | None) -> Answer:
    """Narrow a multi-label claim to predicted labels. With none, the claim is that all are 0."""
    answer = answer_for(question, row)
    if len(question.outputs) == 1 or not _is_multi_label(question.context):
        return answer
    outputs = labels or _predicted_labels(answer.prediction) or question.outputs
    narrowed = answer_for(replace(question, outputs=outputs), row)
    return narrowed._replace(prediction=answer.prediction)


def _status(
    settings: Settings,
    answer: Answer,
    box: np.ndarray,
    fields: dict[str, Any],
    all_kept: bool,
) -> dict[str, Any]:
    """Return the rule's status as the engine finds it, whichever test chose the paths."""
    claim = answer.claim
    if answer.doubtful and all_kept:  # the row's own leaves, for which the live model answered
        return {"status": "proved"}
    if Bound(claim.ensemble, claim.goals).proves(box):
        return {"status": "proved"}
    context = settings.question.context
    conditions = fields["conditions"]
    caveats = fields["caveats"]
    deadline = Deadline.after(settings.options.time_limit)
    verdict = verify_claim(context, conditions, claim.stated, deadline.left)
    if verdict.status == "refuted" and groups_of(context):  # prefer a row that can exist
        joined, restated = under_conditions(context, conditions)
        real = verify_claim(joined, restated, claim.stated, deadline.left)
        if real.status == "refuted":
            verdict = real
        elif real.status == "proved":
            caveats = (_ONLY_BROKEN_GROUPS, *caveats)
    return {
        "status": verdict.status,
        "caveats": caveats,
        "counterexample_prediction": verdict.prediction,
        "_counterexample": verdict.counterexample,
        "_source_label": verdict.source_label,
        "_changes": verdict.changes,
    }


def _category_choices(context: Context, box: np.ndarray) -> tuple[CategoryChoices, ...]:
    """Split each categorical column's known values into those in the box and the rest."""
    found = []
    for i, column in enumerate(context.ensemble.columns):
        if not column.numeric and not context.ensemble.observed[i].personal:
            known = slice(len(column.levels))
            levels = column.loose_values[known]
            inside = _held(context, box[None], i)[0, known]
            others = levels[~inside & column.accepted[known]]
            found.append(CategoryChoices(column.name, tuple(levels[inside]), tuple(others)))
    return tuple(found)


def _path_ranges(reduction: Reduction, kept: np.ndarray, i: int) -> PathRanges:
    """Return what the paths that test a column admit there."""
    context = reduction.context
    paths = reduction.paths
    members = reduction.start.members
    column = context.ensemble.columns[i]
    testing = members[paths.tested[members, i]]
    names: tuple[Any, ...] = ()
    admitted = np.empty((len(testing), 0), bool)
    if not column.numeric:
        personal = context.ensemble.observed[i].personal
        cells = [cell for cell, level in enumerate(column.levels) if level not in personal]
        names = tuple(column.levels[cell] for cell in cells)
        if (own := reduction.row.point[i]) not in cells:  # missing, never seen, or personal
            names = (*names, context.view(i, reduction.row.values[i]).value)
            cells.append(own)
        admitted = _held(context, paths.boxes[testing], i)[:, cells]
    return PathRanges(np.isin(testing, kept, kind="table"), paths.ends[testing, i], names, admitted)


def _held(context: Context, boxes: np.ndarray, i: int) -> np.ndarray:
    """Say which cells of a categorical column each box holds."""
    entry = context.ensemble.layout.entry
    words = np.ascontiguousarray(boxes[:, entry[i] + 2 : entry[i + 1]], "<i8")
    return np.unpackbits(words.view(np.uint8), axis=1, bitorder="little").view(bool)


def label_rules(
    context: Context, labels: LabelRulesOptions, row: Row, options: LionForestsOptions
) -> dict[tuple[str, ...], LionForestsRule]:
    """See `Explainer.lionforests_label_rules`."""
    if options.output is not None:
        raise MisuseError("lionforests_label_rules has no option 'output'.")
    settings = Settings.of(context, options)
    if not _is_multi_label(context):
        raise InputError("This model has no set of 0/1 labels. Use lionforests_rule.")
    if labels.strategy != "subsets" and (labels.y is not None or labels.max_rules is not None):
        raise InputError('y and max_rules go with strategy="subsets".')
    checked = read_row(context, row)
    predicted = _predicted_labels(answer_for(settings.question, checked).prediction)
    if labels.strategy == "subsets":
        most = labels.max_rules or _SUBSETS
        sets = frequent_subsets(_label_table(context, labels.y), predicted, most)
    else:
        sets = [predicted] if labels.strategy == "all" and predicted else [(i,) for i in predicted]
    names = [*map(str, context.output_names)]
    return {tuple(names[i] for i in s): _rule(settings, checked, s) for s in sets}


def _is_multi_label(context: Context) -> bool:
    """Say whether the model has several outputs, and each is 0 or 1."""
    outputs = context.ensemble.outputs
    return len(outputs) > 1 and all(
        isinstance(output, ClassOutput) and set(output.classes) <= {0, 1} for output in outputs
    )


def _predicted_labels(prediction: tuple[Any, ...]) -> tuple[int, ...]:
    """Return the outputs that are 1."""
    return tuple(output for output, answer in enumerate(prediction) if answer)


def _label_table(context: Context, y: Any) -> np.ndarray:
    """Return the training labels as booleans or, without them, those of the background."""
    if y is None:
        return _background_labels(context)
    names = [*map(str, context.output_names)]
    frame = as_frame(y, "y")
    if has_names(y) and set(names) <= set(frame.columns):
        frame = select(frame, names, "y")
    if frame.shape[1] != len(names) or frame.empty or not frame.isin([0, 1]).all(axis=None):
        raise InputError(f"y must be a table of 0 and 1 with {len(names)} columns, one per label.")
    return frame.to_numpy(bool)


def frequent_subsets(
    table: np.ndarray, labels: tuple[int, ...], most: int
) -> list[tuple[int, ...]]:
    """List the most frequent subsets of these labels: single ones, and others with some support.

    A set is never more frequent than its subsets, so it waits until its subset has been taken.
    """
    found: list[tuple[int, ...]] = []
    waiting: dict[tuple[int, ...], float] = {(label,): table[:, label].mean() for label in labels}
    while waiting and len(found) < most:
        best = min(waiting, key=lambda subset: (-waiting[subset], len(subset), subset))
        found.append(best)
        del waiting[best]
        for larger in ((*best, label) for label in labels if label > best[-1]):
            if (support := table[:, larger].all(axis=1).mean()) >= _SUPPORT:
                waiting[larger] = support
    return found


@once_per_explainer
def _background_labels(context: Context) -> np.ndarray:
    ensemble = context.ensemble
    sums = sums_of(ensemble.trees, ensemble.points)
    outputs = [output for output in ensemble.outputs if isinstance(output, ClassOutput)]
    columns = [np.array(output.classes, bool)[output.decision.of(sums)] for output in outputs]
    return np.column_stack(columns)
