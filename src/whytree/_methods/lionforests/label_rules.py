"""LionForests rules for the labels that a multi-label forest predicts for a row."""

from typing import Any

from whytree._errors import InputError, MisuseError
from whytree._methods.claims import answer_for
from whytree._methods.context import Context
from whytree._methods.lionforests import labels
from whytree._methods.lionforests.explain import lionforests_rule
from whytree._methods.lionforests.method import LionForestsMethod
from whytree._methods.lionforests.settings import Settings
from whytree._methods.rows import read_row
from whytree._options import check_choice, whole_number
from whytree._results.lionforests_rule import LionForestsRule

_SUBSETS = 3


def label_rules(
    context: Context,
    method: LionForestsMethod,
    row: Any,
    strategy: str,
    y: Any,
    max_rules: int | None,
) -> dict[tuple[str, ...], LionForestsRule]:
    """See `Explainer.lionforests_label_rules`."""
    check_choice("strategy", strategy, labels.STRATEGIES)
    if method.output is not None:
        raise MisuseError("lionforests_label_rules has no option 'output'.")
    settings = Settings.of(context, method)
    if not labels.is_multi_label(context):
        raise InputError("This model has no set of 0/1 labels. Use lionforests_rule.")
    if strategy != "subsets" and (y is not None or max_rules is not None):
        raise InputError('y and max_rules go with strategy="subsets".')
    checked = read_row(context, row)
    predicted = labels.predicted_labels(answer_for(settings.question, checked).prediction)
    if strategy == "subsets":
        most = _SUBSETS if max_rules is None else whole_number("max_rules", max_rules, 1)
        sets = labels.frequent_subsets(labels.label_table(context, y), predicted, most)
    else:
        sets = [predicted] if strategy == "all" and predicted else [(i,) for i in predicted]
    names = [*map(str, context.output_names)]
    return {tuple(names[i] for i in s): lionforests_rule(settings, checked, s) for s in sets}
