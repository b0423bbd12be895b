"""The model as a black box, which is given tables in the form that it was trained on."""

import math
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, is_regressor
from sklearn.exceptions import NotFittedError

from whytree._columns.tables import Form, as_frame, has_names, is_missing, library_of, plain, select
from whytree._errors import InputError, UnsupportedModelError, listing
from whytree._methods.concept_tree.nodes import Response
from whytree._methods.concept_tree.options import ConceptTreeOptions

MOST_CLASSES = 1000


class Oracle:
    """A model or a function, and the form of its input. It keeps none of the rows."""

    def __init__(self, model: Any, table: Any, response: Response | None = None) -> None:
        if isinstance(model, type) or not (hasattr(model, "predict") or callable(model)):
            raise UnsupportedModelError(
                "The model must be a fitted estimator or a function from a table to answers, "
                f"not {model!r:.60}."
            )
        self.model = model
        self.response = response or Response("class")
        fitted = _fitted_names(model, table)
        frame = as_frame(table, "X") if fitted is None else select(table, fitted, "X")
        self.columns: tuple[str, ...] = tuple(frame.columns)
        self._dtypes = frame.dtypes.to_dict()
        self._form = Form("pandas", self.columns)
        self._schema = None  # the types of another library's frame
        if fitted is None and (not has_names(table) or _fitted_on_array(model, table)):
            self._form = Form("array")
        elif isinstance(table, pd.DataFrame):
            original = {str(label): label for label in table.columns}
            # XGBoost's name for a label of several levels is not in the table, and serves as it is.
            self._form = Form("pandas", tuple(original.get(name, name) for name in self.columns))
        elif has_names(table):
            self._form = Form("foreign", self.columns, library=library_of(table))
            self._schema = dict(nw.from_native(table, eager_only=True).schema)

    def ask(self, frame: pd.DataFrame) -> list[Any]:
        """Return the model's answer for each row of a frame of `columns`, in one call."""
        try:
            answers = self._answers(self._native(frame))
        except NotFittedError as error:
            raise InputError("The model is not fitted. Fit it first.") from error
        if answers.shape not in ((len(frame),), (len(frame), 1)):
            raise UnsupportedModelError(
                f"The model must give one answer for each row, but for {len(frame)} rows it gave "
                f"shape {answers.shape}. Wrap it in a function that picks one."
            )
        found = [*map(plain, answers.ravel().tolist())]
        if self.response.kind != "class" and (odd := [x for x in found if not _is_number(x)]):
            raise UnsupportedModelError(f"The model must give finite numbers, not {odd[0]!r:.60}.")
        return found

    def one_row(self, values: Sequence[Any]) -> pd.DataFrame:
        """Return a row as a frame, in the training types wherever they can hold its values."""
        pairs = zip(self._dtypes.items(), values, strict=True)
        return pd.DataFrame({name: _typed(value, dtype) for (name, dtype), value in pairs})

    def _answers(self, table: Any) -> np.ndarray:
        kind, label, threshold, time = self.response
        if time is not None:
            return _survival(self.model, table, time)
        if kind != "probability" and threshold is None:
            return np.asarray(getattr(self.model, "predict", self.model)(table))
        classes = classes_of(self.model)
        chances = np.asarray(self.model.predict_proba(table))
        if threshold is not None:
            return np.array(classes, object)[(chances[:, 1] >= threshold).astype(int)]
        if label not in classes:
            raise InputError(f"The model has no class {label!r}. It has {listing(classes)}.")
        return chances[:, classes.index(label)]

    def _native(self, frame: pd.DataFrame) -> Any:
        table = self._form.write(frame)
        if self._schema is None:
            return table
        casts = (nw.col(name).cast(self._schema[name]) for name in self.columns)
        return nw.from_native(table).select(casts).to_native()


class Labeller:
    """Numbers the labels of an oracle. A function's labels are only known as they appear."""

    def __init__(self, model: Any) -> None:
        self.classes = classes_of(model)

    def codes(self, labels: list[Any]) -> np.ndarray:
        """Return for each label its place in `classes`."""
        fresh = set(labels).difference(self.classes)
        _check_labels(fresh)
        self.classes += in_order(fresh)
        place = {label: code for code, label in enumerate(self.classes)}
        return np.array([place[label] for label in labels], dtype=np.intp)


def _survival(model: Any, table: Any, time: float) -> np.ndarray:
    """Return each row's probability of surviving a time."""
    try:
        curves = model.predict_survival_function(table)
    except NotImplementedError as error:  # a forest that was fitted with low_memory
        raise InputError(f"survival_time needs a model that keeps its curves: {error}") from error
    last = curves[0].x[-1]
    if not 0 <= time <= last:
        raise InputError(
            f"survival_time must lie between 0 and {last:g}, the last time that the model knows, "
            f"not {time:g}."
        )
    return np.array([curve(time) for curve in curves])


def response_of(model: Any, options: ConceptTreeOptions) -> Response:
    """Check the options that say which of a model's answers to imitate."""
    kind = options.response
    label = options.label
    threshold = options.decision_threshold
    time = options.survival_time
    if time is not None:
        if kind == "class" or label is not None or threshold is not None:
            raise InputError("survival_time asks for a number, and goes with no option on classes.")
        if not hasattr(model, "predict_survival_function"):
            raise InputError("survival_time needs a fitted model with predict_survival_function.")
        return Response("survival", time=time)
    if label is not None and kind != "probability":
        raise InputError("label picks the class for response='probability'.")
    if threshold is not None and kind in ("number", "probability"):
        raise InputError(f"decision_threshold is for classes, and not for response={kind!r}.")
    if threshold is None and kind != "probability":
        regressor = kind == "auto" and isinstance(model, BaseEstimator) and is_regressor(model)
        return Response("number" if regressor or kind == "number" else "class")
    classes = classes_of(model)
    if not (classes and hasattr(model, "predict_proba")):
        option = "response='probability'" if threshold is None else "decision_threshold"
        raise InputError(f"{option} needs a fitted classifier with predict_proba.")
    if threshold is not None:
        if len(classes) != 2:
            raise InputError(f"decision_threshold needs two classes, not {listing(classes)}.")
        return Response("class", threshold=threshold)
    if label is None and len(classes) != 2:
        raise InputError(f"Pick one of the classes {listing(classes)} with label.")
    return Response("probability", classes[1] if label is None else plain(label))


def gives_numbers(model: Any, answers: list[Any]) -> bool:
    """Say whether a model that names no classes gives scores, as a survival model does."""
    return not classes_of(model) and all(map(_is_number, answers)) and any(x % 1 for x in answers)


def in_order(labels: Iterable[Any]) -> list[Any]:
    """Sort labels, even if they mix text and numbers."""
    return sorted(labels, key=lambda label: (isinstance(label, str), label))


def classes_of(model: Any) -> list[Any]:
    """List the classes that a model names, if it has one target."""
    known = _learned(model, "classes_")
    flat = known is not None and all(np.ndim(label) == 0 for label in known)
    return np.asarray(known).tolist() if flat else []


def _learned(model: Any, name: str) -> Any:
    """Return a fitted attribute, or None. A proxy such as `CVBooster` has a method of any name."""
    found = getattr(model, name, None)
    return None if callable(found) else found


def _is_number(answer: Any) -> bool:
    return isinstance(answer, int | float) and math.isfinite(answer)


def _check_labels(labels: set[Any]) -> None:
    odd = [x for x in labels if is_missing(x) or (isinstance(x, float) and not x.is_integer())]
    if odd or len(labels) > MOST_CLASSES:
        got = repr(odd[0]) if odd else f"{len(labels):,} different answers"
        raise UnsupportedModelError(
            f"The model must give class labels, but it gave {got}. "
            "If these are numbers, pass response='number'."
        )


def _fitted_names(model: Any, table: Any) -> list[str] | None:
    """Return the columns that the model was fitted on, as the table spells them."""
    names = _learned(model, "feature_names_in_")
    # LightGBM makes such names up when it is fitted on an array.
    if names is None or all(name == f"Column_{i}" for i, name in enumerate(names)):
        return None
    given = list(as_frame(table, "X").columns) if has_names(table) else []
    # It also writes "_" for each space.
    spelled = {name.replace(" ", "_"): name for name in given} | {name: name for name in given}
    return [spelled.get(str(name), str(name)) for name in names]


def _fitted_on_array(model: Any, table: Any) -> bool:
    """Say whether scikit-learn would warn about this table's names."""
    named = not isinstance(table, pd.DataFrame) or all(isinstance(c, str) for c in table.columns)
    return named and isinstance(model, BaseEstimator) and hasattr(model, "n_features_in_")


def _typed(value: Any, dtype: Any) -> pd.Series:
    """Return one value in a column's type or, if that would change it, in its own."""
    loose = pd.Series([np.nan if is_missing(value) and dtype.kind in "iuf" else value])
    unseen = isinstance(dtype, pd.CategoricalDtype) and value not in dtype.categories
    if unseen and not is_missing(value):
        return loose
    with suppress(TypeError, ValueError, OverflowError):
        typed = pd.Series([value], dtype=dtype)
        kept = typed.iloc[0]
        if dtype.kind == "f" or (is_missing(kept) if is_missing(value) else kept == value):
            return typed
    return loose
