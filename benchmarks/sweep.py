"""Prove rules on every data set, and try to break each through the model's own `predict`."""

import argparse
import sys
import time
import warnings
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from catboost import CatBoostClassifier, CatBoostRegressor
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn import ensemble
from sksurv.ensemble import RandomSurvivalForest
from sksurv.util import Surv
from xgboost import XGBClassifier, XGBRegressor

import whytree
from benchmarks.protocol import Case, fit, print_table, timed
from tests.brute import keeps, meets

SURVIVAL_ROWS = 1500  # a survival forest's memory grows with the square of its rows
POPULATION, GENERATIONS = 300, 10
CATBOOST = {"verbose": 0, "thread_count": 1, "allow_writing_files": False}


def estimators(task: str, turn: int) -> dict[str, Any]:
    """A default forest, and a default boosted model of each library in turn."""
    if task == "survival":
        return {"forest": RandomSurvivalForest(random_state=0)}
    numeric = task in ("regression", "multitarget")
    boosted = [
        (XGBClassifier(n_jobs=1), XGBRegressor(n_jobs=1)),
        (LGBMClassifier(n_jobs=1, verbose=-1), LGBMRegressor(n_jobs=1, verbose=-1)),
        (ensemble.HistGradientBoostingClassifier(), ensemble.HistGradientBoostingRegressor()),
        (CatBoostClassifier(**CATBOOST), CatBoostRegressor(**CATBOOST)),
    ][0 if task in ("multitarget", "multilabel") else turn % 4][numeric]
    forest = ensemble.RandomForestRegressor if numeric else ensemble.RandomForestClassifier
    return {"forest": forest(random_state=0), "boosted": boosted}


def load(folder: Path, entry: Any) -> tuple[pd.DataFrame, Any]:
    table = pd.read_csv(folder / entry.file, keep_default_na=False, na_values=[""])
    if entry.task == "survival":
        table = table.sample(min(len(table), SURVIVAL_ROWS), random_state=0)
    targets = table[entry.targets.split("|")]
    X, y = table.drop(columns=list(targets)), targets.to_numpy().squeeze()
    if entry.task == "survival":
        return X, Surv.from_arrays(targets["event"] == 1, targets["time"])
    return X, pd.factorize(y, sort=True)[0] if entry.task in ("binary", "multiclass") else y


def choices(case: Case, rule: whytree.Rule) -> list[np.ndarray]:
    """Per column, values that the rule admits: real ones, its bounds, extremes and gaps."""
    conditions, found = {c.feature: c for c in rule.conditions}, []
    for name, column in case.train.items():
        values = [*column.drop_duplicates().head(200), np.nan]
        own = [conditions[name]] if name in conditions else []
        if column.dtype.kind in "iuf":
            ends = [end for c in own for end in (c.lower, c.upper) if end is not None]
            values += [*np.linspace(column.min(), column.max(), 50), -1e30, 1e30, *ends * 20]
            values += [*np.linspace(ends[0], ends[-1], 20)] if ends else []
        elif rule.caveats:  # the proof is for known categories alone
            values.pop()
        else:
            values += ["never seen", *(value for c in own for value in c.categories or ())]
        pool = pd.DataFrame({name: pd.Series(values, dtype=object)})
        found.append(pool[name].to_numpy()[meets(own, pool)])
    return found


def margins(case: Case, rule: whytree.Rule, frame: pd.DataFrame) -> np.ndarray:
    """How far each row is from breaking the claim, by the real model."""
    promises, each = rule.claim.promises, []
    if promises[0].kind != "class":
        values = case.model.predict(frame).reshape(len(frame), -1)
        each = [
            np.minimum(v - p.lower, p.upper - v) for v, p in zip(values.T, promises, strict=True)
        ]
        return np.min(
            [gap / (p.tolerance or 1) for gap, p in zip(each, promises, strict=True)], axis=0
        )
    shares = case.model.predict_proba(frame)
    if not isinstance(shares, list):
        shares = [shares] if len(promises) == 1 else [np.c_[1 - p, p] for p in shares.T]
    for share, promise in zip(shares, promises, strict=True):
        if share.shape[1] > 1:
            own = int(promise.label)
            each.append(share[:, own] - np.delete(share, own, axis=1).max(axis=1))
    return np.min(each, axis=0)


def is_broken(case: Case, rule: whytree.Rule, rng: np.random.Generator) -> bool:
    """Draw rows inside the rule, and breed from those nearest to breaking it."""
    pools = choices(case, rule)
    types = {name: float if c.dtype.kind in "iuf" else c.dtype for name, c in case.train.items()}

    def draw() -> np.ndarray:
        return np.column_stack([rng.choice(pool, POPULATION) for pool in pools])

    rows, rate = draw(), 0.5
    for _ in range(GENERATIONS):
        frame = pd.DataFrame(rows, columns=case.train.columns).astype(types)
        if not keeps(case.model, frame, rule.claim).all():
            return True
        best = rows[np.argsort(margins(case, rule, frame))[:10]]
        rate = max(0.7 * rate, 1 / len(pools))
        rows = best[rng.integers(len(best), size=POPULATION)]
        rows = np.where(rng.random(rows.shape) < rate, draw(), rows)
        rows[: len(best)] = best
    return False


def measure(case: Case, count: int) -> dict[str, float]:
    start, rng = time.process_time(), np.random.default_rng(0)
    explainer = whytree.Explainer(case.model, case.train)
    found = {"build": time.process_time() - start, "columns": case.train.shape[1], "broken": 0}
    for effort in ("fast", "balanced"):
        rules, seconds = timed(
            lambda row, e=effort: explainer.rule(row, effort=e), case.rows[:count]
        )
        found |= {effort: np.mean([len(rule) for rule in rules]), f"{effort} ms": 1000 * seconds}
        found["broken"] += sum(is_broken(case, rule, rng) for rule in rules)
    # As a control, the same attack on the last rule without its most important condition.
    weakened = rules[-1].to_dict()
    weakened["conditions"] = weakened["conditions"][1:]
    return found | {"control": is_broken(case, whytree.Rule.from_dict(weakened), rng)}


def summary(task: str, kind: str, found: list[dict[str, float]], count: int) -> list[Any]:
    table = pd.DataFrame(found)
    return [
        *(task, kind, len(table), f"{table['columns'].mean():.0f}"),
        *(f"{table[e].mean():.1f} / {table[f'{e} ms'].median():.3g}" for e in ("fast", "balanced")),
        f"{table['balanced ms'].max():.0f}",
        f"{table['broken'].sum()} of {2 * count * len(table)}",
        f"{table['control'].sum()} of {len(table)}",
    ]


if __name__ == "__main__":
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("--data", type=Path, required=True, help="folder with index.csv")
    options.add_argument("--rows", type=int, default=3)
    options.add_argument("--sets", nargs="+", help="by default, all in index.csv")
    args, results = options.parse_args(), defaultdict(list)
    warnings.simplefilter("ignore")
    for turn, entry in enumerate(pd.read_csv(args.data / "index.csv").itertuples()):
        if args.sets is None or entry.name in args.sets:
            for kind, estimator in estimators(entry.task, turn).items():
                case = fit(entry.name, *load(args.data, entry), estimator)
                results[entry.task, kind].append(found := measure(case, args.rows))
                figures = " ".join(f"{key}={value:.4g}" for key, value in found.items())
                name = type(estimator).__name__
                print(entry.name, name, f"fit={case.fit_seconds:.2f}", figures, file=sys.stderr)
    header = ["Task", "Model", "Sets", "Columns", "`fast`: length / ms", "`balanced`: length / ms"]
    header += ["Slowest set, ms", "Rules broken", "Controls broken"]
    print_table(header, [summary(*key, found, args.rows) for key, found in results.items()])
    sys.exit(any(found["broken"] for each in results.values() for found in each))
