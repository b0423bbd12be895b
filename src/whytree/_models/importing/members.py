"""Find the members inside scikit-learn's meta-estimators, and the formula that joins them."""

import copy
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from scipy.special import expit
from sklearn import ensemble, linear_model
from sklearn.base import is_regressor
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor
from sklearn.multiclass import OneVsRestClassifier
from sklearn.multioutput import MultiOutputClassifier, MultiOutputRegressor
from sklearn.pipeline import Pipeline

from whytree._errors import UnsupportedModelError, class_name
from whytree._models.ensemble import Ensemble
from whytree._models.formulas import (
    ERROR,
    Curves,
    Formula,
    Linear,
    Logits,
    Median,
    Responses,
    Shares,
    Winner,
    mean,
    tempered_log,
    weighted,
)
from whytree._models.known import check_options, kind_of
from whytree._models.links import Link
from whytree._models.live import on_one_thread
from whytree._models.outputs import Argmax, ClassOutput, Cut, Mixed, MixedScore, Score, ValueOutput
from whytree._models.readers import wrappers
from whytree._models.readers.boosters import Behind, NativeClassifier, NativeRegressor
from whytree._models.readers.reading import check_fitted
from whytree._models.readers.registry import steps_and_last
from whytree._models.readers.wrappers import WayBack
from whytree._types import Table

VOTING = (ensemble.VotingClassifier, ensemble.VotingRegressor)
STACKING = (ensemble.StackingClassifier, ensemble.StackingRegressor)
SIDE_BY_SIDE = (MultiOutputClassifier, MultiOutputRegressor)
_SEVERAL = (*VOTING, *STACKING, *SIDE_BY_SIDE, OneVsRestClassifier)
_LINEAR = (
    *(linear_model.LogisticRegression, linear_model.LogisticRegressionCV),
    *(linear_model.RidgeClassifier, linear_model.RidgeClassifierCV, linear_model.LinearRegression),
    *(linear_model.Ridge, linear_model.RidgeCV, linear_model.Lasso, linear_model.LassoCV),
    *(linear_model.ElasticNet, linear_model.ElasticNetCV),
)


@dataclass(frozen=True, eq=False)
class Part:
    """An estimator inside the user's model, and the steps in front of it.

    Parts are equal if they are made of the very same objects.
    """

    steps: tuple[Any, ...]
    estimator: Any

    @classmethod
    def of(cls, model: Any) -> "Part":
        """Return the part that decides for a whole model."""
        return cls((), None).holding(model)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Part) and self._identity == other._identity

    def __hash__(self) -> int:
        return hash(self._identity)

    @property
    def _identity(self) -> tuple[int, ...]:
        # A calibrated model counts by its folds, since `fold` makes a new object in each call.
        folds = getattr(self.estimator, "calibrated_classifiers_", [self.estimator])
        return tuple(map(id, (*self.steps, *folds)))

    def holding(self, estimator: Any) -> "Part":
        """Return what decides for an estimator inside this one, past pipelines and searches."""
        steps = self.steps
        while True:
            check_options(estimator)
            own, last = steps_and_last(estimator)
            if last is not estimator:
                steps = steps + own
                estimator = last
            elif wrappers.only_passes_on(estimator):
                estimator = wrappers.inside(estimator)
            else:
                return Part(steps, estimator)

    @property
    def inner(self) -> "Part":
        """The model inside a wrapper that moves its cut-off or transforms its target."""
        return self.holding(wrappers.inside(self.estimator))

    @property
    def combined(self) -> bool:
        """Whether its answer is anything but a link of one ensemble's sums."""
        kind = kind_of(self.estimator)
        if kind is CalibratedClassifierCV:
            first, *others = check_fitted(self.estimator).calibrated_classifiers_
            return (
                bool(others)
                or not wrappers.is_link(first)
                or self.holding(first.estimator).combined
            )
        if wrappers.moves_cut_off(self.estimator) or kind is TransformedTargetRegressor:
            inner = self.inner
            return inner.combined or kind_of(inner.estimator) is ensemble.AdaBoostRegressor
        return kind in _SEVERAL

    @property
    def model(self) -> Any:
        """A model of its own that takes the user's rows."""
        if self.steps and isinstance(self.estimator, NativeClassifier | NativeRegressor):
            return Behind(self.steps, self.estimator)
        parts = [(str(i), part) for i, part in enumerate((*self.steps, self.estimator))]
        return Pipeline(parts) if self.steps else self.estimator

    @property
    def side_by_side(self) -> bool:
        """Whether it has one model for each target."""
        if kind_of(self.estimator) is TransformedTargetRegressor:
            return self.inner.side_by_side
        return kind_of(self.estimator) in SIDE_BY_SIDE

    def walk(self) -> Iterator["Part"]:
        """Yield it and all the parts in it, down to single ensembles."""
        yield self
        for part in self._inside() if self.combined else ():
            yield from part.walk()

    @property
    def single_members(self) -> list["Part"]:
        """All the single ensembles in it, however deep, each once."""
        return list(dict.fromkeys(part for part in self.walk() if not part.combined))

    @property
    def varies_by_batch(self) -> bool:
        """Whether NumPy adds its members in one order for a row alone, and another for a table."""
        kinds = (*STACKING, ensemble.VotingRegressor)
        return any(kind_of(part.estimator) in kinds for part in self.walk())

    def fold(self, pair: Any) -> "Part | None":
        """Return a calibrated model with just this fold, if that makes it a single ensemble."""
        if not wrappers.is_link(pair) or self.holding(pair.estimator).combined:
            return None
        alone = copy.copy(self.estimator)
        alone.calibrated_classifiers_ = [pair]
        return Part(self.steps, alone)

    def _inside(self) -> list["Part"]:
        if kind_of(self.estimator) is CalibratedClassifierCV:
            pairs = self.estimator.calibrated_classifiers_
            return [self.fold(pair) or self.holding(pair.estimator) for pair in pairs]
        several = kind_of(self.estimator) in _SEVERAL
        return self.members() if several else [self.inner]

    def members(self) -> list["Part"]:
        """The fitted members of a model that has several."""
        fitted = check_fitted(self.estimator).estimators_
        return [self.holding(member) for member in fitted if not isinstance(member, str)]


def members_of(whole: Part) -> list[Part]:
    """Return the single ensembles in a model, or refuse the way in which it combines them."""
    if whole.side_by_side:
        _check_targets(next(p for p in whole.walk() if kind_of(p.estimator) in SIDE_BY_SIDE))
    elif whole.combined and np.ndim(getattr(whole.estimator, "classes_", [0])[0]):
        raise UnsupportedModelError(
            f"whytree reads a {class_name(whole.estimator)} for one target only."
        )
    for part in whole.walk():
        if kind_of(part.estimator) in STACKING:
            _check_top(part.estimator)
        if kind_of(part.estimator) is OneVsRestClassifier and part.estimator.multilabel_:
            raise UnsupportedModelError("whytree reads a OneVsRestClassifier for one target only.")
    return whole.single_members


def _check_targets(part: Part) -> None:
    if any(member.combined for member in part.members()):
        raise UnsupportedModelError(
            f"Each target of this {class_name(part.estimator)} has several ensembles. Explain one "
            "target at a time."
        )


def _check_top(stacking: Any) -> None:
    top = check_fitted(stacking).final_estimator_
    if type(top) not in _LINEAR or stacking.passthrough:
        raise UnsupportedModelError(
            "whytree reads stacking only with a linear model on top of the members alone, and "
            f"this has {class_name(top)} with passthrough={stacking.passthrough}."
        )


class Slots:
    """Writes the parts' answers as formulas, and gives a slot to each response that they take."""

    def __init__(self, members: Mapping[Part, Ensemble]) -> None:
        self.ensembles = list(members.values())
        self.responses: list[tuple[int, Score]] = []  # by slot, with their member
        self._places = {part: place for place, part in enumerate(members)}
        # For `check`: the formula that is claimed for some method of a part.
        self._claims: dict[tuple[Part, str], Formula] = {}

    @property
    def links(self) -> tuple[Link, ...]:
        """By slot, the link from its sum to the response."""
        return tuple(score.link for _, score in self.responses)

    def weights(self) -> list[np.ndarray]:
        """Return, for each member, the matrix from its own sums to the slots."""
        found = [np.zeros((len(e.trees.start) + 1, len(self.responses))) for e in self.ensembles]
        for slot, (member, score) in enumerate(self.responses):
            found[member][score.plus, slot] += 1
            found[member][score.minus, slot] -= 1
        return [matrix[:-1] for matrix in found]  # the last row stood for slot -1

    def check(self, allowance: np.ndarray, data: Table, sums: np.ndarray) -> None:
        """Hold the parts to the formulas that were made for them, given the slots' sums."""
        for (part, method), formula in self._claims.items():
            with on_one_thread():
                theirs = np.reshape(getattr(part.model, method)(data), (len(sums), -1))
            if method == "predict_proba" and theirs.shape[1] == 2:
                theirs = theirs[:, 1:]
            low, high = formula(Mixed(formula, self.links).around(sums, sums, allowance))
            if low.shape != theirs.shape or not ((low <= theirs) & (theirs <= high)).all():
                raise _refusal(part, method)

    def value(self, part: Part) -> Formula:
        """Return a regressor's prediction."""
        if kind_of(part.estimator) in VOTING:
            return mean([*map(self.value, part.members())], _votes(part))
        if kind_of(part.estimator) in STACKING:
            return self._stacked(part)
        if kind_of(part.estimator) is TransformedTargetRegressor and part.combined:
            return WayBack.of(part.estimator, single=True).formula(self.value(part.inner))
        member, output = self._member(part)
        if not isinstance(output, ValueOutput) or output.kind != "value":
            raise _refusal(part, "predict")
        formula = getattr(output.score, "formula", None)
        if isinstance(formula, Median):  # of AdaBoost's trees, each of which has a slot
            trees = self._slots(member, [*map(Score, range(formula.part.width))])
            return replace(formula, part=trees)
        if isinstance(output.score, MixedScore):  # the square of a sum that may be negative
            root = self._slots(member, [Score(0, -1, *output.score.links)])
            return WayBack.of(part.estimator, single=True).formula(root)
        return self._slots(member, [output.score])

    def probabilities(self, part: Part) -> Formula:
        """Return a classifier's probabilities: of the second class, or of each of more than two."""
        estimator = part.estimator
        if not part.combined:
            return self._own_probabilities(part)
        if kind_of(estimator) is CalibratedClassifierCV:
            folds = [self._fold(part, pair) for pair in estimator.calibrated_classifiers_]
            return mean(folds, np.ones(len(folds)))
        if wrappers.moves_cut_off(estimator):
            return self.probabilities(part.inner)
        if kind_of(estimator) in VOTING and estimator.voting == "soft":
            shares = [self._response(member, "predict_proba") for member in part.members()]
            return mean(shares, _votes(part))
        if kind_of(estimator) in STACKING:
            raw = self._stacked(part)  # of the linear models, only the logistic have probabilities
            return Curves(raw, ((_Logistic(),),), ERROR) if raw.width == 1 else Shares(raw, True)
        if kind_of(estimator) is OneVsRestClassifier:
            each = self._each(part, "predict_proba")
            return each if each.width == 1 else Shares(each, False)
        raise _refusal(part, "predict_proba")

    def raw_scores(self, part: Part) -> Formula:
        """Return a classifier's `decision_function`."""
        if kind_of(part.estimator) in STACKING:
            return self._stacked(part)
        member, _ = self._member(part)
        trees = self.ensembles[member].trees
        raw = self._slots(member, [*map(Score, range(len(trees.start)))])
        if trees.divisor != 1:  # LightGBM's forest does not average its raw scores
            raw = weighted(raw, trees.divisor * np.eye(raw.width))
        return self._claimed(part, "decision_function", raw)

    def standings(self, part: Part) -> Formula:
        """Return a number for each class, of which the greatest is the classifier's answer."""
        estimator = part.estimator
        if not part.combined:
            return self._own_standings(part)
        if wrappers.moves_cut_off(estimator):
            index, method, level = wrappers.cut_off(estimator, tuple(estimator.classes_))
            mirrored = 1 - level if method == "predict_proba" else -level
            return _both_sides(self._response(part.inner, method), level if index else mirrored)
        if kind_of(estimator) in VOTING and estimator.voting == "hard":
            return self._tally(part)
        if kind_of(estimator) in STACKING:
            found = self._stacked(part)
            level = 0.0
        elif kind_of(estimator) is OneVsRestClassifier:
            first = estimator.estimators_[0]
            method = "decision_function" if hasattr(first, "decision_function") else "predict_proba"
            found = self._each(part, "predict" if is_regressor(first) else method)
            level = 0.0 if method == "decision_function" else 0.5
        else:
            found = self.probabilities(part)
            level = 0.5
        return _both_sides(found, level) if found.width == 1 else found

    def _each(self, part: Part, method: str) -> Formula:
        """Return one number from each member, side by side."""
        responses = [self._response(member, method) for member in part.members()]
        return Linear.of(responses, np.eye(len(responses)))

    def _tally(self, part: Part) -> Formula:
        weights = _votes(part)
        n_classes = len(part.estimator.classes_)
        votes: list[Formula] = []
        counts = []
        for member, weight in zip(part.members(), weights, strict=True):
            votes.append(Winner(self.standings(member)))
            # A member answers with a class's place. One that was fitted beforehand may lack some.
            places = [*member.estimator.classes_]
            if not set(places) <= set(range(n_classes)):
                raise _refusal(member, "classes")
            counts.append(weight * np.eye(n_classes)[:, np.array(places, int)])
        # A tie goes to the first class. With whole weights, a fraction of a vote says so.
        head_start = -np.arange(n_classes) / n_classes if (weights % 1 == 0).all() else 0.0
        return Linear.of(votes, np.hstack(counts), head_start)

    def _stacked(self, part: Part) -> Formula:
        top = part.estimator.final_estimator_
        methods = [name for name in part.estimator.stack_method_ if name != "drop"]
        inputs = [self._response(*pair) for pair in zip(part.members(), methods, strict=True)]
        if sum(formula.width for formula in inputs) != np.shape(top.coef_)[-1]:
            raise _refusal(part, "members")
        return Linear.of(inputs, top.coef_, top.intercept_)

    def _response(self, part: Part, method: str) -> Formula:
        if method in ("predict_proba", "decision_function"):
            found = self.probabilities(part) if method == "predict_proba" else self.raw_scores(part)
            return self._claimed(part, method, found) if part.combined else found
        classes = getattr(part.estimator, "classes_", ())
        if not len(classes):  # CatBoost's regressor has an empty list
            return self._claimed(part, method, self.value(part))
        return weighted(Winner(self.standings(part)), np.array(classes, float))

    def _fold(self, part: Part, pair: Any) -> Formula:
        if alone := part.fold(pair):
            return self.probabilities(alone)
        inner = part.holding(pair.estimator)
        method = wrappers.calibrated_method(pair.estimator)
        scores = self._response(inner, method)
        is_share = method == "predict_proba"
        if scores.width != (1 if len(pair.classes) == 2 else len(pair.classes)):
            raise UnsupportedModelError("A fold of this calibrated model lacks one of the classes.")
        if pair.method == "temperature" and scores.width > 1:
            logits: Formula = Logits(scores)
            if is_share:
                logits = Curves(scores, ((_Log.of(pair),),) * scores.width, ERROR)
            return Shares(weighted(logits, pair.calibrators[0].beta_ * np.eye(scores.width)), True)
        # Whether the library clips a probability as float32 depends on all that lies below.
        forms = [
            tuple(wrappers.curve_of(pair, fitted, is_share, single) for single in (False, True))
            for fitted in pair.calibrators
        ]
        single = not inner.combined and self.ensembles[self._places[inner]].trees.single
        error = max(ERROR, *(form[0].error for form in forms))
        curves = Curves(scores, tuple(forms), error, likeliest=-1 if single else 0)
        return curves if scores.width == 1 else Shares(curves, False)

    def _own_probabilities(self, part: Part) -> Formula:
        member, output = self._member(part)
        if isinstance(output, ClassOutput) and output.probabilities:
            own = output.probabilities
            return self._slots(member, [*own[1:]] if len(own) == 2 else [*own])
        if isinstance(output, ClassOutput) and isinstance(output.decision, Argmax):
            slots = output.decision.slots
            if len(slots) == 2:  # a softmax of two is the logistic function of their difference
                lead = self._slots(member, [Score(*slots[::-1])])
                return self._claimed(part, "predict_proba", Curves(lead, ((_Logistic(),),), ERROR))
            raw = self._slots(member, [*map(Score, slots)])
            if output.decision.temperature != 1:
                raw = weighted(raw, np.eye(raw.width) / output.decision.temperature)
            return self._claimed(part, "predict_proba", Shares(raw, True))
        raise _refusal(part, "predict_proba")

    def _own_standings(self, part: Part) -> Formula:
        member, output = self._member(part)
        decision = getattr(output, "decision", None)
        if isinstance(decision, Cut):
            score = self._slots(member, [decision.score])
            return _both_sides(score, decision.level, decision.index)
        if not isinstance(decision, Argmax):
            raise _refusal(part, "predict")
        if len(decision.slots) == 2:
            return _both_sides(self._slots(member, [Score(*decision.slots[::-1])]), 0.0)
        return self._slots(member, [*map(Score, decision.slots)])

    def _claimed(self, part: Part, method: str, formula: Formula) -> Formula:
        """Note a formula for `check`, since no member's reader has checked it."""
        self._claims[part, method] = formula
        return formula

    def _member(self, part: Part) -> tuple[int, Any]:
        if part.combined:
            raise _refusal(part, "answer")
        member = self._places[part]
        output, *others = self.ensembles[member].outputs
        if others:
            raise _refusal(part, "outputs")
        return member, output

    def _slots(self, member: int, scores: list[Any]) -> Formula:
        wanted = [(member, score) for score in scores]
        self.responses += [response for response in wanted if response not in self.responses]
        return Responses(tuple(map(self.responses.index, wanted)))


@dataclass(frozen=True)
class _Logistic:
    def __call__(self, raw: np.ndarray) -> np.ndarray:
        return expit(raw)


@dataclass(frozen=True)
class _Log:
    """The logarithm that temperature scaling takes of a probability."""

    least: float | None = field(repr=False)  # newer releases keep it this far from 0 and 1

    @classmethod
    def of(cls, pair: Any) -> "_Log":
        fitted_as = np.asarray(pair.calibrators[0].beta_).dtype  # that of the probabilities
        return cls(float(np.finfo(fitted_as).eps) if wrappers.by_odds() else None)

    def __call__(self, share: np.ndarray) -> np.ndarray:
        if self.least is None:
            return tempered_log(share)
        return np.log(np.clip(share, self.least, 1 - self.least))


def _votes(part: Part) -> np.ndarray:
    weights = part.estimator._weights_not_none
    return np.ones(len(part.members())) if weights is None else np.array(weights, np.float64)


def _both_sides(score: Formula, level: float, above: int = 1) -> Formula:
    """Return standings in which the class `above` wins where a score is above a level."""
    picked = np.eye(2)[above]
    return weighted(score, picked[:, None], level * (1 - picked))


def _refusal(part: Part, what: str) -> UnsupportedModelError:
    return UnsupportedModelError(
        f"whytree cannot follow the {what} of this {class_name(part.estimator)} into the model "
        "around it."
    )
