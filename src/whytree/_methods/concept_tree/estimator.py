"""The estimator that fits a concept tree to a model."""

import os
from collections.abc import Iterable, Mapping
from copy import deepcopy
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin, is_regressor
from sklearn.exceptions import NotFittedError
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils import RegressorTags

from whytree._columns.concepts import Concepts, Measure, divides, resolve_concepts, with_groups
from whytree._columns.dummies import one_hot_groups, recognise
from whytree._columns.meanings import UNDECLARED, in_use, using
from whytree._columns.tables import has_names, or_none, row_values, select
from whytree._errors import InputError, WhytreeError
from whytree._methods.concept_tree.fidelity import Fidelity
from whytree._methods.concept_tree.growth import fit_tree
from whytree._methods.concept_tree.nodes import Response
from whytree._methods.concept_tree.options import ConceptTreeOptions
from whytree._methods.concept_tree.oracle import Oracle, gives_numbers, response_of
from whytree._methods.concept_tree.path import ConceptPath, trace
from whytree._methods.concept_tree.splits import encode
from whytree._methods.concept_tree.training import Training, read_dictionary
from whytree._methods.concept_tree.tree import SurrogateTree
from whytree._release import SameRelease
from whytree._types import Label, Row, Table

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class _NotFittedError(WhytreeError, NotFittedError):
    """A tree that is used before `fit`."""


class ConceptTree(SameRelease, ClassifierMixin, BaseEstimator):
    """A small tree of m-of-n tests that imitates any model.

    The tree learns the model's answers on the training rows and on synthetic rows like them.
    With concepts, each test keeps to the columns of one concept. Without, this is TREPAN.
    The tree is an approximation: measure `fidelity` on held-out rows before you rely on it.

    Parameters
    ----------
    model : estimator or callable
        Fitted, with `predict`, or a function from a table like `X` to one answer for each row.
        It is never refitted, and `sklearn.clone` keeps it fitted.
    response : {"auto", "class", "number", "probability"}, default "auto"
        What to imitate. "auto" is the number of a regressor or of anything whose answers have
        fractions, such as a survival model's risk score, and otherwise the class.
    label : optional
        The class for ``response="probability"``. By default the second of two.
    decision_threshold : float, optional
        For two classes, imitate the second wherever its probability is at least this.
    survival_time : float, optional
        For a survival model, imitate the probability of surviving to this time.
    class_weight : "balanced" or dict, optional
        What an error on each of the model's classes costs. "balanced" makes all classes count
        alike, so that the tree describes a rare answer too.
    concepts : dict, table or "correlation", optional
        A dict from each concept to its columns; a table whose first two columns are a column's
        name and its concept; or "correlation" to group correlated columns. A column that is
        not listed is a concept of its own.
    columns : dict or path of a TOML file, optional
        What the columns mean, as for `Explainer`. Text and pictures use their labels, units and
        codes, and a column that holds only codes is tested as categories.
    prove : bool, default False
        For a tree ensemble, prove each leaf's class or show an exception; for a number, prove
        limits. A proof covers all inputs in the leaf, within each column's range in `X`.
    max_literals : int, default 3
        The most literals in a test: the bound on n in "m of n".
    max_required : int, optional
        The most literals that a test may require: the bound on m.
    max_splits : int, default 5
        The most tests in the tree. It has one more leaf than tests.
    min_sample : int, default 1000
        A node with fewer real rows is topped up to this many with synthetic rows.
    refine : bool, default True
        Fit each test again, given the tests below it, on the real rows and on three times
        `min_sample` draws that keep the columns' correlations. The papers do not.
    beam_width : int, default 2
        How many tests the search keeps. 1 is greedy.
    significance : float or None, default 0.05
        A literal joins a test only if it changes the test's class counts at this level.
        None admits every literal that raises the gain.
    once_per_path : bool, default True
        With concepts, whether a concept is barred below a node that uses it.
    correlation : {"pearson", "spearman"} or callable, default "pearson"
        The measure for `concepts="correlation"`. A callable takes two arrays and returns a
        number from -1 to 1.
    correlation_threshold : float, default 0.9
        The least absolute correlation between any two columns of a concept.
    purity_epsilon, purity_delta : float, default 0.05
        A node stays a leaf once it is shown, at level delta, that the model gives one class on
        all but epsilon of its region, after class weights. Numbers do not use them.
    validation_fraction : float, optional
        Hold out this share of the rows, and keep the size of tree that does best on them.
    one_hot : dict, optional
        From a name to the dummy columns that encode it. The group is one categorical feature,
        and `concepts` calls it by that name. By default such groups are recognised; `{}` for none.
    random_state : int, numpy.random.Generator or None, default 0
        Seeds the synthetic rows.

    Attributes
    ----------
    tree_ : SurrogateTree
        The fitted tree as an immutable value, with its `nodes` and `n_splits`.
    concepts_ : Concepts or None
        The concepts in use. Their `groups` are pairs of a name and its columns.
    classes_ : numpy.ndarray
        Empty for a number.
    feature_names_in_ : numpy.ndarray
        The columns. An array's are called x0, x1, ...
    n_features_in_ : int

    Examples
    --------
    >>> import whytree
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.svm import SVC
    >>> X, y = load_iris(return_X_y=True, as_frame=True)
    >>> tree = whytree.ConceptTree(SVC().fit(X, y), max_splits=3).fit(X)
    >>> tree.fidelity(X) > 0.9
    True
    """

    def __init__(
        self,
        model: Any,
        *,
        response: Literal["auto", "class", "number", "probability"] = "auto",
        label: Label = None,
        decision_threshold: float | None = None,
        survival_time: float | None = None,
        class_weight: Literal["balanced"] | Mapping[Any, float] | None = None,
        concepts: Any = None,
        columns: Mapping[str, Mapping[str, Any]] | str | os.PathLike[str] | None = None,
        prove: bool = False,
        max_literals: int = 3,
        max_required: int | None = None,
        max_splits: int = 5,
        min_sample: int = 1000,
        refine: bool = True,
        beam_width: int = 2,
        significance: float | None = 0.05,
        once_per_path: bool = True,
        correlation: Measure = "pearson",
        correlation_threshold: float = 0.9,
        purity_epsilon: float = 0.05,
        purity_delta: float = 0.05,
        validation_fraction: float | None = None,
        one_hot: Mapping[str, Iterable[str]] | None = None,
        random_state: int | np.random.Generator | np.random.RandomState | None = 0,
    ) -> None:
        self.model = model
        self.response = response
        self.label = label
        self.decision_threshold = decision_threshold
        self.survival_time = survival_time
        self.class_weight = class_weight
        self.concepts = concepts
        self.columns = columns
        self.prove = prove
        self.max_literals = max_literals
        self.max_required = max_required
        self.max_splits = max_splits
        self.min_sample = min_sample
        self.refine = refine
        self.beam_width = beam_width
        self.significance = significance
        self.once_per_path = once_per_path
        self.correlation = correlation
        self.correlation_threshold = correlation_threshold
        self.purity_epsilon = purity_epsilon
        self.purity_delta = purity_delta
        self.validation_fraction = validation_fraction
        self.one_hot = one_hot
        self.random_state = random_state

    def fit(self, X: Table, y: object = None) -> Self:
        """Learn the model's answers.

        Parameters
        ----------
        X : frame or 2-D array
            Rows as the model takes them, usually its training rows.
        y : ignored
            The tree learns the model's answers, never the true ones.

        Returns
        -------
        ConceptTree
            This estimator.
        """
        settings = ConceptTreeOptions.among(vars(self))
        rng = _generator(self.random_state)
        response = response_of(self.model, settings)
        oracle = Oracle(self.model, X, response)
        frame = select(X, oracle.columns, "X")
        declared = [] if self.one_hot is None else one_hot_groups(self.one_hot, oracle.columns)
        recognised = recognise(frame) if self.one_hot is None else ()
        training = Training(frame, declared)
        concepts = None
        if self.concepts is not None:
            concepts = resolve_concepts(
                self.concepts,
                frame,
                columns=[feature.name for feature in training.features],
                threshold=self.correlation_threshold,
                measure=self.correlation,
                recognised=recognised,
            )
            recognised = tuple(group for group in recognised if not divides(concepts, group))
            concepts = with_groups(concepts, recognised)
        groups = [*declared, *recognised]
        dictionary = in_use()  # a report's
        if self.columns is not None:
            dictionary = read_dictionary(self.columns, frame, groups, concepts)
        answers = oracle.ask(frame)
        if self.response == "auto" and response.time is None and gives_numbers(self.model, answers):
            oracle.response = Response("number")
        with using(dictionary):
            if recognised or dictionary is not UNDECLARED:  # both change the features
                training = Training(frame, groups)
            tree = fit_tree(oracle, training, answers, concepts, settings, rng)
            if settings.prove:
                from whytree._methods.concept_tree.proofs import with_proofs  # it loads Numba

                tree = with_proofs(tree, self.model, X, training, answers)
        return self._adopt(tree, oracle)

    def predict(self, X: Table) -> np.ndarray:
        """Return the tree's answers. The model is not asked.

        Parameters
        ----------
        X : frame or 2-D array
            A frame's columns are matched by name.

        Returns
        -------
        numpy.ndarray
            One of the model's labels, or a number, for each row.
        """
        tree = self._fitted()
        answers = tree.predict(encode(tree.features, select(X, tree.columns, "X")))
        return self.classes_[answers] if tree.classes else answers

    def score(self, X: Table, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """Return the tree's accuracy on true labels or, for a number, its R² on true values.

        Parameters
        ----------
        X : frame or 2-D array
        y : array-like
        sample_weight : array-like, optional

        Returns
        -------
        float
        """
        measure = accuracy_score if self._fitted().classes else r2_score
        return float(measure(y, self.predict(X), sample_weight=sample_weight))

    def fidelity(self, X: Table) -> float:
        """Return the share of rows on which the tree gives the model's answer.

        For a number, it is the share of the variance of the model's answers that the tree
        explains (R²). `fidelity_report` says what the figure is worth.

        Parameters
        ----------
        X : frame or 2-D array
            Rows that the tree was not fitted on give an honest figure.

        Returns
        -------
        float
        """
        return self.fidelity_report(X).overall

    def fidelity_report(self, X: Table) -> Fidelity:
        """Return the fidelity beside that of a constant answer, and for each class.

        Parameters
        ----------
        X : frame or 2-D array
            Rows that the tree was not fitted on give honest figures.

        Returns
        -------
        Fidelity
        """
        tree = self._fitted()
        frame = select(X, tree.columns, "X")
        if self.model is None:
            raise InputError("This tree was loaded without its model. Pass model= to from_dict.")
        if frame.empty:
            raise InputError("X has no rows. Fidelity needs at least one.")
        theirs = (self._oracle or Oracle(self.model, X, tree.response)).ask(frame)
        return Fidelity._of(self.predict(frame).tolist(), theirs, tree.classes)

    def explain(self, row: Row) -> ConceptPath:
        """Return a row's path: the concepts on it, and which literals held.

        Parameters
        ----------
        row : Series, dict, one-row frame or 1-D array

        Returns
        -------
        ConceptPath
            It has `concepts`, `steps`, `prediction`, `model_prediction` and `agrees`, and its
            text says so when the tree and the model differ on this row.
        """
        tree = self._fitted()
        if getattr(row, "ndim", 1) == 2 and len(row) != 1:
            raise InputError(f"explain takes one row, not {len(row)}. Call it for each row.")
        values = row_values(row, tree.columns)
        frame = pd.DataFrame([values], columns=list(tree.columns), dtype=object)
        encoded = encode(tree.features, frame)
        shown = {n: or_none(v) for n, v in zip(tree.columns, values, strict=True)}
        for feature in tree.features:
            if feature.one_hot and feature.categories:
                shown[feature.name] = feature.categories[int(encoded[0, feature.position])]
        answer = None
        if self.model is not None:
            oracle = self._oracle or Oracle(self.model, _example(tree, row, frame), tree.response)
            answer = oracle.ask(oracle.one_row(row_values(row, oracle.columns)))[0]
        with using(tree._dictionary):
            return trace(tree, encoded, shown, answer)

    def plot(self, ax: "Axes | None" = None, *, concepts: Any = None) -> "Axes":
        """Draw the tree, with its features coloured by concept.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            Where to draw. By default, a new figure of a fitting size.
        concepts : dict or table, optional
            Colour by these concepts instead of the tree's own, for example to see how a plain
            tree mixes an expert's.

        Returns
        -------
        matplotlib.axes.Axes
        """
        with using(self._fitted()._dictionary):
            return self.tree_._draw(ax, self._colouring(concepts))

    def to_dict(self) -> dict[str, Any]:
        """Return the fitted tree as a versioned dictionary that JSON can hold.

        It holds neither the model nor the options nor any row, but it lists the categories.

        Returns
        -------
        dict
        """
        return self._fitted().to_dict()

    @classmethod
    def from_dict(cls, data: Any, *, model: Any = None) -> Self:
        """Load what `to_dict` wrote.

        Parameters
        ----------
        data : dict
        model : estimator or callable, optional
            Needed for `fidelity`, and for `explain` to compare the tree's answer with it.

        Returns
        -------
        ConceptTree
            Fitted, with the stored response, concepts and one-hot groups, and the other options
            at their defaults.
        """
        tree = SurrogateTree.from_dict(data)
        concepts = {n: list(c) for n, c in tree.concepts.groups} if tree.concepts else None
        one_hot = {f.name: list(f.columns) for f in tree.features if f.one_hot} or None
        kind, label, threshold, time = tree.response
        loaded = cls(model, concepts=concepts, one_hot=one_hot, survival_time=time)
        response = kind if time is None else "auto"
        loaded.set_params(response=response, label=label, decision_threshold=threshold)
        return loaded._adopt(tree, None)

    def __str__(self) -> str:
        return str(self.tree_) if hasattr(self, "tree_") else repr(self)

    def _repr_mimebundle_(self, **options: Any) -> dict[str, str]:
        if not hasattr(self, "tree_"):
            return dict(super()._repr_mimebundle_(**options))
        return {"text/plain": str(self), "text/html": self.tree_._repr_html_()}

    def __sklearn_clone__(self) -> Self:
        options = self.get_params(deep=False)
        return type(self)(options.pop("model"), **deepcopy(options))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        regressor = isinstance(self.model, BaseEstimator) and is_regressor(self.model)
        numbers = self.response in ("number", "probability") or self.survival_time is not None
        if numbers or (self.response == "auto" and regressor):
            tags.estimator_type = "regressor"
            tags.classifier_tags = None
            tags.regressor_tags = RegressorTags()
        tags.target_tags.required = False
        tags.input_tags.allow_nan = tags.input_tags.categorical = tags.input_tags.string = True
        return tags

    def _adopt(self, tree: SurrogateTree, oracle: Oracle | None) -> Self:
        self.tree_ = tree
        self.concepts_ = tree.concepts
        self._oracle = oracle
        mixed = len({type(label) for label in tree.classes}) > 1
        text = any(isinstance(label, str) for label in tree.classes)
        self.classes_ = np.array(tree.classes, dtype=object if mixed or text else None)
        self.feature_names_in_ = np.array(tree.columns, dtype=object)
        self.n_features_in_ = len(tree.columns)
        return self

    def _fitted(self) -> SurrogateTree:
        if not hasattr(self, "tree_"):
            raise _NotFittedError("This ConceptTree is not fitted. Call fit(X) first.")
        return self.tree_

    def _colouring(self, concepts: Any) -> Concepts | None:
        if concepts is None:
            return None
        if isinstance(concepts, str):
            raise InputError(
                f"plot takes concepts as a dict or a table, not {concepts!r:.60}. "
                "To colour by correlation, pass the concepts_ of a tree fitted with it."
            )
        names = [feature.name for feature in self.tree_.features]
        return resolve_concepts(concepts, pd.DataFrame(columns=self.tree_.columns), columns=names)


def _example(tree: SurrogateTree, row: Row, frame: pd.DataFrame) -> Any:
    """Return a table from which a loaded tree can learn the form of its model's input."""
    if has_names(row) and not isinstance(row, pd.DataFrame):
        return row
    numbers = {f.name: float for f in tree.features if f.categories is None}
    typed = {f.name: pd.CategoricalDtype(f.levels) for f in tree.features if f.levels is not None}
    example = frame.infer_objects().head(0).astype(numbers | typed)
    return example.to_numpy() if isinstance(row, np.ndarray) else example


def _generator(seed: Any) -> np.random.Generator:
    try:
        if isinstance(seed, np.random.RandomState):
            return np.random.default_rng(seed.randint(2**31))
        return np.random.default_rng(seed)
    except (TypeError, ValueError) as error:
        raise InputError(
            f"random_state must be a whole number from 0, a generator or None, not {seed!r:.60}."
        ) from error
