"""Record all that every method says of some models, to show that a change leaves it alone.

python -m tests.snapshot before.json            # before the change: records
python -m tests.snapshot before.json            # after it: compares
python -m tests.snapshot before.json -k reason  # only the names that match
"""

import argparse
import difflib
import hashlib
import json
import re
import sys
import tempfile
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib import pyplot
from sklearn import ensemble
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.multioutput import MultiOutputRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder

import whytree

NUMBERS = ["age", "income", "debt"]
CONCEPTS = {"money": ["income", "debt"], "person": ["age", "job"]}


def table(n=300):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "age": rng.integers(18, 80, n),
            "income": rng.integers(10, 90, n) * 1000.0,
            "debt": np.where(rng.random(n) < 0.1, np.nan, rng.random(n).round(2)),
            "job": rng.choice(["clerk", "nurse", "driver"], n),
        }
    )
    risk = X.debt.fillna(0.7) - X.income / 90_000 + 0.3 * (X.job == "driver") + (X.age < 30) / 3
    return X, (risk + rng.normal(0, 0.15, n)).to_numpy()


def encoded(model, *mixed):
    steps = [
        (OneHotEncoder(handle_unknown="ignore", sparse_output=False), ["job"]),
        (make_pipeline(SimpleImputer(), *mixed), ["income", "debt"]),
    ]
    return make_pipeline(make_column_transformer(*steps, remainder="passthrough"), model)


def forest(kind=ensemble.RandomForestClassifier):
    return kind(8, max_depth=4, random_state=0)


def boosted(kind=ensemble.GradientBoostingClassifier):
    return kind(n_estimators=6, max_depth=2, learning_rate=0.5, random_state=0)


def ratio(X):
    return X.assign(ratio=X.debt / X.income)


def models():
    """Yield a name, a model, its table and its targets."""
    from catboost import CatBoostClassifier
    from lightgbm import LGBMRegressor
    from sksurv.ensemble import RandomSurvivalForest
    from sksurv.util import Surv
    from xgboost import XGBClassifier

    X, risk = table()
    bad = (risk > 0.3).astype(int)
    grade = np.digitize(risk, [0, 0.5])
    typed = X.astype({"job": "category"})
    members = [("forest", encoded(forest())), ("boosted", encoded(boosted()))]
    regressor = forest(ensemble.RandomForestRegressor)
    quiet = {"verbose": 0, "thread_count": 1, "allow_writing_files": False}

    yield "plain forest", encoded(forest()), X, bad
    yield "plain softmax", XGBClassifier(n_estimators=5, enable_categorical=True), typed, grade
    counts = LGBMRegressor(n_estimators=8, num_leaves=6, objective="poisson", verbose=-1)
    yield "plain counts", counts, typed, np.exp(risk)
    yield "plain catboost", CatBoostClassifier(8, depth=3, cat_features=["job"], **quiet), X, bad
    yield "plain dummies", forest(), pd.get_dummies(X), bad
    yield "plain labels", encoded(forest()), X, np.column_stack([bad, X.age > 50])
    survival = RandomSurvivalForest(6, max_depth=3, random_state=0)
    yield "plain survival", encoded(survival), X, Surv.from_arrays(bad, np.exp(2 - risk).round())
    yield "derived pca", encoded(forest(), PCA(2)), X, bad
    yield "derived ratio", make_pipeline(FunctionTransformer(ratio), regressor), X[NUMBERS], risk
    yield "combined vote", ensemble.VotingClassifier(members, voting="soft"), X, bad
    yield "combined stack", ensemble.StackingClassifier(members, LogisticRegression(), cv=2), X, bad
    yield "combined calibrated", CalibratedClassifierCV(encoded(boosted()), cv=2), X, grade
    targets = MultiOutputRegressor(boosted(ensemble.GradientBoostingRegressor))
    yield "combined targets", encoded(targets), X, np.column_stack([risk, X.age])
    yield "combined derived", encoded(CalibratedClassifierCV(boosted(), cv=2), PCA(2)), X, bad


def calls(explainer, model, X, y, folder):
    """Return a call of every method, by name."""
    rows, row = X[:6], X.iloc[0]
    answers = model.predict(X)
    one = {"output": 0} if answers.ndim > 1 else {}
    first = answers[:, 0] if one else answers
    if hasattr(model, "classes_"):
        aim = {"prediction": first[0].item(), **one}
        way_out = one
        label = {"label": 2} if first.max() == 2 else {}
    else:
        aim = way_out = {"between": (float(np.median(first).round(2)), None), **one}
        label = {}
    policy = [
        {"name": "Age", "no_influence": ["age"], **one},
        {"monotone": {"income": "decreasing"}, **one, **label},
    ]
    concepts = {name: [c for c in members if c in X] for name, members in CONCEPTS.items()}
    by_concept = partial(whytree.Explainer, model, X, concepts=concepts, random_state=1)

    def concept_tree():
        tree = whytree.ConceptTree(model, concepts=concepts, random_state=0).fit(X)
        return [tree.tree_, tree.explain(row), tree.fidelity_report(X)]

    def effects():
        found = explainer.effects(**one, **label)
        return [found, found["age"], found["age", "income"]]

    def report():
        return explainer.report(X[:25], folder / "report.html", y=y[:25]).read_text()

    return {
        "fingerprint": lambda: explainer.fingerprint,
        "reason": partial(explainer.reason, row, **one),
        "reasons": partial(explainer.reasons, rows, **one),
        "reason by concept": lambda: by_concept().reason(row, by="concept", **one),
        "contributions": partial(explainer.contributions, X[:60], **one, **label),
        "rule": partial(explainer.rule, row),
        "rules fast": partial(explainer.rules, rows, effort="fast"),
        "rule shortest": partial(explainer.rule, row, effort="shortest"),
        "rules estimated": partial(explainer.rules, rows[:3], precision=0.9),
        "rule estimated short": partial(explainer.rule, row, max_conditions=1),
        "counterfactual": partial(explainer.counterfactual, row, n_alternatives=1, **way_out),
        "counterfactuals": partial(explainer.counterfactuals, rows, fixed=["age"], **way_out),
        "what if": partial(explainer.what_if, row, **way_out | one),
        "verify proved": lambda: explainer.verify(explainer.rule(row)),
        "verify refuted": partial(explainer.verify, {"age": (60, None)}, **aim),
        "monotone age": partial(explainer.verify_monotone, "age", "increasing", **one, **label),
        "monotone debt": partial(explainer.verify_monotone, "debt", "decreasing", **one, **label),
        "influence": partial(explainer.influence, "age", X[:40], **one),
        "stability": partial(explainer.stability, row, columns="age"),
        "check": partial(explainer.check, {"check": policy}),
        "compare": lambda: explainer.compare(retrained(model, X, y), X, **one),
        "difference": partial(explainer.difference, X[X.age < 40], X[X.age >= 40], **one, **label),
        "effects": effects,
        "segments": partial(explainer.segments, X, **aim),
        "segments of mistakes": partial(explainer.segments, X, errors=True, y=y, **one),
        "lionforests": partial(explainer.lionforests_rule, row),
        "lionforests quorum": partial(explainer.lionforests_rules, rows[:3], guarantee="quorum"),
        "path summary": partial(explainer.path_summary, row),
        "concept tree": concept_tree,
        "report": report,
    }


def retrained(model, X, y):
    from sklearn.base import clone

    fresh = model.copy() if hasattr(model, "copy") else clone(model)
    return whytree.Explainer(fresh.fit(X[100:], y[100:]), X)


def picture(result):
    figure = np.ravel(result.plot())[0].figure
    figure.canvas.draw()
    digest = hashlib.sha256(figure.canvas.buffer_rgba()).hexdigest()
    pyplot.close("all")
    return digest


def forms(result, pictures):
    """Return a result in all its forms, as one text."""
    if isinstance(result, str):
        return result
    if isinstance(result, list):
        return "\n".join(forms(part, pictures) for part in result)
    found = [str(result), result._repr_html_()]
    if hasattr(result, "to_dict"):
        found.append(json.dumps(result.to_dict(), indent=1, sort_keys=True))
    if hasattr(result, "to_frame"):
        found.append(result.to_frame().to_csv())
    if hasattr(result, "to_sql"):
        found.append(result.to_sql())
    if pictures:
        found.append(picture(result))
    return "\n".join(found)


def record(pattern, folder):
    """Yield each call's name and what it gives. A refusal is recorded too."""
    for kind, model, X, y in models():
        model.fit(X, y)
        explainer = whytree.Explainer(model, X)
        for method, call in calls(explainer, model, X, y, folder).items():
            name = f"{kind}: {method}"
            if re.search(pattern, name):
                try:
                    yield name, forms(call(), pictures=kind in ("plain forest", "plain survival"))
                except whytree.WhytreeError as error:
                    yield name, f"{type(error).__name__}: {error}"


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("file", type=Path)
    parser.add_argument("-k", default="", help="a regular expression for the names")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    pyplot.switch_backend("agg")
    with tempfile.TemporaryDirectory() as folder:
        found = dict(record(arguments.k, Path(folder)))
    if not arguments.file.exists():
        arguments.file.write_text(json.dumps(found, indent=1))
        print(f"Recorded {len(found)} results.")
        return
    before = json.loads(arguments.file.read_text())
    changed = [name for name, text in found.items() if text != before.get(name)]
    for name in changed:
        old, new = before.get(name, "").splitlines(), found[name].splitlines()
        lines = list(difflib.unified_diff(old, new, name, name, n=0, lineterm=""))
        print(*(line[:200] for line in lines[1:12]), sep="\n")
    print(f"{len(changed)} of {len(found)} results changed.")
    sys.exit(bool(changed))


if __name__ == "__main__":
    main()
