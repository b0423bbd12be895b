"""Four boosted models of the size that people deploy, and the libraries' own TreeSHAP on them."""

import argparse
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
import xgboost
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn.model_selection import train_test_split

import whytree
from benchmarks.protocol import ROWS, fitted

_LIGHTGBM = {"num_leaves": 15, "colsample_bytree": 0.6, "n_jobs": 1, "verbose": -1}
_XGBOOST = {"enable_categorical": True, "n_jobs": 1}
# Each case's file, target, estimator and cut-off.
RECIPES = {
    "Loans": (
        "binary/loans.csv.gz",
        "high_risk",
        LGBMClassifier(n_estimators=800, learning_rate=0.015, **_LIGHTGBM),
        0.3,
    ),
    "Census": (
        "adult.csv.gz",
        "income",
        xgboost.XGBClassifier(n_estimators=1000, learning_rate=0.02, **_XGBOOST),
        0.5,
    ),
    "Houses": (
        "regression/ames_housing.csv.gz",
        "SalePrice",
        LGBMRegressor(n_estimators=500, learning_rate=0.03, **_LIGHTGBM),
        None,
    ),
    "Small": (
        "binary/breast_cancer_diagnostic.csv",
        "diagnosis",
        xgboost.XGBClassifier(n_estimators=50, **_XGBOOST),
        0.5,
    ),
}


@dataclass
class Deployed:
    """A fitted model with its rows. The training rows are the background."""

    model: Any
    train: pd.DataFrame
    test: pd.DataFrame
    y_train: Any
    y_test: Any
    cut_off: float | None

    def explainer(self) -> whytree.Explainer:
        """Return a new explainer."""
        return whytree.Explainer(self.model, self.train, decision_threshold=self.cut_off)

    @property
    def adverse(self) -> pd.DataFrame:
        """The first test rows at or above the cut-off, or the first of all if there is none."""
        if self.cut_off is None:
            return self.test.head(ROWS)
        return self.test[self.model.predict_proba(self.test)[:, 1] >= self.cut_off].head(ROWS)

    def shap_seconds(self) -> float:
        """S: the time for a row of the library's own TreeSHAP, on a table."""
        rows = self.test.head(200)
        if isinstance(self.model, xgboost.XGBModel):
            booster, table = (
                self.model.get_booster(),
                partial(xgboost.DMatrix, rows, enable_categorical=True),
            )
            # On a shared machine its time can treble for some seconds, which would flatter us.
            call = partial(booster.predict, pred_contribs=True)
            return per_row(lambda: call(table()), len(rows), repeats=12)
        return per_row(lambda: self.model.predict(rows, pred_contrib=True), len(rows))


def per_row(call: Callable[[], Any], n_rows: int, repeats: int = 2) -> float:
    """Return the least CPU seconds for a row over some calls."""
    seconds = []
    for _ in range(repeats):
        start = time.process_time()
        call()
        seconds.append(time.process_time() - start)
    return min(seconds) / n_rows


def parser(description: str | None) -> argparse.ArgumentParser:
    options = argparse.ArgumentParser(description=description)
    options.add_argument("--data", type=Path, required=True, help="folder of the data sets")
    options.add_argument("--sets", nargs="+", choices=list(RECIPES), default=list(RECIPES))
    return options


def split(name: str, folder: Path) -> list[Any]:
    """Return the training and test parts of a case's first 12,000 rows, and of their targets."""
    file, target, _, cut_off = RECIPES[name]
    X = pd.read_csv(folder / file, nrows=12_000, keep_default_na=False, na_values=[""])
    y = X.pop(target).to_numpy()
    X = X.astype({column: "category" for column in X if X[column].dtype.kind not in "biuf"})
    y = y if cut_off is None else pd.factorize(y, sort=True)[0]
    return train_test_split(X, y, test_size=0.2, random_state=0)


def fit(name: str, folder: Path) -> Deployed:
    *_, estimator, cut_off = RECIPES[name]
    train, test, y_train, y_test = split(name, folder)
    model, _ = fitted(estimator, train, y_train)
    return Deployed(model, train, test, y_train, y_test, cut_off)


def as_codes(X: pd.DataFrame) -> pd.DataFrame:
    """Return a table as floats, for the tools that take no native categories."""
    return X.apply(lambda c: c.cat.codes if c.dtype == "category" else c).astype(float)
