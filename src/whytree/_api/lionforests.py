"""The explainer's `lionforests_rule`, `lionforests_rules` and `lionforests_label_rules`."""

from collections.abc import Callable, Mapping, Sequence
from inspect import signature
from typing import Any, Literal

from whytree._api.base import ExplainerBase, whole_number
from whytree._errors import InputError, check_choice, check_no_more
from whytree._methods.claims import answer_for
from whytree._methods.context import Row
from whytree._methods.lionforests import labels
from whytree._methods.lionforests.explain import lionforests_rule
from whytree._methods.lionforests.settings import Settings
from whytree._results.batch import Batch
from whytree._results.lionforests_rule import Guarantee, LionForestsRule

_OPTIONS = set(signature(Settings.of).parameters) - {"context"}
_SUBSETS = 3


class LionForestsMethods(ExplainerBase):
    """The published LionForests rule."""

    def lionforests_rule(
        self,
        row: Any,
        *,
        steps: Sequence[str] | None = None,
        guarantee: Guarantee = "sound",
        min_share: float = 0.0,
        importances: Mapping[str, float] | Sequence[float] | None = None,
        tolerance: float | Sequence[float] | None = None,
        output: int | str | None = None,
        survival_time: float | None = None,
        time_limit: float | None = None,
    ) -> LionForestsRule:
        """Intersect enough of a row's paths through a forest to fix its answer (LionForests).

        For a multi-label model, the rule is about the predicted labels and no others.

        Parameters
        ----------
        row : Series, dict, one-row frame or 1-D array
        steps : list of str, optional
            The reductions to run, in order; none gives the unreduced rule. A classifier has
            "association", "clustering" and "random", and by default runs all. A numeric output
            has "association" and "random", which are its default, and "inner" and "outer".
        guarantee : {"sound", "quorum"}, default "sound"
            "sound" keeps enough paths for a proof. "quorum" keeps as many as the published
            method does, and then checks the rule, which may turn out "refuted" or "unknown".
        min_share : float, default 0
            Keep the paths of at least this share of the trees.
        importances : dict, Series or one number per input column, optional
            Order the conditions by the size of these, such as mean absolute SHAP values. A column
            left out counts as 0. By default, the forest's own importances.
        tolerance : float or one per target, optional
            The allowed error of a numeric output. The default is that of `rule`.
        output, survival_time : optional
            As for `rule`.
        time_limit : float, optional
            With "quorum", the seconds after which the check ends as "unknown".

        Returns
        -------
        LionForestsRule
        """
        method = self._lionforests_method(
            steps=steps,
            guarantee=guarantee,
            min_share=min_share,
            importances=importances,
            tolerance=tolerance,
            output=output,
            survival_time=survival_time,
            time_limit=time_limit,
        )
        return method(self._context.read_row(row))

    def lionforests_rules(
        self, X: Any, *, n_jobs: int | None = None, progress: bool = False, **options: Any
    ) -> Batch[LionForestsRule]:
        """Find the LionForests rule for every row of a table.

        Parameters
        ----------
        X : DataFrame or 2-D array
        n_jobs, progress : optional
            As for `rules`.
        **options
            As for `lionforests_rule`.

        Returns
        -------
        Batch of LionForestsRule
        """
        method = self._lionforests_method(**options)
        return self._each_row(X, method, LionForestsRule._columns, n_jobs, progress)

    def lionforests_label_rules(
        self,
        row: Any,
        *,
        strategy: Literal["per_label", "all", "subsets"] = "per_label",
        y: Any = None,
        max_rules: int | None = None,
        **options: Any,
    ) -> dict[tuple[str, ...], LionForestsRule]:
        """Explain the labels that a multi-label forest predicts for a row, in one or more rules.

        Parameters
        ----------
        row : Series, dict, one-row frame or 1-D array
        strategy : {"per_label", "all", "subsets"}, default "per_label"
            One rule for each predicted label; one for them all; or one for each of their most
            frequent subsets, among single labels and the sets that 1% of the rows have.
        y : table of 0 and 1, optional
            For "subsets", the training labels. By default, the predictions for the background.
        max_rules : int, optional
            For "subsets", how many to explain. By default 3.
        **options
            As for `lionforests_rule`, but for `output`.

        Returns
        -------
        dict
            From the names of some labels to their rule. It is empty if no label is predicted.
        """
        check_choice("strategy", strategy, labels.STRATEGIES)
        check_no_more("lionforests_label_rules", options.keys() - (_OPTIONS - {"output"}))
        context, settings = self._context, Settings.of(self._context, **options)
        if not labels.is_multi_label(context):
            raise InputError("This model has no set of 0/1 labels. Use lionforests_rule.")
        if strategy != "subsets" and (y is not None or max_rules is not None):
            raise InputError('y and max_rules go with strategy="subsets".')
        checked = context.read_row(row)
        predicted = labels.predicted_labels(answer_for(settings.question, checked).prediction)
        if strategy == "subsets":
            most = _SUBSETS if max_rules is None else whole_number("max_rules", max_rules, 1)
            sets = labels.frequent_subsets(labels.label_table(context, y), predicted, most)
        else:
            sets = [predicted] if strategy == "all" and predicted else [(i,) for i in predicted]
        names = [*map(str, context.output_names)]
        return {tuple(names[i] for i in s): lionforests_rule(settings, checked, s) for s in sets}

    def _lionforests_method(self, **options: Any) -> Callable[[Row], LionForestsRule]:
        """Check the options once, and return the function that explains a row."""
        check_no_more("lionforests_rule", options.keys() - _OPTIONS)
        settings = Settings.of(self._context, **options)
        return lambda row: lionforests_rule(settings, row)
