"""Which reader takes which estimator, and the layers around it."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from importlib import import_module
from types import ModuleType
from typing import Any

from sklearn.feature_selection import RFE, RFECV

from whytree._errors import InputError, UnsupportedModelError, class_name, listing
from whytree._models import known
from whytree._models.readers import wrappers
from whytree._models.readers.boosters import Behind, NativeClassifier, NativeRegressor
from whytree._models.readers.reading import DROPPED, EstimatorInput, Reading, check_fitted
from whytree._models.steps.pipeline import predicting_steps
from whytree._models.steps.sources import Route


def _both(*families: str) -> tuple[str, ...]:
    return tuple(family + task for family in families for task in ("Classifier", "Regressor"))


# By package and class.
_READERS = {
    (package, name): reader
    for package, reader, names in [
        ("sklearn", "sklearn_forest", _both("DecisionTree", "ExtraTree")),
        ("sklearn", "sklearn_forest", _both("RandomForest", "ExtraTrees")),
        ("sklearn", "sklearn_boosting", _both("GradientBoosting", "HistGradientBoosting")),
        ("sklearn", "sklearn_meta", (*_both("AdaBoost", "Bagging"), "IsolationForest")),
        ("imblearn", "sklearn_forest", ("BalancedRandomForestClassifier",)),
        ("imblearn", "sklearn_meta", ("BalancedBaggingClassifier", "RUSBoostClassifier")),
        ("sksurv", "sklearn_boosting", ("GradientBoostingSurvivalAnalysis",)),
        ("sksurv", "survival_forest", ("RandomSurvivalForest", "ExtraSurvivalTrees")),
        ("sksurv", "survival_forest", ("SurvivalTree", "ExtraSurvivalTree")),
        ("xgboost", "xgboost_reader", (*_both("XGB", "XGBRF"), "XGBRanker", "Booster")),
        ("lightgbm", "lightgbm_reader", (*_both("LGBM"), "LGBMRanker", "Booster")),
        ("catboost", "catboost_reader", (*_both("CatBoost"), "CatBoostRanker", "CatBoost")),
    ]
    for name in names
}


class UnknownModelError(UnsupportedModelError):
    """An estimator for which there is no reader. It may hold one for which there is."""

    estimator: Any


@dataclass(frozen=True)
class Parts:
    """A model with one ensemble, taken apart."""

    live: Any  # the whole model, with scikit-learn's `predict` and `predict_proba`
    steps: tuple[Any, ...]  # the transformers in front of the trees
    wrappers: tuple[Any, ...]  # outermost first
    estimator: Any
    reader: ModuleType
    names: tuple[str, ...] | None  # the columns that it was fitted on, if it knows them
    width: int | None  # how many columns it takes

    def read(self, given: EstimatorInput | None = None) -> Reading:
        """Read the trees, with the outputs that the wrappers make of them."""
        try:
            reading = self.reader.read(self.estimator, given or EstimatorInput())
        except (AttributeError, LookupError) as error:
            raise UnsupportedModelError(
                f"whytree cannot read this {type(self.estimator).__name__}: it is damaged, or its "
                f"library's version is not supported ({type(error).__name__}: {error})."
            ) from error
        for wrapper in reversed(self.wrappers):
            reading = wrappers.around(wrapper, reading)
        return reading

    @property
    def route(self) -> Route:
        """The way from the model's input to the estimator's."""
        return tuple(step.transform for step in self.steps)

    @property
    def library_object(self) -> Any:
        """The estimator as its library knows it."""
        return _unwrapped(self.estimator)

    @property
    def by_position(self) -> bool:
        """Whether the model's `predict` ignores a frame's column names, as LightGBM's does."""
        return self.names is None or (not self.steps and "lightgbm" in self.reader.__name__)

    def names_among(self, columns: Iterable[str]) -> tuple[str, ...] | None:
        """Return `names` as a table spells them. LightGBM stores a space as an underscore."""
        if self.names is None:
            return None
        if not self.by_position:  # CatBoost may keep the place of a column, and drop its name
            others = (name for name in columns if name not in self.names)
            return tuple(next(others, name) if name == DROPPED else name for name in self.names)
        exact = {name: name for name in columns}
        spelled = {name.replace(" ", "_"): name for name in exact} | exact
        return tuple(spelled.get(name, name) for name in self.names)


def take_apart(model: Any) -> Parts:
    """Find the steps, the tree estimator and its reader, or refuse the model by name."""
    steps = list[Any]()
    around = list[Any]()
    estimator = model
    while True:
        known.check_options(estimator)
        own, last = steps_and_last(estimator)
        if last is not estimator:
            steps = [*steps, *own]
            estimator = last
        elif (inner := wrappers.inside(estimator)) is not None:
            around = [*around, estimator]
            estimator = inner
        else:
            break
    reader = _reader(_reader_name(_unwrapped(estimator)))
    if hasattr(reader, "as_estimator"):
        given = _unwrapped(estimator)
        estimator = reader.as_estimator(estimator)
        if estimator is not given:
            model = _ending_in(estimator, steps, around)
        names, width = reader.inputs(estimator)
    else:
        names, width = _inputs(check_fitted(estimator))
    if steps:
        names, width = _inputs(steps[0])
    names = None if names is None else tuple(map(str, names))
    return Parts(model, tuple(steps), tuple(around), estimator, reader, names, width)


def steps_and_last(model: Any) -> tuple[tuple[Any, ...], Any]:
    """Return a pipeline's transformers and its last estimator. Anything else is its own last."""
    if isinstance(model, Behind):
        return model.steps, model.final
    if known.kind_of(model) in (RFE, RFECV):  # it selects the columns for its own estimator
        return (model,), check_fitted(model).estimator_
    *steps, last = predicting_steps(model) or [model]
    return tuple(step for step in steps if step not in (None, "passthrough")), last


def native_state(part: Any) -> Callable[[Any], object] | None:
    """Return the reader's function for what a part keeps in compiled code, if it has one."""
    name = _listed(part)
    return getattr(_reader(name), "state", None) if name else None


def has_reader(model: Any) -> bool:
    """Say whether a model is of a class that is read as one ensemble, or of any subclass."""
    return any(_key(kind) in _READERS for kind in type(model).__mro__)


def _listed(estimator: Any) -> str | None:
    return _READERS.get(_key(known.kind_of(estimator)))


def _key(kind: type) -> tuple[str, str]:
    return kind.__module__.partition(".")[0], kind.__name__


def _reader(name: str) -> ModuleType:
    """Import a reader only when it is needed, since it imports its library."""
    return import_module(f"whytree._models.readers.{name}")


def _inputs(step: Any) -> tuple[Any, int | None]:
    return getattr(step, "feature_names_in_", None), getattr(step, "n_features_in_", None)


def _ending_in(estimator: Any, steps: list[Any], around: list[Any]) -> Any:
    """Return the live model for a native booster, which cannot predict in a Pipeline itself."""
    if around:
        raise InputError("A native booster cannot be wrapped. Use its scikit-learn class.")
    return Behind(tuple(steps), estimator) if steps else estimator


def _unwrapped(estimator: Any) -> Any:
    native = isinstance(estimator, NativeClassifier | NativeRegressor)
    return estimator.booster if native else estimator


def _reader_name(estimator: Any) -> str:
    start = f"whytree cannot prove rules for a {class_name(estimator)}"
    predicts = hasattr(type(estimator), "predict") or callable(estimator)
    advice = " For an approximate picture: ConceptTree(model).fit(X)." if predicts else ""
    name = _listed(estimator)
    # A subclass's own `fit` may have grown trees of another class.
    grown = getattr(estimator, "estimators_", ()) if name else ()
    for part in (estimator, *{type(tree): tree for tree in grown}.values()):
        if methods := known.overridden(part):
            raise UnsupportedModelError(
                f"{start}: the {type(part).__name__} has its own {listing(methods)}, so it may "
                f"answer otherwise than its trees.{advice}"
            )
    if name is None:
        error = UnknownModelError(
            f"{start}. It reads the tree models of scikit-learn, scikit-survival, "
            f"imbalanced-learn, XGBoost, LightGBM and CatBoost.{advice}"
        )
        error.estimator = estimator
        raise error
    return name
