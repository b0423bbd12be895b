"""Models and tables that are large in one way each. `size` shrinks them, for a quick trial."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier
from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import load_digits
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from xgboost import XGBClassifier

from benchmarks import deployed
from benchmarks.deployed import Deployed
from benchmarks.protocol import fitted

TRAINING_ROWS = 20_000  # of a larger table, the others are only background


def lightgbm(**options: Any) -> LGBMClassifier:
    return LGBMClassifier(n_jobs=1, verbose=-1, **options)


def made_up(rows: int, columns: int, classes: int = 2) -> tuple[pd.DataFrame, np.ndarray]:
    """Return normal numbers, and classes that follow many of them, with one product and noise."""
    rng = np.random.default_rng(0)
    weights = rng.normal(size=(columns, classes)) / np.sqrt(np.arange(1, columns + 1))[:, None]
    X = rng.normal(size=(rows, columns))
    scores = X @ weights + rng.gumbel(size=(rows, classes))
    scores[:, 0] += X[:, 0] * X[:, 1]
    return pd.DataFrame(X).add_prefix("x"), scores.argmax(axis=1)


def case(estimator: Any, X: pd.DataFrame, y: np.ndarray) -> Deployed:
    """Fit on the first rows. All are the background, and the last ones are explained."""
    model, _ = fitted(estimator, X[:TRAINING_ROWS], y[:TRAINING_ROWS])
    return Deployed(model, X, X[-2000:], y, y[-2000:], None)


def gaps(size: float) -> Deployed:
    X, y = made_up(int(100_000 * size), 200)
    missing = np.random.default_rng(1).random(X.shape) < 0.4
    return case(XGBClassifier(n_jobs=1), X.astype(np.float32).mask(missing), y)


def default_forest(name: str, folder: Path, size: float) -> Deployed:
    """A fully grown forest on Houses or Census, with the categories as codes."""
    train, test, y_train, y_test = deployed.split(name, folder)
    train, test = deployed.as_codes(train), deployed.as_codes(test)
    kind = RandomForestRegressor if name == "Houses" else RandomForestClassifier
    model, _ = fitted(kind(int(100 * size), max_features="sqrt", random_state=0), train, y_train)
    return Deployed(model, train, test, y_train, y_test, None)


def many_trees(size: float) -> Deployed:
    options = {"num_leaves": 127, "learning_rate": 0.005, "colsample_bytree": 0.2}
    return case(lightgbm(n_estimators=int(2000 * size), **options), *made_up(TRAINING_ROWS, 200))


def calibrated(size: float) -> Deployed:
    estimator = CalibratedClassifierCV(lightgbm(n_estimators=int(50 * size)), cv=5)
    return case(estimator, *load_digits(return_X_y=True, as_frame=True))


def many_rows(size: float) -> Deployed:
    return case(lightgbm(n_estimators=500), *made_up(int(1_000_000 * size), 30))


def many_columns(size: float) -> Deployed:
    return case(RandomForestClassifier(10, random_state=0), *made_up(5, int(90_000 * size)))


def many_classes(size: float) -> Deployed:
    return case(lightgbm(n_estimators=int(100 * size)), *made_up(5000, 20, classes=30))
