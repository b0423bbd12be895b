"""The data, models and measurements that the rule benchmarks share."""

import argparse
import os
import statistics
import sys
import time
import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import joblib
import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.datasets import load_breast_cancer
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import train_test_split
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OneHotEncoder

ROWS = 30
CACHE = "BENCHMARK_CACHE"  # the variable that names a folder in which to keep fitted models
FILES = {"Banknote": "banknote.csv", "Heart": "heart_statlog.csv", "Adult": "adult.csv.gz"}
FORESTS = {
    "Banknote": {"n_estimators": 500, "max_depth": 10, "max_features": 0.75},
    "Heart": {"n_estimators": 500, "max_depth": 5, "min_samples_leaf": 5, "bootstrap": False},
    "Adult": {"max_depth": 10, "bootstrap": False},
    "Cancer": {},
}


@dataclass
class Case:
    """A fitted pipeline with its training and test rows."""

    name: str
    model: Pipeline
    train: pd.DataFrame
    test: pd.DataFrame
    fit_seconds: float

    @property
    def rows(self) -> list[pd.Series]:
        """The rows to explain."""
        return [self.test.iloc[i] for i in range(min(ROWS, len(self.test)))]

    def predict_seconds(self) -> float:
        """P: the time of the bare estimator's `predict_proba` on one row."""
        row = self.model[:-1].transform(self.test.iloc[:1])
        return timed(self.model[-1].predict_proba, [row] * 21)[1]

    def inside(self, rules: Sequence[Any]) -> list[np.ndarray]:
        """For each rule, the test rows that it covers."""
        return [rule.covers(self.test) for rule in rules]

    def coverage(self, inside: Sequence[np.ndarray]) -> float:
        """The mean share of the other test rows that a rule covers."""
        return float(np.mean([np.delete(mask, i).mean() for i, mask in enumerate(inside)]))

    def precision(self, inside: Sequence[np.ndarray]) -> float:
        """The mean share of those other rows that get a rule's answer, where there are any."""
        answers, shares = self.model.predict(self.test), []
        for i, mask in enumerate(inside):
            agreeing = np.delete(answers == answers[i], i)[np.delete(mask, i)]
            shares += [agreeing.mean()] if len(agreeing) else []
        return float(np.mean(shares)) if shares else np.nan


def parser(description: str | None) -> argparse.ArgumentParser:
    """Return the options that all these benchmarks take."""
    options = argparse.ArgumentParser(description=description)
    options.add_argument("--data", type=Path, required=True, help="folder of the data sets")
    options.add_argument("--sets", nargs="+", choices=list(FORESTS), default=list(FORESTS))
    return options


def load(name: str, folder: Path) -> tuple[pd.DataFrame, np.ndarray]:
    """Return a set's columns and its classes as 0 and 1."""
    if name == "Cancer":
        X, y = load_breast_cancer(return_X_y=True, as_frame=True)
        return X, y.to_numpy()
    table = pd.read_csv(folder / FILES[name])
    return table.iloc[:, :-1], pd.factorize(table.iloc[:, -1], sort=True)[0]


def fitted(estimator: Any, X: Any, y: Any) -> tuple[Any, float]:
    """Return a fitted copy of an estimator, from the cache if there is one, and its CPU seconds."""
    folder = os.environ.get(CACHE)
    loaded = [sys.modules[name] for name in ("sklearn", type(estimator).__module__.split(".")[0])]
    releases = [library.__version__ for library in loaded]
    return joblib.Memory(folder, verbose=0).cache(_fit)(clone(estimator), X, y, releases)


def _fit(estimator: Any, X: Any, y: Any, releases: list[str]) -> tuple[Any, float]:
    return spent(lambda: estimator.fit(X, y))


def fit(name: str, X: pd.DataFrame, y: Any, estimator: Any) -> Case:
    """Split the rows, and fit an estimator on the numbers followed by the one-hot text columns."""
    train, test, y_train, _ = train_test_split(X, y, test_size=0.2, random_state=0)
    text = [column for column in X if X[column].dtype.kind not in "biuf"]
    numbers = ("passthrough", [column for column in X if column not in text])
    encoder = (OneHotEncoder(handle_unknown="ignore"), text)
    steps = make_column_transformer(numbers, encoder, sparse_threshold=0)
    model, seconds = fitted(estimator, steps.fit_transform(train), y_train)
    return Case(name, make_pipeline(steps, model), train, test, seconds)


def cases(folder: Path, names: Sequence[str], boosted: bool = False) -> Iterator[Case]:
    """Fit each set's forest, or a default XGBoost classifier."""
    for name in names:
        estimator = RandomForestClassifier(random_state=0, **FORESTS[name])
        if boosted:
            from xgboost import XGBClassifier

            estimator = XGBClassifier(n_jobs=1)
        yield fit(name, *load(name, folder), estimator)


def spent(call: Callable[[], Any]) -> tuple[Any, float]:
    """Return a call's result and its CPU seconds."""
    start = time.process_time()
    return call(), time.process_time() - start


def timed(call: Callable[[Any], Any], items: Sequence[Any]) -> tuple[list[Any], float]:
    """Return a call's results for the items, and its median CPU seconds after a warm-up."""
    call(items[0])
    results, seconds = [], []
    for item in items:
        start = time.process_time()
        results.append(call(item))
        seconds.append(time.process_time() - start)
    return results, statistics.median(seconds)


@contextmanager
def going_on(name: str) -> Iterator[None]:
    """Report a case that fails, and keep the other cases' figures."""
    try:
        yield
    except Exception:
        print(f"FAILED: {name}", traceback.format_exc(), sep="\n", file=sys.stderr)


def print_table(header: Sequence[str], rows: Sequence[Sequence[Any]]) -> None:
    """Print a Markdown table."""
    for row in [header, ["---"] * len(header), *rows]:
        print(f"| {' | '.join(map(str, row))} |")
