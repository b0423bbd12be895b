"""Models as practitioners build them: whether they are read, how fast, and if rules hold."""

import sys
import time
import warnings
from collections.abc import Iterator
from typing import Any

import category_encoders
import numpy as np
import pandas as pd
import skrub
from catboost import CatBoostClassifier
from feature_engine.encoding import RareLabelEncoder
from feature_engine.outliers import Winsorizer
from imblearn import pipeline as imbalanced
from imblearn.ensemble import BalancedRandomForestClassifier
from imblearn.over_sampling import SMOTE
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn import ensemble, preprocessing
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.decomposition import PCA
from sklearn.impute import KNNImputer, SimpleImputer
from sklearn.pipeline import make_pipeline
from xgboost import XGBClassifier, XGBRegressor

import whytree
from benchmarks import deployed
from benchmarks.protocol import print_table, timed
from tests.brute import keeps

ROWS, TRAINING_ROWS, POPULATION, GENERATIONS = 4, 5000, 300, 5
LIGHT = {"n_estimators": 200, "num_leaves": 15, "learning_rate": 0.05, "n_jobs": 1, "verbose": -1}
EXTREME = {"n_estimators": 200, "max_depth": 4, "learning_rate": 0.05, "n_jobs": 1}
FOREST = {"n_estimators": 100, "max_depth": 8, "random_state": 0}


def columns(X: pd.DataFrame, *branches: Any, encoder: Any = None) -> Any:
    """Encode the text, send some columns through their own steps, and fill the other gaps."""
    text = [name for name in X if X[name].dtype.kind not in "biuf"]
    encoder = encoder or preprocessing.OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    rest = SimpleImputer(strategy="median")
    return make_column_transformer((encoder, text), *branches, remainder=rest)


def ratio(pair: pd.DataFrame) -> pd.DataFrame:
    return (pair.iloc[:, 0] / (pair.iloc[:, 1] + 1)).to_frame("ratio")


def loans(X: pd.DataFrame) -> Iterator[tuple[str, Any]]:
    def light(*branches: Any, **more: Any) -> Any:
        return make_pipeline(columns(X, *branches, **more), LGBMClassifier(**LIGHT))

    money, text = ["annual_income", "loan_amount"], ["state", "loan_purpose"]
    yield "log of money", light((preprocessing.FunctionTransformer(np.log1p), money))
    yield "PowerTransformer", light((preprocessing.PowerTransformer(), money))
    yield "weight of evidence", light(encoder=category_encoders.WOEEncoder())
    cleaning = Winsorizer("iqr", "both", variables=money), RareLabelEncoder(variables=text)
    yield "winsorizing, rare labels", make_pipeline(*cleaning, light())
    yield "a ratio", light((preprocessing.FunctionTransformer(ratio), money[::-1]))
    yield "KNN imputer", light((KNNImputer(), ["emp_length", "debt_to_income"]))
    yield (
        "SMOTE",
        imbalanced.make_pipeline(columns(X), SMOTE(random_state=0), XGBClassifier(**EXTREME)),
    )
    yield "balanced forest", make_pipeline(columns(X), BalancedRandomForestClassifier(**FOREST))
    yield "calibrated, `cv=5`", CalibratedClassifierCV(light(), cv=5)


def census(X: pd.DataFrame) -> Iterator[tuple[str, Any]]:
    members = [("light", LGBMClassifier(**LIGHT)), ("extreme", XGBClassifier(**EXTREME))]
    members.append(("forest", ensemble.RandomForestClassifier(**FOREST)))
    yield (
        "skrub",
        make_pipeline(
            skrub.TableVectorizer(cardinality_threshold=50),
            ensemble.HistGradientBoostingClassifier(),
        ),
    )
    text = [name for name in X if X[name].dtype.kind not in "biuf"]
    quiet = {"verbose": 0, "thread_count": 1, "allow_writing_files": False}
    yield "CatBoost's categories", CatBoostClassifier(200, cat_features=text, **quiet)
    for name, model in {
        "soft voting": ensemble.VotingClassifier(members, voting="soft"),
        "hard voting": ensemble.VotingClassifier(members),
        "stacking": ensemble.StackingClassifier(members, cv=2),
        "AdaBoost": ensemble.AdaBoostClassifier(n_estimators=100, random_state=0),
        "IsolationForest": ensemble.IsolationForest(contamination=0.05, random_state=0),
    }.items():
        yield name, make_pipeline(columns(X), model)


def houses(X: pd.DataFrame) -> Iterator[tuple[str, Any]]:
    def light(*branches: Any) -> Any:
        return make_pipeline(columns(X, *branches), LGBMRegressor(**LIGHT))

    areas = ["Gr Liv Area", "1st Flr SF", "2nd Flr SF", "Lot Area"]
    yield "log target", TransformedTargetRegressor(light(), func=np.log, inverse_func=np.exp)
    yield "QuantileTransformer", light((preprocessing.QuantileTransformer(), areas))
    yield "PCA of the areas", light((PCA(2), areas))
    members = [("light", LGBMRegressor(**LIGHT)), ("extreme", XGBRegressor(**EXTREME))]
    yield "averaging", make_pipeline(columns(X), ensemble.VotingRegressor(members))
    yield "bagging", make_pipeline(columns(X), ensemble.BaggingRegressor(random_state=0))


def margins(model: Any, rule: whytree.Rule, rows: pd.DataFrame) -> np.ndarray:
    """How far each row is from breaking the claim, as far as the model tells."""
    promise = rule.claim.promises[0]
    if promise.kind != "class":
        return -np.abs(model.predict(rows) - rule.prediction)
    if hasattr(model, "predict_proba"):
        return model.predict_proba(rows)[:, promise.label]
    return (
        promise.label * model.decision_function(rows)
        if promise.label and hasattr(model, "decision_function")
        else np.zeros(len(rows))
    )


def attack(
    model: Any, rule: whytree.Rule, row: pd.DataFrame, train: pd.DataFrame
) -> tuple[int, int]:
    """Breed raw rows that the rule covers, towards breaking it. Count them, and those that do."""
    rng, best, tried, broken = np.random.default_rng(0), row, 0, 0
    for _ in range(GENERATIONS):
        rows = best.sample(POPULATION, replace=True, random_state=rng).reset_index(drop=True)
        for name in train:  # a value from another row stays only where the rule still covers
            others = (
                train[name].sample(POPULATION, replace=True, random_state=rng).set_axis(rows.index)
            )
            moved = rows.assign(**{name: others.where(rng.random(POPULATION) < 0.5, rows[name])})
            rows[name] = moved[name].where(rule.covers(moved), rows[name])
        tried, broken = tried + len(rows), broken + (~keeps(model, rows, rule.claim)).sum()
        best = rows.iloc[np.argsort(margins(model, rule, rows))[:10]]
    return tried, broken


def measure(model: Any, train: pd.DataFrame, test: pd.DataFrame) -> list[Any]:
    start, answers = time.process_time(), pd.Series(model.predict(test))
    explainer = whytree.Explainer(model, train)
    built = time.process_time() - start
    rare = answers.value_counts().idxmin() if answers.nunique() <= 2 else None
    chosen = np.flatnonzero(answers == rare) if rare is not None else range(ROWS)
    rows = [test.iloc[[i]] for i in chosen[:ROWS]]
    cells = [f"{built:.1f} s"]
    reasons, seconds = timed(explainer.reason, rows)
    cells.append(f"{np.mean([len(r.factors) for r in reasons]):.1f} / {1000 * seconds:.0f} ms")
    rules, seconds = timed(explainer.rule, rows)
    cells.append(f"{np.mean([len(rule) for rule in rules]):.1f} / {1000 * seconds:.0f} ms")
    counts = [attack(model, rule, row, train) for rule, row in zip(rules, rows, strict=True)]
    tried, broken = np.sum(counts, axis=0)
    return [*cells, f"{broken} of {tried:,}"]


if __name__ == "__main__":
    args, table = deployed.parser(__doc__).parse_args(), []
    warnings.simplefilter("ignore")
    for case, models in {"Loans": loans, "Census": census, "Houses": houses}.items():
        if case not in args.sets:
            continue
        train, test, y, _ = deployed.split(case, args.data)
        as_text = dict.fromkeys(train.select_dtypes("category"), object)
        train, test = (
            X.astype(as_text).fillna(dict.fromkeys(as_text, "none")) for X in (train, test)
        )
        train, y = train[:TRAINING_ROWS], y[:TRAINING_ROWS]
        for name, model in models(train):
            try:
                cells = measure(model.fit(train, y), train, test)
            except whytree.WhytreeError as error:
                print(name, error, file=sys.stderr)
                cells = ["refused", "", "", ""]
            table.append([case, name, *cells])
            print(*table[-1], file=sys.stderr)
    header = ["Set", "Model", "`Explainer`", "Reason: factors / time", "Rule: length / time"]
    print_table([*header, "Inputs that break a rule"], table)
