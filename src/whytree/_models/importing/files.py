"""Load a model from a file without trusting the file."""

import contextlib
import json
import re
import subprocess
import sys
from collections.abc import Iterator
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from whytree import _limits
from whytree._errors import InputError, UnsupportedModelError, WhytreeError, first_line, listing
from whytree._options import check_choice

_KINDS = {
    **dict.fromkeys((".json", ".ubj", ".xgb"), "xgboost"),
    **dict.fromkeys((".txt", ".lgb"), "lightgbm"),
    **dict.fromkeys((".cbm", ".cb"), "catboost"),
    ".skops": "skops",
    **dict.fromkeys((".pkl", ".pickle", ".joblib"), "joblib"),
}
# What skops may build, besides the scikit-learn estimators and arrays that it trusts itself.
TRUSTED = (
    "collections.OrderedDict",
    "functools.partial",
    "numpy.dtype",
    "sklearn.calibration._CalibratedClassifier",
    "sklearn.calibration._SigmoidCalibration",
    "sklearn.calibration._TemperatureScaling",
    "sklearn.ensemble._hist_gradient_boosting.predictor.TreePredictor",
    "sklearn.compose._column_transformer.make_column_selector",
    "sklearn.metrics._scorer._MultimetricScorer",
    "sklearn.metrics._scorer._Scorer",
    "sklearn.metrics._scorer._CurveScorer",
    "sklearn.metrics._scorer._PassthroughScorer",
    "sklearn.tree._tree.Tree",
    "sklearn.utils._bunch.Bunch",
    "sklearn.utils.validation.check_array",
    "sksurv.ensemble.forest.ExtraSurvivalTrees",
    "sksurv.ensemble.forest.RandomSurvivalForest",
    "sksurv.tree.tree.ExtraSurvivalTree",
    "sksurv.tree.tree.SurvivalTree",
    "lightgbm.basic.Booster",
    *(f"lightgbm.sklearn.LGBM{task}" for task in ("Classifier", "Regressor", "Ranker")),
    "xgboost.core.Booster",
    *(f"xgboost.sklearn.XGB{task}" for task in ("Classifier", "Regressor", "Ranker")),
    *(f"xgboost.sklearn.XGBRF{task}" for task in ("Classifier", "Regressor")),
)
# The public names of these modules only score or split data, and searches and selectors keep them.
_TRUSTED_MODULES = ("sklearn.metrics", "sklearn.model_selection", "sklearn.feature_selection")
_FORMATS = tuple(dict.fromkeys(_KINDS.values()))
_SAY_WHICH = f"Say which with --model-format: {', '.join(_FORMATS)}."
_OWN_CLASS = "python_model.pkl"  # in a folder of MLflow's, a user's own wrapper
_REFUSED = 3  # the exit code of a trial that ended in a whytree error


def load_model(path: Path, *, trust_pickle: bool = False, kind: str | None = None) -> Any:
    """Return the model in a file, with scikit-learn's `predict`."""
    if (path / "MLmodel").is_file():
        path = _saved_by_mlflow(path)
    kind = kind or _kind_of(path)
    if kind is None:
        raise InputError(f"The ending of {path} does not tell which model it holds. {_SAY_WHICH}")
    check_choice("--model-format", kind, _FORMATS)
    if not path.is_file():
        raise InputError(f"There is no model file {path}.")
    _limits.check_limit("bytes in the model file", path.stat().st_size, _limits.MODEL_FILE_BYTES)
    if kind == "joblib" and not trust_pickle:
        raise InputError(
            f"Loading {path} can run any code in it. If you trust it, add --trust-pickle. "
            "Otherwise have it saved with skops, or in its library's own format."
        )
    if find_spec(kind) is None:
        raise InputError(f"Reading {path} needs the package {kind}. Install it.")
    # A damaged file can abort a library's loader, so another process goes first.
    if kind != "joblib":
        command = [sys.executable, "-P", "-m", __name__, kind, str(path)]
        trial = subprocess.run(command, capture_output=True, encoding="utf-8", errors="replace")
        if trial.returncode == _REFUSED:
            raise InputError(trial.stdout.strip().splitlines()[-1])
        if trial.returncode:
            raise _damaged(path, kind, "the library's loader crashed on it")
    return _checked(_load(kind, path))


def _saved_by_mlflow(folder: Path) -> Path:
    """Return the file of the model itself, which MLflow saves in its library's own format."""
    files = [folder / _OWN_CLASS, *(folder / f"model{ending}" for ending in _KINDS)]
    for file in filter(Path.is_file, files):
        return file
    raise InputError(f"The MLflow folder {folder} holds no model of a kind that whytree reads.")


def _kind_of(path: Path) -> str | None:
    ending = path.suffix.lower()
    if ending == ".json" and path.is_file() and _is_catboost_json(path):
        return "catboost"
    return _KINDS.get(ending)


def _is_catboost_json(path: Path) -> bool:
    """Its keys are sorted, so one of two comes first."""
    with path.open("rb") as file:
        return re.match(rb'\s*{\s*"(ctr_data|features_info)"', file.read(100)) is not None


def _load(kind: str, path: Path) -> Any:
    try:
        with contextlib.redirect_stdout(sys.stderr):  # LightGBM prints its warnings
            return _LOADERS[kind](path)
    except WhytreeError:
        raise
    except ModuleNotFoundError as error:
        raise InputError(f"Reading {path} needs the package {error.name}. Install it.") from error
    except Exception as error:  # libraries refuse with errors of their own classes
        cause = first_line(error)[:200] or type(error).__name__
        raise _damaged(path, kind, cause) from error


def _damaged(path: Path, kind: str, cause: str) -> InputError:
    return InputError(
        f"{path} is cut short, or is no {kind} model: {cause.rstrip('.')}. "
        f"Is it of another kind? {_SAY_WHICH}"
    )


def _xgboost(path: Path) -> Any:
    """A file that a wrapper saved predicts as the wrapper did: up to its best iteration."""
    import xgboost

    booster = xgboost.Booster(model_file=bytearray(path.read_bytes()))
    task = json.loads(booster.attr("scikit_learn") or "{}").get("_estimator_type")
    if task not in ("classifier", "regressor", "ranker"):
        return booster
    model = getattr(xgboost, f"XGB{task.title()}")()
    model.load_model(bytearray(path.read_bytes()))
    return model


def _lightgbm(path: Path) -> Any:
    import lightgbm

    text = path.read_text("utf-8")
    # Its loader takes a file that ends early for a smaller model, or one without category names.
    whole_trees = "\nend of trees" in text or "\nfeature importances:" in text  # in old files
    if not whole_trees or ("\nparameters:" in text) != ("\nend of parameters" in text):
        raise _damaged(path, "lightgbm", "its end is missing")
    return lightgbm.Booster(model_str=text)


def _catboost(path: Path) -> Any:
    import catboost

    return catboost.CatBoost().load_model(str(path), "json" if _is_catboost_json(path) else "cbm")


def _skops(path: Path) -> Any:
    import skops.io

    trusted = [*TRUSTED, *_public_names(_TRUSTED_MODULES)]
    untrusted = sorted(set(skops.io.get_untrusted_types(file=path)) - set(trusted))
    if untrusted:
        raise InputError(
            f"{path} holds {listing(untrusted)}, which whytree does not load from a skops file. "
            "If you trust the model, save it with joblib and add --trust-pickle."
        )
    return skops.io.load(path, trusted=trusted)


def _public_names(modules: tuple[str, ...]) -> Iterator[str]:
    for module in map(import_module, modules):
        for name, thing in vars(module).items():
            if name in module.__all__ and callable(thing):
                yield f"{thing.__module__}.{name}"


def _joblib(path: Path) -> Any:
    import joblib

    if path.name == _OWN_CLASS:  # only MLflow knows how to call it, and what to load beside it
        return import_module("mlflow.pyfunc").load_model(str(path.parent.resolve()))
    return joblib.load(path)


_LOADERS = {
    "xgboost": _xgboost,
    "lightgbm": _lightgbm,
    "catboost": _catboost,
    "skops": _skops,
    "joblib": _joblib,
}


def _checked(model: Any) -> Any:
    """Check every node index, since no library does before its compiled code follows them."""
    # Imported here, so that the trial process starts quickly.
    from whytree._models.importing import nodes
    from whytree._models.readers.registry import take_apart

    for part in _parts_of(model, set()):
        if hasattr(part, "tree_") and not _is_tree(part.tree_, part.n_features_in_):
            raise InputError("The model is damaged: its nodes do not form trees.")
        if type(part).__name__ == "Booster" or hasattr(part, "_predictors"):
            nodes.in_preorder(take_apart(part).read())
    try:
        return take_apart(model).live
    except UnsupportedModelError:  # a concept tree mimics any classifier
        return model


def _parts_of(thing: Any, seen: set[int]) -> Iterator[Any]:
    if id(thing) not in seen:
        seen.add(id(thing))
        yield thing
        inner = getattr(thing, "__dict__", thing)
        if isinstance(inner, np.ndarray) and inner.dtype == object:
            inner = inner.ravel().tolist()
        if isinstance(inner, dict | list | tuple) and not isinstance(thing, type):
            for part in inner.values() if isinstance(inner, dict) else inner:
                yield from _parts_of(part, seen)


def _is_tree(tree: Any, n_features: int) -> bool:
    """scikit-learn numbers children after their parent, which rules out loops."""
    if not 0 < tree.node_count <= tree.capacity:
        return False
    inner = np.flatnonzero(tree.children_left != -1)
    children = np.array([tree.children_left[inner], tree.children_right[inner]])
    features = tree.feature[inner]
    return bool(
        ((inner < children) & (children < tree.node_count)).all()
        and ((features >= 0) & (features < min(n_features, tree.n_features))).all()
    )


if __name__ == "__main__":
    try:
        _load(sys.argv[1], Path(sys.argv[2]))
    except WhytreeError as refusal:
        sys.stdout.buffer.write(f"\n{refusal}".encode())
        sys.exit(_REFUSED)
