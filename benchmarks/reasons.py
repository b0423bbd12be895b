"""Reasons: how many adverse rows get a statement, and how fast, beside the tools for SHAP values.

`--peers` needs the packages of `peers.txt`.
"""

import statistics
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import whytree
from benchmarks import deployed
from benchmarks.deployed import Deployed, per_row
from benchmarks.protocol import ROWS, print_table
from whytree._engine.shapley import Shapley
from whytree._explainer import context_of
from whytree._models.rows import read_table

TABLE_ROWS = 2000
STATEMENTS = ["Rows", "Decisive", "Factors needed", "Sufficient", "Either", "Or a wider range"]
SPEEDS = [
    "S, ms",
    "Contributions, S a row",
    "Table, S a row",
    "First call, s",
    "One row, ms",
    "Of it `predict`, ms",
]
PEERS = ["Set", "Tool", "Reference rows", "Once, s", "A row, ms", "Largest difference"]


def timed(call: Callable[[], Any]) -> tuple[Any, float]:
    start = time.process_time()
    return call(), time.process_time() - start


def statements(frame: pd.DataFrame) -> list[str]:
    status, needed = frame["status"], frame["n_decisive"]
    return [
        str(len(frame)),
        str((needed > 0).sum()),
        f"{needed[needed > 0].mean():.1f}",
        str(status.isin(["sufficient", "both"]).sum()),
        f"{status.isin(['decisive', 'sufficient', 'both']).mean():.1%}",
        f"{(status != 'neither').mean():.1%}",
    ]


def speeds(case: Deployed) -> list[str]:
    rows = [case.adverse.iloc[[i]] for i in range(len(case.adverse))]
    case.explainer().reasons(case.adverse)  # loads the kernels
    explainer, table = case.explainer(), case.test.sample(TABLE_ROWS, replace=True, random_state=0)
    first = timed(lambda: explainer.reason(rows[0]))[1]
    one, predict = (
        statistics.median(timed(partial(call, row))[1] for row in rows)
        for call in (explainer.reason, case.model.predict)
    )
    shap = case.shap_seconds()
    ratio = per_row(lambda: explainer.reasons(table).to_frame(), len(table)) / shap
    values = per_row(lambda: explainer.contributions(table).values, len(table)) / shap
    return [
        f"{1e3 * shap:.2f}",
        f"{values:.3f}",
        f"{ratio:.2f}",
        f"{first:.2f}",
        f"{1e3 * one:.0f}",
        f"{1e3 * predict:.0f}",
    ]


def binary_sets(folder: Path) -> list[list[str]]:
    """The first held-out rows that are given the rarer class, for two models of each set."""
    lines, index = [], pd.read_csv(folder / "index.csv")
    for entry in index[index["task"] == "binary"].itertuples():
        X = pd.read_csv(folder / entry.file, nrows=5000)
        y = X.pop(entry.targets)
        texts = [column for column in X if X[column].dtype.kind not in "iuf"]
        X = X.astype(dict.fromkeys(texts, "category"))
        encode = make_column_transformer(
            (OneHotEncoder(handle_unknown="ignore", sparse_output=False), texts),
            remainder="passthrough",
        )
        train, test, y_train, _ = train_test_split(X, y, test_size=0.3, random_state=0)
        boosted = LGBMClassifier(n_estimators=300, learning_rate=0.05, n_jobs=1, verbose=-1)
        forest = make_pipeline(encode, RandomForestClassifier(min_samples_leaf=3, random_state=0))
        for kind, model in {"LightGBM": boosted, "forest": forest}.items():
            model.fit(train, y_train)
            adverse = test[model.predict(test) == y.value_counts().idxmin()].head(ROWS)
            if len(adverse):
                frame = whytree.Explainer(model, train).reasons(adverse).to_frame()
                lines.append([f"{entry.name}, {kind}", *statements(frame)])
    return lines


def peers(name: str, case: Deployed) -> list[list[str]]:
    """Contributions alone. The peers take no native categories, so the model is fitted on codes."""
    import shap
    from woodelf import WoodelfExplainer

    train, test = (
        frame.apply(lambda c: c.cat.codes if c.dtype == "category" else c).astype(float)
        for frame in (case.train, case.test.sample(TABLE_ROWS, replace=True, random_state=0))
    )
    model = clone(case.model)
    if "enable_categorical" in model.get_params():
        model.set_params(enable_categorical=False)
    context = context_of(whytree.Explainer(model.fit(train, case.y_train), train))

    def ours(reference: pd.DataFrame) -> Callable[[pd.DataFrame], np.ndarray]:
        prepared = Shapley.of(
            context.ensemble.trees, np.ones(1), read_table(context, reference)[0].points
        )
        return lambda rows: prepared.values(read_table(context, rows)[0].points)

    def interventional(reference: pd.DataFrame) -> Callable[[pd.DataFrame], np.ndarray]:
        explainer = shap.TreeExplainer(model, reference, feature_perturbation="interventional")
        return partial(explainer.shap_values, check_additivity=False)

    def woodelf(reference: pd.DataFrame) -> Callable[[pd.DataFrame], np.ndarray]:
        return WoodelfExplainer(model, reference).shap_values

    lines = []
    ours(train[:5])(test[:5])
    for tool, prepare, reference, rows in (
        ("whytree", ours, train, test),
        ("`shap`, interventional", interventional, train[:100], test[:100]),
        ("`woodelf-explainer`", woodelf, train, test),
    ):
        explain, once = timed(partial(prepare, reference))
        values, seconds = timed(partial(explain, rows))
        exact = ours(reference)(rows)
        gap = np.abs(np.asarray(values) - exact).max() / np.abs(exact).max()
        cells = [f"{len(reference):,}", f"{once:.2f}", f"{1e3 * seconds / len(rows):.3f}"]
        lines.append([name, tool, *cells, f"{gap:.0e}"])
    return lines


def main() -> None:
    options = deployed.parser(__doc__)
    options.add_argument("--binary", action="store_true", help="statements on every binary set")
    options.add_argument("--peers", action="store_true", help="contributions beside other tools")
    args = options.parse_args()
    if args.binary:
        print_table(["Set", *STATEMENTS], binary_sets(args.data))
        return
    cases = {name: deployed.fit(name, args.data) for name in args.sets}
    if args.peers:
        print_table(PEERS, [line for name, case in cases.items() for line in peers(name, case)])
        return
    frames = {name: c.explainer().reasons(c.adverse).to_frame() for name, c in cases.items()}
    print_table(["Set", *STATEMENTS], [[name, *statements(f)] for name, f in frames.items()])
    print_table(["Set", *SPEEDS], [[name, *speeds(case)] for name, case in cases.items()])


if __name__ == "__main__":
    main()
