"""Estimated rules for the adverse rows of the deployed-size cases, and the time limits.

python -m benchmarks.estimated --data FOLDER
"""

import time
from functools import partial

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier

import whytree
from benchmarks import deployed


def short_rules(case: deployed.Deployed) -> dict[str, float]:
    """Measure `max_conditions=4`. A rule's precision on new rows leaves out its own row."""
    explainer, rows = case.explainer(), case.adverse
    first = deployed.per_row(lambda: explainer.rule(rows.head(1), max_conditions=4), 1, repeats=1)
    start, rules = time.process_time(), explainer.rules(rows, max_conditions=4)
    seconds, precisions = (time.process_time() - start) / len(rows), []
    for label, rule in zip(rows.index, rules, strict=True):
        others, promise = case.test[rule.covers(case.test)].drop(label), rule.claim.promises[0]
        if len(others) and case.cut_off is None:
            values = case.model.predict(others)
            precisions.append(np.mean((promise.lower <= values) & (values <= promise.upper)))
        elif len(others):
            precisions.append(np.mean(case.model.predict_proba(others)[:, 1] >= case.cut_off))
    return {
        "first s": first,
        "later s": seconds,
        "length": np.mean([len(rule) for rule in rules]),
        "coverage": np.median([rule.coverage for rule in rules]),
        "base rate": np.mean([rule.base_rate for rule in rules]),
        "bound": np.mean([rule.precision_bound for rule in rules]),
        "on new rows": np.mean(precisions),
    }


def time_limits() -> pd.Series:
    """Time each method's first call with `time_limit=1`, on 2,000 trees and 200 columns."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(3000, 200))).add_prefix("x")
    y = X @ (rng.normal(size=200) / np.arange(1, 201) ** 0.7) + rng.normal(size=len(X)) > 0
    options = {"learning_rate": 0.005, "colsample_bytree": 0.1, "n_jobs": 1, "verbose": -1}
    row, seconds = X.head(1), {}
    for n_trees in 20, 2000:  # the first round loads the kernels
        model = LGBMClassifier(n_estimators=n_trees, **options).fit(X, y)
        rule = whytree.Explainer(model, X).rule(row, effort="fast")
        most = rule.conditions[: 1 + len(rule) * 2 // 3]
        calls = {
            "rule": ("rule", [row], {}),
            "shortest": ("rule", [row], {"effort": "shortest"}),
            "precision": ("rule", [row], {"precision": 0.95}),
            "max_conditions": ("rule", [row], {"max_conditions": 4}),
            "counterfactual": ("counterfactual", [row], {"n_alternatives": 3}),
            "verify": ("verify", [most], {"prediction": rule.prediction}),
        }
        for name, (method, given, named) in calls.items():
            call = partial(getattr(whytree.Explainer(model, X), method), *given, **named)
            start = time.monotonic()
            call(time_limit=1)
            seconds[name] = time.monotonic() - start
    return pd.Series(seconds)


def main() -> None:
    options = deployed.parser(__doc__).parse_args()
    print("Seconds with time_limit=1", time_limits().round(2).to_string(), "", sep="\n")
    found = {name: short_rules(deployed.fit(name, options.data)) for name in options.sets}
    print(pd.DataFrame(found).round(3).to_string())


if __name__ == "__main__":
    main()
