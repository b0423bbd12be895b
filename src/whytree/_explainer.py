"""The explainer: every public call with its documentation. The work is done in `_methods`.

A call's keywords are the fields of its `Options`, which pick them from `locals()`.
"""

# The registry loads a method by name, so its result has no type until it is returned here.
# mypy: warn-return-any=False

import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

import pandas as pd
from numpy.typing import ArrayLike

from whytree._columns.dictionary import read_entries
from whytree._columns.meanings import using
from whytree._columns.unused import unused_in
from whytree._errors import MisuseError, UnsupportedModelError
from whytree._methods.calls import plan_of, run
from whytree._methods.checks.checklist import CheckResults
from whytree._methods.checks.measures import Influence, Stability
from whytree._methods.checks.options import (
    CheckOptions,
    InfluenceOptions,
    MonotoneOptions,
    NoSwingOptions,
    StabilityOptions,
    VerifyOptions,
)
from whytree._methods.checks.policy import Policy
from whytree._methods.checks.verdict import PairVerdict, Verdict
from whytree._methods.comparisons.options import CompareOptions
from whytree._methods.comparisons.result import Comparison
from whytree._methods.comparisons.sides import Entrant, table_for
from whytree._methods.contributions.explain import contributions
from whytree._methods.contributions.options import ContributionOptions, ScaleName
from whytree._methods.contributions.result import Contributions
from whytree._methods.counterfactuals.options import CounterfactualOptions
from whytree._methods.counterfactuals.result import Counterfactual
from whytree._methods.difference.options import DifferenceOptions
from whytree._methods.difference.result import Difference
from whytree._methods.effects.options import EffectsOptions
from whytree._methods.effects.result import Effects
from whytree._methods.lionforests.options import LabelRulesOptions, LionForestsOptions
from whytree._methods.lionforests.result import Guarantee, LionForestsRule
from whytree._methods.paths.options import N_DIMENSIONS, N_PATHS, TREE_SHARES, PathsOptions
from whytree._methods.paths.result import PathSummary
from whytree._methods.reasons.options import MAX_FACTORS, ReasonOptions
from whytree._methods.reasons.result import Reason
from whytree._methods.rules.options import Effort, RuleOptions
from whytree._methods.segments.options import SegmentOptions
from whytree._methods.segments.result import Segment, Segments
from whytree._methods.what_if.options import WhatIfOptions
from whytree._methods.what_if.result import WhatIf
from whytree._models.computed import with_formulas
from whytree._models.confirm import warn_of_cut_off
from whytree._models.context import (
    Context,
    class_names_of,
    concepts_of,
    output_names_of,
    with_dictionary,
    with_weights,
)
from whytree._models.importing.codes import with_codes
from whytree._models.importing.importer import import_model
from whytree._models.importing.offsets import in_words, with_offset
from whytree._models.rows import model_frame
from whytree._models.steps.vouched import vouched_steps
from whytree._options import By, Domain, Limits, Options, finite_number, share, whole_number
from whytree._proofs.plan import explain_table
from whytree._proofs.rule import Rule
from whytree._release import SameRelease
from whytree._report.options import TITLE, ReportOptions
from whytree._results.batch import Batch
from whytree._statements.conditions import Condition
from whytree._types import Label, Row, Table


class Explainer(SameRelease):
    """Explains the predictions of one fitted tree ensemble, in the user's raw columns.

    It copies the model's trees and checks the copy against the model. If the model is fitted
    again, make a new explainer. One explainer can be pickled, and used from several threads.

    The examples of its methods, and of the results, continue the one below.

    Parameters
    ----------
    model : estimator, Pipeline or booster
        A fitted model, a wrapper that holds one, or a list of them, which stands for their average.
    background : DataFrame or 2-D array
        Rows like those that the model is used on: pandas, Polars, Arrow or NumPy. They give the
        columns' types, steer rules towards common values, and are what coverage counts.
    columns : dict or path of a TOML file, optional
        What the columns mean: for each, any of `label`, `unit`, `decimals`, `codes`, `change`,
        `protected` and `formula`. An entry may also be for an output (an only one without a name
        is "prediction"), for "survival_time", or for a concept, with its `answers`. Sentences and
        pictures use these words. Data, SQL and conditions keep the real names and values.
    sample_weight : 1-D array or Series, optional
        How much each background row counts, such as its exposure. Sentences use a Series' name.
        It weighs the default reference of reasons and contributions, `effects` without a table,
        coverage, an estimated rule's draws and the pictures of columns. A row of weight 0 counts in
        none of these, but checks still try it. The rows of any other table count alike.
    offset : float, optional
        A number that every row gets as XGBoost's `base_margin` (in place of its base score),
        LightGBM's `init_score` or CatBoost's `baseline`. For counts, it is the log of an exposure.
        A model that was fitted with one needs it, if only as 0: no library records that.
    decision_threshold : float, optional
        For two classes, answer the second when its probability is at least this, in place of
        the model's `predict`.
    concepts : dict, two-column table or "correlation", optional
        Named groups of columns. Rules then show their conditions by concept.
    one_hot : dict, optional
        For a table that was encoded beforehand: each group's name and its dummy columns, of
        which at most one is set in a row. Everything then treats a group as one column. By
        default groups are recognised from the background, for all but proved rules; `{}` for none.
    columnwise : list of str, optional
        Names of pipeline steps of your own. You vouch that each works on one column at a time,
        and keeps or reverses the order of its numbers. whytree probes that, then speaks of the
        raw columns in front of the step, and prints the assumption with every proof.
    feature_names : list of str, optional
        Names for an array's columns. The default is x0, x1, ...
    class_names : list or dict, optional
        Names to print for the classes. `prediction` stays the model's own label.
    output_names : list of str, optional
        Names to print for the targets, which `output` also takes.
    random_state : int, default 0
        Seeds the methods that draw at random. Proved rules use no chance.

    Examples
    --------
    >>> import whytree
    >>> from sklearn.datasets import load_diabetes
    >>> from sklearn.ensemble import RandomForestClassifier
    >>> X, y = load_diabetes(return_X_y=True, as_frame=True, scaled=False)
    >>> X, y = X[["age", "bmi", "bp", "s5"]], y > 150
    >>> model = RandomForestClassifier(10, max_depth=2, random_state=0).fit(X, y)
    >>> explainer = whytree.Explainer(model, X, class_names=["mild", "severe"])
    >>> explainer
    <Explainer for a RandomForestClassifier: 10 trees, 4 columns, 442 background rows>
    """

    def __init__(
        self,
        model: Any,
        background: Table,
        *,
        columns: Mapping[str, Mapping[str, Any]] | str | os.PathLike[str] | None = None,
        sample_weight: ArrayLike | None = None,
        offset: float | None = None,
        decision_threshold: float | None = None,
        concepts: Any = None,
        one_hot: Mapping[str, Sequence[str]] | None = None,
        columnwise: Sequence[str] | None = None,
        feature_names: Sequence[str] | None = None,
        class_names: Sequence[str] | Mapping[Any, str] | None = None,
        output_names: Sequence[str] | None = None,
        random_state: int = 0,
    ) -> None:
        if decision_threshold is not None:
            decision_threshold = share("decision_threshold", decision_threshold)
        random_state = whole_number("random_state", random_state)
        entries = read_entries(columns)
        ensemble = import_model(
            model,
            background,
            feature_names=feature_names,
            one_hot=one_hot,
            threshold=decision_threshold,
            vouched=vouched_steps(model, columnwise),
        )
        if offset is not None:
            ensemble = with_offset(ensemble, finite_number("offset", offset))
        ensemble = with_codes(ensemble, entries)
        warn_of_cut_off(ensemble)
        context = Context(
            ensemble,
            class_names_of(ensemble, class_names),
            output_names_of(ensemble, output_names),
            concepts_of(ensemble, concepts),
            random_state,
            index=background.index if isinstance(background, pd.DataFrame) else None,
            unused=unused_in(background, ensemble.given_names),
        )
        context = with_dictionary(context, entries)
        if offset is not None:
            stated = replace(context.dictionary, offset=in_words(ensemble, offset))
            context = replace(context, dictionary=stated)
        if sample_weight is not None:
            context = with_weights(context, sample_weight)
        self._unchecked = with_formulas(context)

    @property
    def fingerprint(self) -> str:
        """A hash of the trees, the preprocessing, any threshold or offset, classes and columns."""
        return self._unchecked.ensemble.fingerprint

    def __repr__(self) -> str:
        ensemble = self._unchecked.ensemble
        return (
            f"<Explainer for a {ensemble.model_name}: {len(ensemble.trees.roots):,} "
            f"trees, {len(ensemble.columns):,} columns, {len(ensemble.points):,} background rows>"
        )

    def with_derived(self, X: Table) -> pd.DataFrame:
        """Return the model's raw columns, and after them those that its steps derive.

        A stored rule, or a rule's SQL, needs this table if it has conditions on derived columns.

        Parameters
        ----------
        X : DataFrame or 2-D array

        Returns
        -------
        pandas.DataFrame
        """
        return model_frame(self._context, X, "X")

    def reason(
        self,
        row: Row,
        *,
        max_factors: int = MAX_FACTORS,
        reference: "Table | None" = None,
        noun: str = "rows",
        prove: bool = True,
        by: By = "column",
        tolerance: float | None = None,
        output: int | str | None = None,
        label: Label | None = None,
        survival_time: float | None = None,
    ) -> Reason:
        """Name the few columns that count most for a row's answer, and say what holds of them.

        They have the largest interventional Shapley values against the reference. The reason also
        says whether typical values for some would change the answer, and whether they are enough.

        Parameters
        ----------
        row : Series, dict, one-row frame or 1-D array
        max_factors : int, default 4
            The most factors to name.
        reference : DataFrame or 2-D array, optional
            The rows to compare with. By default the background: for a class, its rows that get
            another answer. A column's typical value is their median or commonest category.
        noun : str, default "rows"
            What the sentences call the rows, in the plural: "applicants", "houses".
        prove : bool, default True
            Try to prove that the factors are enough. False keeps the proof's terms out of a letter.
        by : {"column", "concept"}, default "column"
            Whether a factor is a column or a concept.
        tolerance : float, optional
            How far a numeric output may move and still be the same answer. As for `rule`.
        output : int or str, optional
            The target to explain. A model with several needs it.
        label : optional
            Name the factors in favour of this class, whichever is predicted. A row that gets
            another answer then has factors, but no statement about them.
        survival_time : float, optional
            Explain a survival forest's probability of surviving this time instead of its risk.

        Returns
        -------
        Reason

        Examples
        --------
        >>> reason = explainer.reason(X.iloc[0], max_factors=2)
        >>> [factor.feature for factor in reason.factors], reason.decisive
        (['s5', 'bmi'], ('s5',))
        """
        return run(self._context, ReasonOptions.among(locals()), row)

    def reasons(
        self, X: Table, *, n_jobs: int | None = None, progress: bool = False, **options: Any
    ) -> Batch[Reason]:
        """Give the reason for every row of a table.

        Parameters
        ----------
        X : DataFrame or 2-D array
        n_jobs : int, optional
            Threads; -1 for all cores. The reasons do not depend on it.
        progress : bool, default False
            Show a progress bar.
        **options
            As for `reason`.

        Returns
        -------
        Batch of Reason
            Its `to_frame` has `factor_1`, `value_1`, `contribution_1`, `text_1` and so on.

        Examples
        --------
        >>> explainer.reasons(X[:2]).to_frame()[["prediction", "factor_1", "value_1"]]
           prediction factor_1  value_1
        0        True       s5   4.8598
        1       False       s5   3.8918
        """
        return self._explain_table(ReasonOptions.of(options), X, n_jobs, progress)

    def contributions(
        self,
        X: Table,
        *,
        reference: "Table | None" = None,
        by: By = "column",
        scale: ScaleName = "score",
        output: int | str | None = None,
        label: Label | None = None,
        survival_time: float | None = None,
        n_jobs: int | None = None,
        progress: bool = False,
    ) -> Contributions:
        """Give every column's contribution to every row's score: its interventional Shapley value.

        All rows have one base and one sign, so the values can be averaged, ranked and plotted.

        Parameters
        ----------
        X : DataFrame or 2-D array
        reference : DataFrame or 2-D array, optional
            The rows to compare with. By default, the whole background.
        by : {"column", "concept"}, default "column"
            What gets a value. A group of dummies is one column.
        scale : {"score", "output"}, default "score"
            What a row's values add up to, with the base: the model's additive score, such as the
            log-odds, or its probability or number. Where those differ, "output" is approximate.
        output : int or str, optional
            The target to explain. A model with several needs it.
        label : optional
            The class towards which the values count. By default the second; more than two need it.
        survival_time : float, optional
            Explain a survival forest's probability of surviving this time instead of its risk.
        n_jobs : int, optional
            Threads; -1 for all cores. The values do not depend on it.
        progress : bool, default False
            Show a progress bar.

        Returns
        -------
        Contributions

        Examples
        --------
        >>> explainer.contributions(X).values.head(2).round(2)
            age   bmi    bp    s5
        0  0.01  0.13  0.02  0.16
        1 -0.01 -0.08 -0.04 -0.18
        """
        options = ContributionOptions.among(locals())
        with using(self._context.dictionary):
            return contributions(self._context, options, X, n_jobs, progress)

    def rule(
        self,
        row: Row,
        *,
        effort: Effort = "balanced",
        precision: float | None = None,
        confidence: float | None = None,
        max_conditions: int | None = None,
        between: Limits | None = None,
        tolerance: float | Sequence[float] | None = None,
        output: int | str | None = None,
        label: Label | None = None,
        survival_time: float | None = None,
        by: By = "column",
        time_limit: float | None = None,
    ) -> Rule:
        """Find a short rule that is proved to fix the model's answer for a row.

        Parameters
        ----------
        row : Series, dict, one-row frame or 1-D array
        effort : {"fast", "balanced", "shortest"}, default "balanced"
            More effort gives shorter rules. Every effort gives a proved one.
        precision : float, optional
            Give up the proof for a shorter, wider rule that holds for at least this share of the
            inputs drawn from the background. Its status is "estimated". If no rule can be shown
            to reach the level, the proved rule comes back and says so.
        confidence : float, optional
            How sure an estimated rule's bound must be. The default is 0.95.
        max_conditions : int, optional
            The most conditions of an estimated rule. Without `precision`, the result is the most
            precise estimated rule of that size, with its bound and the base rate.
        between : (lower, upper), optional
            Claim instead that a probability or a numeric output stays in this range, limits
            included. None leaves a side open.
        tolerance : float or one per target, optional
            Claim that a numeric output stays this close to the row's. The default is a quarter
            of the standard deviation of the model's predictions on the background.
        output : int or str, optional
            The one target to explain. By default, all of them.
        label : optional
            The class whose probability `between` limits. By default the second of two classes,
            or the predicted one of more.
        survival_time : float, optional
            Explain a survival forest's probability of surviving this time instead of its risk.
        by : {"column", "concept"}, default "column"
            Whether the search keeps down the number of columns or of concepts.
        time_limit : float, optional
            Seconds after which the best rule so far is returned. Only this option can make a
            rule depend on the machine.

        Returns
        -------
        Rule

        Examples
        --------
        >>> explainer.rule(X.iloc[0])
          If bmi is at least 27.56
         and s5 is at least 4.54
        then the model predicts "severe".
        Proved for every input that meets these conditions. It covers 26% of the background rows.
        >>> explainer.rule(X.iloc[0], max_conditions=1).status
        'estimated'
        """
        return run(self._context, RuleOptions.among(locals()), row)

    def rules(
        self, X: Table, *, n_jobs: int | None = None, progress: bool = False, **options: Any
    ) -> Batch[Rule]:
        """Find the rule for every row of a table.

        Parameters
        ----------
        X : DataFrame or 2-D array
        n_jobs : int, optional
            Threads; -1 for all cores. The rules do not depend on it.
        progress : bool, default False
            Show a progress bar.
        **options
            As for `rule`.

        Returns
        -------
        Batch of Rule

        Examples
        --------
        >>> [len(rule) for rule in explainer.rules(X[:3], effort="fast")]
        [2, 1, 2]
        """
        return self._explain_table(RuleOptions.of(options), X, n_jobs, progress)

    def verify(
        self,
        rule: Rule | Segment | Mapping[str, Any] | Sequence[Condition],
        *,
        prediction: Any = None,
        between: Limits | None = None,
        tolerance: float | Sequence[float] | None = None,
        output: int | str | None = None,
        label: Label | None = None,
        survival_time: float | None = None,
        domain: Domain = "any",
        time_limit: float | None = None,
    ) -> Verdict:
        """Prove a rule afresh, or find a counterexample.

        Parameters
        ----------
        rule : Rule, Segment, dict or sequence of Condition
            A rule or a segment, perhaps made for another model, or conditions alone. A
            dict maps each column to a list of values, in which None stands for missing; to a
            tuple of inclusive bounds, such as ``(60, None)``; or, as in a policy, to a dict with
            the keys "min", "max", "above", "below", "in", "not" and "missing".
        prediction : optional
            For conditions alone, the answer that they should fix.
        between, tolerance, output, label, survival_time : optional
            For conditions alone, as for `rule`. A tolerance is measured from `prediction`.
        domain : {"any", "observed"}, default "any"
            "observed" keeps to the background's ranges and categories, to whole numbers where it
            has only those, and to missing values only where it has gaps.
        time_limit : float, optional
            Seconds after which the verdict is "unknown". It replaces the default budget of work.

        Returns
        -------
        Verdict

        Examples
        --------
        >>> explainer.verify({"bmi": (35, None)}, prediction="severe")
          If bmi is at least 35
        then the model predicts "severe".
        Refuted by 2 of the 19 real rows that it covers. For those, the probability of "severe" is
        usually 35.4%, and at worst 34.3%.
        The model gives "mild" for row 407.
        For that row, the probability of "severe" is 34.3%.
        What counts most against the claim is that s5 is 4.1109 and bp is 79.33.
        Proved instead: the same, if also s5 is at least 4.54. That keeps 16 of the 19 real rows.
        """
        return run(self._context, VerifyOptions.among(locals()), rule)

    def verify_monotone(
        self,
        column: str,
        direction: Literal["increasing", "decreasing"],
        *,
        where: Mapping[str, Any] | Sequence[Condition] | None = None,
        tolerance: float = 0,
        output: int | str | None = None,
        label: Label | None = None,
        survival_time: float | None = None,
        domain: Domain = "any",
        time_limit: float | None = None,
    ) -> PairVerdict:
        """Prove that the output only rises, or only falls, with a column, or refute it.

        Parameters
        ----------
        column : str
            It holds numbers, or ordered categories. Missing values have no order, and are left out.
        direction : {"increasing", "decreasing"}
            Of a numeric output, or of a class's probability. Staying level is allowed.
        where : dict or sequence of Condition, optional
            Conditions, as for `verify`, that both rows of a pair meet.
        tolerance : float, default 0
            How far the output may move the wrong way between any two values, in its own units:
            0.01 is one percentage point of a probability.
        output, survival_time : optional
            As for `rule`.
        label : optional
            The class whose probability is meant. By default the second of two.
        domain, time_limit : optional
            As for `verify`.

        Returns
        -------
        PairVerdict

        Examples
        --------
        >>> explainer.verify_monotone("bmi", "increasing").status
        'refuted'
        >>> explainer.verify_monotone("bmi", "increasing", tolerance=0.05).status
        'proved'
        """
        return run(self._context, MonotoneOptions.among(locals()), column, direction)

    def verify_no_swing(
        self,
        columns: str | Sequence[str],
        *,
        below: float | None = None,
        above: float | None = None,
        where: Mapping[str, Any] | Sequence[Condition] | None = None,
        output: int | str | None = None,
        label: Label | None = None,
        survival_time: float | None = None,
        domain: Domain = "any",
        time_limit: float | None = None,
    ) -> PairVerdict:
        """Prove that some columns alone never take a probability across a range, or refute it.

        Parameters
        ----------
        columns : str or sequence of str
            They change together, and all others are held.
        below, above : float
            A swing goes from strictly below the first to strictly above the second, or back. With
            the cut-off between them, it turns a clear decision into the opposite one.
        where, output, label, survival_time, domain, time_limit : optional
            As for `verify_monotone`. A softmax's probabilities cannot be limited.

        Returns
        -------
        PairVerdict

        Examples
        --------
        >>> explainer.verify_no_swing("age", below=0.4, above=0.6).status
        'proved'
        """
        return run(self._context, NoSwingOptions.among(locals()), columns)

    def influence(
        self,
        columns: str | Sequence[str],
        X: "Table | None" = None,
        *,
        tolerance: float | None = None,
        output: int | str | None = None,
        label: Label | None = None,
        survival_time: float | None = None,
        domain: Domain = "any",
        time_limit: float | None = None,
    ) -> Influence:
        """Find what some columns can do to the answer, with all other columns held.

        This is their direct use. Other columns can stand in for them.

        Parameters
        ----------
        columns : str or list of str
        X : DataFrame or 2-D array, optional
            The rows for `flips`. By default, the background.
        tolerance : float, optional
            A row flips if a numeric output can move by more than this; the default is as for
            `rule`. For a classifier, it asks the same of a probability, in place of the class.
        output, survival_time : optional
            As for `rule`.
        label : optional
            The class whose score the effect is measured on. By default the second of two, and of
            more the one with the largest effect.
        domain : {"any", "observed"}, default "any"
            As for `verify`. With "any", the columns may also go missing or take unseen categories.
        time_limit : float, optional
            Seconds after which the bounds so far are returned, and rows left over are undecided.

        Returns
        -------
        Influence

        Examples
        --------
        >>> influence = explainer.influence("age")
        >>> print(influence.flips.sum(), round(influence.bound, 3))
        12 0.031
        """
        return run(self._context, InfluenceOptions.among(locals()), columns, X)

    def stability(
        self,
        row: Row,
        *,
        columns: str | Sequence[str] | None = None,
        distance: Literal["share", "absolute"] = "share",
        between: Limits | None = None,
        tolerance: float | Sequence[float] | None = None,
        output: int | str | None = None,
        label: Label | None = None,
        survival_time: float | None = None,
        time_limit: float | None = None,
    ) -> Stability:
        """Prove how far a row's numbers can all move before its answer does.

        Parameters
        ----------
        row : Series, dict, one-row frame or 1-D array
        columns : str or list of str, optional
            The numeric columns that may move. By default, all of them.
        distance : {"share", "absolute"}, default "share"
            Whether each number moves by a share of itself, or all by one amount in their own units.
        between, tolerance, output, label, survival_time : optional
            What counts as the same answer, as for `rule`.
        time_limit : float, optional
            Seconds after which the radius proved so far is returned.

        Returns
        -------
        Stability

        Examples
        --------
        >>> round(explainer.stability(X.iloc[0]).radius, 3)
        0.066
        """
        return run(self._context, StabilityOptions.among(locals()), row)

    def difference(
        self,
        first: "Table | Row",
        second: "Table | Row",
        *,
        names: Sequence[str] | None = None,
        by: By = "column",
        output: int | str | None = None,
        label: Label | None = None,
        survival_time: float | None = None,
    ) -> Difference:
        """Find the columns that make the model answer two months, groups or rows differently.

        Parameters
        ----------
        first, second : DataFrame, 2-D array or row
            Each is a table or a single row. Columns that the model does not take are ignored.
        names : pair of str, optional
            What the sentences call them, such as ``("June", "May")``.
        by : {"column", "concept"}, default "column"
            What shares the gap.
        label : optional
            The class towards which the score rises. By default, the second of two.
        output, survival_time : optional
            As for `rule`.

        Returns
        -------
        Difference

        Examples
        --------
        >>> difference = explainer.difference(X[X.age < 40], X[X.age >= 40])
        >>> print(abs(difference.contributions.sum() - difference.gap) < 1e-9)
        True
        """
        return run(self._context, DifferenceOptions.among(locals()), first, second)

    def compare(
        self,
        newer: Any,
        X: Table,
        *,
        y: Any = None,
        other_is: Literal["newer", "older"] = "newer",
        other_threshold: float | None = None,
        tolerance: float | None = None,
        output: int | str | None = None,
        survival_time: float | None = None,
    ) -> Comparison:
        """Find the rows that another model answers differently, why, and whether that helped.

        Parameters
        ----------
        newer : Explainer, or any model with `predict`
            The other model, for the same task, from any library and on any columns. If it is no
            tree ensemble, only this model's contributions are given. It gets the columns of `X`
            that it asks for by name, or else all of them.
        X : DataFrame or 2-D array
            Rows with both models' columns. Up to 200 of them are the contributions' reference.
            The six commonest directions of change are explained, each by up to 500 rows.
        y : array-like, optional
            The true answers, missing where they are not known. Two classifiers are told apart by
            McNemar's exact test, and two regressors by the signs of their errors' differences,
            weighted by size.
        other_is : {"newer", "older"}, default "newer"
            "older" if the other model is the one that this one replaces.
        other_threshold : float, optional
            The other model's `decision_threshold`, unless it is an Explainer. By default its
            `predict` decides. Without `predict_proba`, its `predict` must give the probability.
        tolerance : float, optional
            A number has changed if it moves by more than this. The default is as for `rule`.
        output, survival_time : optional
            As for `rule`.

        Returns
        -------
        Comparison

        Examples
        --------
        >>> print(len(explainer.compare(model, X, other_threshold=0.4).changes))
        40
        """
        return compared(self._context, CompareOptions.among(locals()), X, newer)

    def check(self, policy: Policy, *, time_limit: float | None = None) -> CheckResults:
        """Prove or refute every check of a policy, or some stored rules.

        Parameters
        ----------
        policy : str, path, dict, Rule, or Batch or list of Rule
            A TOML file of checks or its contents as a dictionary; or rules, perhaps made for
            another model, or the path of stored ones in any format that whytree writes.
        time_limit : float, optional
            Seconds for each check that sets none of its own. It replaces the budget of work.

        Returns
        -------
        CheckResults

        Examples
        --------
        >>> explainer.check({"check": [{"monotone": {"age": "increasing"}}]}).passed
        True
        """
        return run(self._context, CheckOptions.among(locals()), policy)

    def effects(
        self,
        X: "Table | None" = None,
        *,
        by: By = "column",
        output: int | str | None = None,
        label: Label | None = None,
        survival_time: float | None = None,
    ) -> Effects:
        """Say how the model works: what each column does, and which columns act together.

        An effect is a partial dependence: the mean score of the rows with a column set to one
        value. It is counted exactly from the trees, and estimated where a step mixes columns.

        Parameters
        ----------
        X : DataFrame or 2-D array, optional
            The rows to average over. By default, the background.
        by : {"column", "concept"}, default "column"
            Whether an effect is that of a column or of a concept.
        label : optional
            The class whose score is explained. By default, the second of two.
        output, survival_time : optional
            As for `rule`.

        Returns
        -------
        Effects

        Examples
        --------
        >>> explainer.effects()["bmi"].to_frame().columns.tolist()
        ['rows', 'effect', 'mean']
        """
        return run(self._context, EffectsOptions.among(locals()), X)

    def segments(
        self,
        X: Table,
        *,
        prediction: Any = None,
        between: Limits | None = None,
        errors: bool = False,
        y: Any = None,
        tolerance: float | None = None,
        max_rules: int = 5,
        max_conditions: int = 4,
        output: int | str | None = None,
        label: Label | None = None,
        survival_time: float | None = None,
    ) -> Segments:
        """Describe the rows that get an answer, or where the model is wrong, with a few rules.

        Half of the rows are searched, and all figures are counted on the other half.

        Parameters
        ----------
        X : DataFrame or 2-D array
            Best are rows that the model was not trained on. For mistakes, only those will do.
        prediction : optional
            Describe the rows that get this class. By default, the second of two.
        between : (lower, upper), optional
            Describe instead the rows whose probability or numeric output lies in this range.
        errors : bool, default False
            Describe the rows where the model is wrong. With `prediction` or `between`, only
            those that also get that answer, such as the false alarms.
        y : array-like, optional
            The true answers, which `errors` needs. Otherwise they add each segment's actual rate.
        tolerance : float, optional
            With `errors`, how far off a number may be. By default the worst tenth are mistakes.
        max_rules : int, default 5
            The most segments.
        max_conditions : int, default 4
            The most conditions in a segment.
        output, label, survival_time : optional
            As for `rule`.

        Returns
        -------
        Segments
            Empty if no rule does better than chance.

        Examples
        --------
        >>> explainer.segments(X, prediction="severe", max_rules=1)[0].conditions
        (s5 is at least 4.66, bp is at least 75)
        """
        return run(self._context, SegmentOptions.among(locals()), X)

    def counterfactual(
        self,
        row: Row,
        *,
        prediction: Any = None,
        between: Limits | None = None,
        output: int | str | None = None,
        label: Label | None = None,
        survival_time: float | None = None,
        fixed: Sequence[str] | None = None,
        permitted: Mapping[str, Any] | None = None,
        increase_only: Sequence[str] | None = None,
        decrease_only: Sequence[str] | None = None,
        max_changes: int | None = None,
        weights: Mapping[str, float] | None = None,
        n_alternatives: int = 0,
        leeway: float = 0.25,
        domain: Domain = "observed",
        time_limit: float | None = None,
    ) -> Counterfactual:
        """Find the cheapest change to a row that gives another answer.

        Each changed column costs ``weight * (1 + distance)``. Between numbers, the distance is
        their difference in standard deviations of the background, rounded up to a hundredth.
        Any other distance is 1.

        Parameters
        ----------
        row : Series, dict, one-row frame or 1-D array
        prediction : optional
            The class to reach. By default, any other than the row's.
        between : (lower, upper), optional
            The range that a numeric output, or a probability, should reach.
        output, label, survival_time : optional
            As for `rule`.
        fixed : list of str, optional
            Columns that must not change.
        permitted : dict, optional
            For some columns, the values that the result may hold, written as for `verify`.
        increase_only, decrease_only : list of str, optional
            Numeric columns that may move only one way. These overrule a column's declared
            `change`, as `permitted` overrules "never". No option moves a protected column.
        max_changes : int, optional
            The most columns that may change.
        weights : dict, optional
            Positive weights by column. The others weigh 1.
        n_alternatives : int, default 0
            How many further answers to look for.
        leeway : float, default 0.25
            If the cheapest change stops working when it is taken further, prefer one that does
            not, and costs at most this share more. With 0, the result is the cheapest found.
        domain : {"observed", "any"}, default "observed"
            "observed" keeps new values to the background's ranges and categories, whole where
            it has only whole numbers, among its own where it has few, and never missing. "any"
            allows all that the model accepts and the column's type can hold.
        time_limit : float, optional
            Seconds to search for, in place of the default budget of work.

        Returns
        -------
        Counterfactual

        Examples
        --------
        >>> explainer.counterfactual(X.iloc[0], fixed=["age"]).changes
        (Change(feature='s5', old=4.8598, new=4.537, cost=1.62),)
        """
        return run(self._context, CounterfactualOptions.among(locals()), row)

    def counterfactuals(
        self, X: Table, *, n_jobs: int | None = None, progress: bool = False, **options: Any
    ) -> Batch[Counterfactual]:
        """Find the counterfactual for every row of a table.

        Parameters
        ----------
        X : DataFrame or 2-D array
        n_jobs : int, optional
            Threads; -1 for all cores. The results do not depend on it.
        progress : bool, default False
            Show a progress bar.
        **options
            As for `counterfactual`.

        Returns
        -------
        Batch of Counterfactual
        """
        return self._explain_table(CounterfactualOptions.of(options), X, n_jobs, progress)

    def what_if(
        self,
        row: Row,
        columns: Sequence[str] | None = None,
        *,
        prediction: Any = None,
        between: Limits | None = None,
        output: int | str | None = None,
        label: Label | None = None,
        survival_time: float | None = None,
        domain: Domain = "observed",
    ) -> WhatIf:
        """Find what the model would give if one column alone were different, for each column.

        The curves cover all values. The changes keep to the domain and to each column's declared
        `change`, and none moves a protected column.

        Parameters
        ----------
        row : Series, dict, one-row frame or 1-D array
        columns : list of str, optional
            The columns to vary, even if they are declared never to change. By default, all that
            may change. The command and `explain_dask` call this option `vary`.
        prediction, between, output, survival_time, domain : optional
            As for `counterfactual`. A numeric output without `between` gets only curves.
        label : optional
            The class whose probability the curves follow. By default, the second of two, or
            else the wanted class, or else the row's own.

        Returns
        -------
        WhatIf

        Examples
        --------
        >>> explainer.what_if(X.iloc[0])["bmi"].at([20, 30]).shape
        (2,)
        """
        return run(self._context, WhatIfOptions.among(locals() | {"vary": columns}), row)

    def lionforests_rule(
        self,
        row: Row,
        *,
        steps: Sequence[str] | None = None,
        guarantee: Guarantee = "sound",
        min_share: float = 0.0,
        n_medoids: int | None = None,
        importances: Mapping[str, float] | Sequence[float] | Literal["contributions"] | None = None,
        near_misses: bool = False,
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
            "bound" may come last, and drops the conditions that the prover's bound can do
            without. It ends a numeric output's default, except with "quorum" or `min_share`.
        guarantee : {"sound", "quorum"}, default "sound"
            "sound" keeps enough paths for a proof. "quorum" keeps as many as the published
            method does, and then checks the rule, which may turn out "refuted" or "unknown".
        min_share : float, default 0
            Keep the paths of at least this share of the trees.
        n_medoids : int, optional
            How many clusters the step "clustering" makes. By default as in the authors' code:
            7 for 100 trees, and 35 for 500.
        importances : "contributions", dict, Series or one number per input column, optional
            Order the conditions by the size of these, such as mean absolute SHAP values. A column
            left out counts as 0. "contributions" takes the mean size of the Shapley values that
            `reason` uses. By default, the forest's own importances.
        near_misses : bool, default False
            For each condition of a proved rule, seek an input near the row that misses only that
            condition and gets another answer.
        tolerance : float or one per target, optional
            The allowed error of a numeric output. The default is that of `rule`.
        output, survival_time : optional
            As for `rule`.
        time_limit : float, optional
            With "quorum", the seconds after which the check ends as "unknown".

        Returns
        -------
        LionForestsRule

        Examples
        --------
        >>> rule = explainer.lionforests_rule(X.iloc[0])
        >>> rule.status, rule.n_paths, len(rule)
        ('proved', 6, 3)
        """
        return run(self._context, LionForestsOptions.among(locals()), row)

    def lionforests_rules(
        self, X: Table, *, n_jobs: int | None = None, progress: bool = False, **options: Any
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
        return self._explain_table(LionForestsOptions.of(options), X, n_jobs, progress)

    def lionforests_label_rules(
        self,
        row: Row,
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
            As for `lionforests_rule`, except `output`.

        Returns
        -------
        dict
            From the names of some labels to their rule. It is empty if no label is predicted.
        """
        labels = LabelRulesOptions.among(locals())
        return run(self._context, labels, row, LionForestsOptions.of(options))

    def path_summary(
        self,
        row: Row,
        *,
        n_paths: int | Sequence[int] = N_PATHS,
        n_dimensions: int | Sequence[int | None] | None = N_DIMENSIONS,
        tree_share: float | Sequence[float] = TREE_SHARES,
        vectors: Literal["weighted", "simple"] = "weighted",
        vectors_of: Literal["path", "tree"] = "path",
        prune: bool = False,
        output: int | str | None = None,
        label: Label | None = None,
        survival_time: float | None = None,
    ) -> PathSummary:
        """Find a few different paths whose weighted mean is near a forest's prediction for a row.

        This is Bellatrex (Dedja et al., 2023). It tries every combination of the first three
        options and keeps the most faithful. A single value fixes an option.

        Parameters
        ----------
        row : Series, dict, one-row frame or 1-D array
        n_paths : int or several, default (1, 2, 3)
            How many clusters, each of which gives one path. There are fewer if too few paths
            differ.
        n_dimensions : int, None or several, default (2, 5, None)
            How many principal components to cluster on. None clusters the vectors as they are.
        tree_share : float or several, default (0.2, 0.5, 0.8)
            The share of trees to keep: those whose predictions are nearest the forest's.
        vectors : {"weighted", "simple"}, default "weighted"
            Whether a split counts by its share of the training rows, or as 1.
        vectors_of : {"path", "tree"}, default "path"
            Whether a vector counts the splits on the row's path, or in the whole tree.
        prune : bool, default False
            Leave out each path's smallest splits, up to a fifth of its estimate's whole movement.
            The paths, their weights and their predictions stay the same.
        output : int or str, optional
            The one target to explain. By default, all of them.
        label : optional
            The one class whose probability to explain. By default the second of two classes, or
            all of more.
        survival_time : float, optional
            Explain a survival forest's probability of surviving this time instead of its risk.

        Returns
        -------
        PathSummary

        Examples
        --------
        >>> summary = explainer.path_summary(X.iloc[0])
        >>> len(summary.paths), round(summary.prediction, 3), round(summary.model_prediction, 3)
        (2, 0.768, 0.766)
        """
        return run(self._context, PathsOptions.among(locals()), row)

    def path_summaries(
        self, X: Table, *, n_jobs: int | None = None, progress: bool = False, **options: Any
    ) -> Batch[PathSummary]:
        """Find the path summary for every row of a table.

        Parameters
        ----------
        X : DataFrame or 2-D array
        n_jobs : int, optional
            Threads; -1 for all cores. The summaries do not depend on it.
        progress : bool, default False
            Show a progress bar.
        **options
            As for `path_summary`.

        Returns
        -------
        Batch of PathSummary
        """
        return self._explain_table(PathsOptions.of(options), X, n_jobs, progress)

    def report(
        self,
        X: Table,
        path: str | os.PathLike[str],
        *,
        y: Any = None,
        id_column: str | None = None,
        groups: Any = None,
        title: str = TITLE,
        description: str = "",
        policy: Policy | CheckResults | None = None,
        precision: float = 0.95,
        effort: Effort | None = None,
        by: By | None = None,
        tolerance: float | Sequence[float] | None = None,
        output: int | str | None = None,
        survival_time: float | None = None,
        fixed: Sequence[str] | None = None,
        permitted: Mapping[str, Any] | None = None,
        increase_only: Sequence[str] | None = None,
        decrease_only: Sequence[str] | None = None,
        n_jobs: int | None = None,
        progress: bool = False,
    ) -> Path:
        """Write one HTML file that explains every row of a table, and works offline.

        The file holds the rows' values and histograms of the background. Share it as you would
        share the data.

        Parameters
        ----------
        X : DataFrame or 2-D array
            From 1 to 2,000 rows.
        path : str or path
            A name that ends in ".html". An earlier file is replaced once the new one is whole.
        y : array-like, optional
            The rows' true answers, as the model's `fit` takes them.
        id_column : str, optional
            The column of `X` that names the rows. By default, its index does.
        groups : str or array-like, optional
            A column of `X`, of the model or not, or a label for each row. The front page gives
            each group's rate, and its `difference` from the largest. The file gains the names and
            figures of up to 12 groups of at least 5 rows, and not each row's label.
        title, description : str, optional
            Plain text for the top of the report.
        policy : optional
            As for `check`, or what `check` returned. The front page shows the results.
        precision : float, default 0.95
            How often each row's short rule must hold, as for `rule`.
        effort, by, tolerance, output, survival_time : optional
            As for `rule`. For a number from trees of over 100,000 nodes, the effort is "fast" by
            default, and changes are sought quickly, so they are not proved to be the smallest.
        fixed, permitted, increase_only, decrease_only : optional
            As for `counterfactual`. A row's what-if keeps to them too.
        n_jobs : int, optional
            Threads; -1 for all cores. The report does not depend on it.
        progress : bool, default False
            Show a progress bar.

        Returns
        -------
        pathlib.Path

        Examples
        --------
        >>> explainer.report(X[:2], "report.html").name
        'report.html'
        """
        from whytree._report.report import write_report  # which loads Jinja

        options = ReportOptions.among(locals())
        with using(self._context.dictionary):
            return write_report(self._context, options, X, path, n_jobs, progress)

    @property
    def _context(self) -> Context:
        """What every method starts from, provided that the model is still the one that was read."""
        self._unchecked.ensemble.watch.check()
        return self._unchecked

    def _explain_table(
        self, options: Options, X: Table, n_jobs: int | None, progress: bool
    ) -> Batch[Any]:
        context = self._context
        return explain_table(context, plan_of(context, options), X, n_jobs, progress)


def context_of(explainer: Explainer) -> Context:
    """Return what the methods take, for the layers that run them in their own way."""
    return explainer._context


def compared(
    own: Context,
    options: CompareOptions,
    X: Table,
    other: Any,
    table: "Table | None" = None,
    offset: float | None = None,
) -> Comparison:
    """Compare a model with another, whose own `table` may spell the rows of `X` otherwise."""
    if isinstance(other, Explainer):
        if options.other_threshold is not None:
            raise MisuseError("An Explainer has its own cut-off. Leave other_threshold out.")
        return run(own, options, X, Entrant(other._context, X))
    if not hasattr(other, "predict"):
        raise MisuseError("compare takes an Explainer, or a model with predict.")
    table = table_for(other, X if table is None else table)
    with suppress(UnsupportedModelError):  # then its answers are all that is known
        other = Explainer(
            other, table, offset=offset, decision_threshold=options.other_threshold
        )._context
        if own.dictionary.offset and offset is None:
            raise MisuseError(
                "This model has an offset. Pass the other as an Explainer, with its own."
            )
    return run(own, options, X, Entrant(other, table))
