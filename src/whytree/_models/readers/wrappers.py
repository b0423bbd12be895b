"""scikit-learn's wrappers. They leave the trees alone, and at most move a limit or add a link."""

import warnings
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from scipy import special
from sklearn import model_selection, preprocessing
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor
from sklearn.frozen import FrozenEstimator

from whytree._columns.floats import after
from whytree._errors import UnsupportedModelError, class_name
from whytree._models import links
from whytree._models.formulas import ERROR, Curves, Formula, Linear, Responses, tempered_log
from whytree._models.known import check_options, kind_of, release_of
from whytree._models.links import Identity, Link
from whytree._models.outputs import (
    ClassOutput,
    Cut,
    MixedScore,
    Output,
    Score,
    ValueOutput,
    both_classes,
    one_sum,
)
from whytree._models.readers.reading import Reading, check_fitted
from whytree._types import Label

_RISING = (None, np.exp, np.expm1, np.exp2, np.sinh, np.cbrt, special.exp10, special.expit)
_RISING_FROM_ZERO = (np.square, np.sqrt)
_SCALERS = ("StandardScaler", "MinMaxScaler", "MaxAbsScaler", "RobustScaler")
_CURVES = ("PowerTransformer", "QuantileTransformer")  # steep, so only in float64
_PROBES = np.linspace(-3, 3, 13)
_SEARCHES = ("GridSearchCV", "RandomizedSearchCV", "HalvingGridSearchCV", "HalvingRandomSearchCV")


def linked(
    wrapper: Any, outputs: tuple[Output, ...], single: bool, extremes: np.ndarray
) -> tuple[Output, ...]:
    """Return outputs as a `TransformedTargetRegressor` gives them.

    `single` says that they are float32. `extremes` has a row of the least sums and one of the most.
    """
    found = []
    for place, output in enumerate(outputs):
        if not isinstance(output, ValueOutput):
            raise UnsupportedModelError("A transformed target needs a regressor inside it.")
        score = one_sum(output.score)
        back = WayBack.of(wrapper, single, place, len(outputs))
        least, most = score.of(extremes)
        if back.function is np.square and least < 0:  # so it falls before it rises
            if len(outputs) > 1:
                raise _refusal(back.transformer, "the trees' sums may be negative")
            mixed = MixedScore(back.formula(Responses((0,))), (score.link,))
            return (replace(output, score=mixed),)
        back.check_between(least, most)
        link: Link = _Transformed(score.link, back)
        if back.function is np.exp and score.link == Identity():
            link = links.Exp(links.SINGLE if single else links.DOUBLE)
        found.append(replace(output, score=score._replace(link=link)))
    return tuple(found)


def reach_of(values: np.ndarray, is_leaf: np.ndarray, roots: np.ndarray) -> np.ndarray:
    """Return a column of the least and the most that any of these trees can add to a sum."""
    leaves = np.where(is_leaf[:, None], values, 0)
    least = np.minimum.reduceat(leaves.min(axis=1, initial=0), np.sort(roots))
    most = np.maximum.reduceat(leaves.max(axis=1, initial=0), np.sort(roots))
    return np.array([[least.sum()], [most.sum()]])


@dataclass(frozen=True)
class WayBack:
    """A transformer's inverse for one target, known never to fall by more than its error."""

    transformer: Any = field(repr=False)
    place: int
    width: int
    error: float  # as a share of the result and of the result for 0
    shape: tuple[str, ...] = ()  # some of its values, for the fingerprint

    @classmethod
    def of(cls, wrapper: Any, single: bool, place: int = 0, width: int = 1) -> "WayBack":
        """Refuse a transformer that is not known to keep numbers in order."""
        transformer = wrapper.transformer_
        check_options(transformer)
        names = _SCALERS if single else _SCALERS + _CURVES
        known = [getattr(preprocessing, name) for name in names]
        if type(transformer) is preprocessing.FunctionTransformer:
            functions = (*_RISING, *_RISING_FROM_ZERO)
            rises = not transformer.inv_kw_args and transformer.inverse_func in functions
        else:
            rises = type(transformer) in known
        if not rises:
            raise _refusal(transformer, "it is not known to keep this model's numbers in order")
        back = cls(transformer, place, width, 2 * links.SINGLE if single else 1e-9)
        return replace(back, shape=tuple(f"{value:.9g}" for value in back(_PROBES)))

    @property
    def function(self) -> Any:
        """The inverse function, if that is all that the transformer is."""
        return getattr(self.transformer, "inverse_func", None)

    def __call__(self, values: np.ndarray) -> np.ndarray:
        """Apply the inverse. Past the ends of its range it is infinite. A square is 0 below 0."""
        if not len(values):  # which scikit-learn refuses
            return values
        least = 0.0 if self.function is np.square else -1e300
        table = np.tile(np.clip(values, least, 1e300).reshape(-1, 1), self.width)
        with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
            found = np.asarray(self.transformer.inverse_transform(table))[:, self.place]
        return np.where(np.isnan(found), np.copysign(np.inf, values), found)

    def formula(self, inner: Formula) -> Formula:
        """Return the inverse of a number that may be of any size."""
        if self.function is np.square:  # the sum of a half that rises and a half that falls
            both = Linear.of([inner], np.array([[1], [-1]]))
            return Linear.of([Curves(both, ((self,), (self,)), 0.0, ERROR)], np.ones(2))
        self.check_between(-np.inf, np.inf)
        offset = abs(float(self(np.zeros(1))[0]))
        return Curves(inner, ((self,),), self.error * offset, self.error)

    def check_between(self, least: float, most: float) -> None:
        """Refuse a transformer that has no inverse for some sum that the trees might give."""
        curved = type(self.transformer) is preprocessing.PowerTransformer
        has_ends = curved or self.function is np.sqrt
        if has_ends and not np.isfinite(self(np.array([least, most]))).all():
            raise _refusal(self.transformer, "it has no inverse for the trees' most extreme sums")


@dataclass(frozen=True)
class _Transformed:
    inner: Link
    back: WayBack

    def __call__(self, raw: np.ndarray) -> np.ndarray:
        return self.back(self.inner(raw))

    def reach(self, level: float) -> tuple[float, float]:
        error = self.back.error * (abs(level) + abs(self.back(np.zeros(1))[0]) + 1e-30)
        fails_below, holds_from = links.reach_within(self.back, level, error)
        return self.inner.reach(fails_below)[0], self.inner.reach(holds_from)[1]


def _refusal(transformer: Any, cause: str) -> UnsupportedModelError:
    return UnsupportedModelError(
        f"whytree cannot follow the target back through this {class_name(transformer)}: {cause}. "
        "The model inside answers in transformed units."
    )


def inside(wrapper: Any) -> Any:
    """Return the model that a wrapper predicts with, or None if this is no wrapper."""
    kind = kind_of(wrapper)
    if kind is FrozenEstimator:
        return wrapper.estimator
    if kind is model_selection.FixedThresholdClassifier:
        return getattr(wrapper, "estimator_", wrapper.estimator)
    if kind is model_selection.TunedThresholdClassifierCV:
        return check_fitted(wrapper).estimator_
    if kind is TransformedTargetRegressor:
        return check_fitted(wrapper).regressor_
    if kind is CalibratedClassifierCV:
        return _calibrated(wrapper).estimator
    if kind.__name__ in _SEARCHES and kind.__module__.startswith("sklearn."):
        if not hasattr(check_fitted(wrapper), "best_estimator_"):
            raise UnsupportedModelError("The search kept no model. Fit it with refit=True.")
        return wrapper.best_estimator_
    return None


def only_passes_on(wrapper: Any) -> bool:
    """Say whether this is a wrapper that answers just as the model inside it does."""
    if kind_of(wrapper) in (CalibratedClassifierCV, TransformedTargetRegressor):
        return False
    return not moves_cut_off(wrapper) and inside(wrapper) is not None


def moves_cut_off(wrapper: Any) -> bool:
    """Say whether this is a wrapper with a threshold of its own."""
    kinds = model_selection.FixedThresholdClassifier, model_selection.TunedThresholdClassifierCV
    return kind_of(wrapper) in kinds


def around(wrapper: Any, reading: Reading) -> Reading:
    """Give a reading the wrapper's probabilities and its limit between the classes."""
    if kind_of(wrapper) is TransformedTargetRegressor:
        reach = reach_of(reading.values, reading.left < 0, reading.roots) / reading.divisor
        extremes = reading.start / reading.divisor + reach
        outputs = linked(wrapper, reading.outputs, reading.single, extremes)
        return replace(reading, outputs=outputs)
    calibrated = kind_of(wrapper) is CalibratedClassifierCV
    if not calibrated and not moves_cut_off(wrapper):
        return reading
    output = reading.outputs[0]
    if len(reading.outputs) > 1 or not isinstance(output, ClassOutput) or len(output.classes) != 2:
        raise UnsupportedModelError(
            f"whytree reads a {type(wrapper).__name__} only for two classes: with more, it mixes "
            "the classes' scores."
        )
    change = _calibrate if calibrated else _cut
    return replace(reading, outputs=(change(wrapper, reading, output),))


def _response(reading: Reading, method: str, index: int) -> Score:
    """Return the score that a wrapper takes for a class."""
    output = reading.outputs[0]
    assert isinstance(output, ClassOutput)
    if method == "predict_proba" and output.probabilities:
        return one_sum(output.probabilities[index])
    if method == "decision_function" and len(reading.start) == 1:
        # LightGBM's forest averages its trees for a probability, but not for a raw score.
        link: Link = Identity() if reading.divisor == 1 else links.Times(reading.divisor)
        return Score(0, -1, link) if index else Score(-1, 0, link)
    raise UnsupportedModelError(f"whytree cannot follow this model's {method} into a wrapper.")


def cut_off(wrapper: Any, classes: tuple[Label, ...]) -> tuple[int, str, float]:
    """Return the class that a wrapper answers, on which method's result, and from what level."""
    tuned = kind_of(wrapper) is model_selection.TunedThresholdClassifierCV
    label = wrapper._curve_scorer._get_pos_label() if tuned else wrapper.pos_label
    method = wrapper.response_method
    if method == "auto":
        has_shares = hasattr(inside(wrapper), "predict_proba")
        method = "predict_proba" if has_shares else "decision_function"
    level = wrapper.best_threshold_ if tuned else wrapper.threshold
    if isinstance(level, str):
        level = 0.5 if method == "predict_proba" else 0.0
    return 1 if label is None else classes.index(label), method, float(level)


def _cut(wrapper: Any, reading: Reading, output: ClassOutput) -> ClassOutput:
    index, method, level = cut_off(wrapper, output.classes)
    return replace(output, decision=Cut(_response(reading, method, index), level, index))


def _calibrated(wrapper: Any) -> Any:
    pairs = check_fitted(wrapper).calibrated_classifiers_
    if len(pairs) > 1 or not is_link(pairs[0]):
        raise UnsupportedModelError("This calibration is no link of one ensemble's sums.")
    return pairs[0]


def _calibrate(wrapper: Any, reading: Reading, output: ClassOutput) -> ClassOutput:
    pair = _calibrated(wrapper)
    method = calibrated_method(pair.estimator)
    score = _response(reading, method, 1)
    curve = curve_of(pair, pair.calibrators[0], method == "predict_proba", reading.single)
    second = score._replace(link=_Calibrated(score.link, curve))
    return ClassOutput(output.classes, Cut(second, after(0.5)), both_classes(second))


def is_link(pair: Any) -> bool:
    """Say whether one fold's calibration is a rising function of one score, as a link must be."""
    return len(pair.classes) == 2 and getattr(pair.calibrators[0], "a_", 0) <= 0


def by_odds() -> bool:
    """From 1.10 on, scikit-learn calibrates the log-odds of the probability, and no raw score."""
    return release_of("sklearn") >= (1, 10)


def calibrated_method(model: Any) -> str:
    """Name the method of a model whose result scikit-learn calibrates."""
    if by_odds() and hasattr(model, "predict_proba"):
        return "predict_proba"
    return "decision_function" if hasattr(model, "decision_function") else "predict_proba"


def curve_of(pair: Any, fitted: Any, is_share: bool, single: bool) -> "_Sigmoid | _Isotonic":
    """Return one class's calibration of a probability, or else of a raw score."""
    curve: _Sigmoid | _Isotonic | None = None
    if pair.method == "isotonic":
        curve = _Isotonic.of(fitted)
    elif pair.method == "sigmoid":
        curve = _Sigmoid(-float(fitted.a_), -float(fitted.b_), False)
    elif pair.method == "temperature":
        curve = _Sigmoid(float(fitted.beta_) * (1 if is_share else 2), 0.0, is_share)
    if by_odds() and is_share and isinstance(curve, _Sigmoid):
        least = float(np.finfo(np.float32 if single else np.float64).eps)
        curve = _ClippedSigmoid(curve.slope, curve.shift, True, least)
    if curve is None:
        raise UnsupportedModelError(
            f"This {pair.method} calibration does not rise with the model's score. "
            "Calibrate on more rows."
        )
    return curve


@dataclass(frozen=True)
class _Sigmoid:
    slope: float
    shift: float
    of_log_odds: bool

    @property
    def error(self) -> float:
        """Enough for a model that hands on float32."""
        steepness = abs(self.slope) * (30 if self.of_log_odds else 1)
        return links.SINGLE * (2 + abs(self.shift) + steepness)

    def __call__(self, score: np.ndarray) -> np.ndarray:
        if self.of_log_odds:
            score = tempered_log(score) - tempered_log(1 - score)
        return special.expit(self.slope * score + self.shift)


@dataclass(frozen=True)
class _ClippedSigmoid(_Sigmoid):
    least: float  # a probability is kept this far from 0 and 1

    def __call__(self, score: np.ndarray) -> np.ndarray:
        log_odds = special.logit(np.clip(score, self.least, 1 - self.least))
        return special.expit(self.slope * log_odds + self.shift)


@dataclass(frozen=True)
class _Isotonic:
    knots: tuple[float, ...]
    heights: tuple[float, ...]
    error: float

    @classmethod
    def of(cls, fitted: Any) -> "_Isotonic | None":
        knots = fitted.X_thresholds_
        heights = fitted.y_thresholds_
        if (np.diff(heights) < 0).any():
            return None
        curve = cls(tuple(knots.tolist()), tuple(heights.tolist()), links.SINGLE)
        # A flat stretch at exactly one half is common, and any allowance would leave all of it in
        # doubt. None is needed if the library's floats are ours and do not fall at a knot.
        near = np.sort([np.nextafter(knots, -np.inf), knots, np.nextafter(knots, np.inf)], None)
        probes = np.union1d(near, np.linspace(knots[0], knots[-1], 1000))
        found = fitted.predict(probes)
        exact = knots.dtype == np.float64 and np.array_equal(found, curve(probes))
        return replace(curve, error=0.0) if exact and (np.diff(found) >= 0).all() else curve

    def __call__(self, score: np.ndarray) -> np.ndarray:
        return np.interp(score, self.knots, self.heights)


@dataclass(frozen=True)
class _Calibrated:
    inner: Link
    curve: _Sigmoid | _Isotonic

    def __call__(self, raw: np.ndarray) -> np.ndarray:
        return self.curve(self.inner(raw))

    def reach(self, level: float) -> tuple[float, float]:
        fails_below, holds_from = links.reach_within(self.curve, level, self.curve.error)
        return links.beyond_shares(level) or (
            self.inner.reach(fails_below)[0],
            self.inner.reach(holds_from)[1],
        )
