"""Reproduce Table 2 of the Concept Tree paper on FRED-MD.

    python -m benchmarks.concept_tree_fred --data FOLDER

FOLDER holds fred_md/fred_md.csv and fred_md/groups.csv.
"""

import argparse
import time
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import KFold
from sklearn.tree import DecisionTreeClassifier
from threadpoolctl import threadpool_limits

from whytree import ConceptTree

LITERALS = (1, 3, 5)
# Accuracy and fidelity in percent, for at most 1, 3 and 5 literals.
PAPER = {
    "Expert concepts": ((63, 65), (69, 76), (71, 73)),
    "Correlation concepts": ((68, 71), (72, 75), (70, 71)),
    "TREPAN": ((75, 74), (68, 72), (67, 71)),
}
PAPER_SETTINGS = {"min_sample": 100, "beam_width": 1, "refine": False}
BASELINES = {
    "The commonest answer": (0, DummyClassifier()),
    "CART, 1 split": (1, DecisionTreeClassifier(max_depth=1, random_state=0)),
    "CART, 5 splits": (1, DecisionTreeClassifier(max_leaf_nodes=6, random_state=0)),
}
TRANSFORMS = {
    1: lambda x: x,
    2: lambda x: x.diff(),
    3: lambda x: x.diff().diff(),
    4: np.log,
    5: lambda x: np.log(x).diff(),
    6: lambda x: np.log(x).diff().diff(),
    7: lambda x: (x / x.shift() - 1).diff(),
}


def load(folder):
    """Return the transformed series, whether unemployment did not fall, and the expert groups."""
    table = pd.read_csv(folder / "fred_md" / "fred_md.csv", index_col=0)
    codes, levels = table.iloc[0], table.iloc[1:].dropna(how="all")
    X = pd.DataFrame({name: TRANSFORMS[int(codes[name])](levels[name]) for name in levels}).iloc[2:]
    # The transformed unemployment rate is the very change that defines the target.
    y = (X.pop("UNRATE") >= 0).astype(int)
    groups = pd.read_csv(folder / "fred_md" / "groups.csv").query("series != 'UNRATE'")
    if ungrouped := set(X.columns) - set(groups["series"]):
        raise SystemExit(f"groups.csv gives no group for {sorted(ungrouped)}.")
    return X, y, groups


def timed(fit, *data):
    start = time.process_time()
    return fit(*data), time.process_time() - start


def run_fold(X, y, groups, train, test, options):
    X = X.fillna(X.iloc[train].median())
    X_train, X_test, y_test = X.iloc[train], X.iloc[test], y.iloc[test]
    forest = RandomForestClassifier(200, random_state=0)
    _, forest_time = timed(forest.fit, X_train, y.iloc[train])
    given, wanted = forest.predict(X_train), forest.predict(X_test)

    def figures(method, literals, tree, seconds, longest):
        return {
            "method": method,
            "literals": literals,
            "accuracy": 100 * tree.score(X_test, y_test),
            "fidelity": 100 * tree.score(X_test, wanted),
            "longest": longest,
            "time": seconds / forest_time,
            "forest": 100 * forest.score(X_test, y_test),
        }

    for method, (literals, baseline) in BASELINES.items():
        yield figures(method, literals, *timed(baseline.fit, X_train, given), literals)
    for method, concepts in zip(PAPER, (groups, "correlation", None), strict=True):
        for literals in LITERALS:
            tree = ConceptTree(forest, concepts=concepts, max_literals=literals, **options)
            _, seconds = timed(tree.fit, X_train)
            lengths = [len(node.test.literals) for node in tree.tree_.nodes if node.test]
            yield figures(method, literals, tree, seconds, max(lengths, default=0))


def spread(values):
    return f"{values.mean():.1f} ± {values.std(ddof=0):.0f}"


def report(results):
    print(f"Forest accuracy: {spread(results['forest'])}\n")
    print("| Tree | Literals | Most used | Accuracy | Paper | Fidelity | Paper | Fit / forest's |")
    print("|---|--:|--:|--:|--:|--:|--:|--:|")
    for (method, literals), cell in results.groupby(["method", "literals"], sort=False):
        accuracy, fidelity = (
            PAPER[method][LITERALS.index(literals)] if method in PAPER else ("", "")
        )
        print(
            f"| {method} | {literals} | {cell['longest'].max()} | {spread(cell['accuracy'])} "
            f"| {accuracy} | {spread(cell['fidelity'])} | {fidelity} | {cell['time'].max():.2f} |"
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", type=Path, required=True, help="the folder of data sets")
    parser.add_argument(
        "--paper-settings", action="store_true", help="100 rows a node, greedy and unrefined"
    )
    arguments = parser.parse_args()
    options = PAPER_SETTINGS if arguments.paper_settings else {}
    X, y, groups = load(arguments.data)
    print(f"{len(X)} months, {X.shape[1]} series")
    with threadpool_limits(1):
        folds = [run_fold(X, y, groups, *fold, options) for fold in KFold(5).split(X)]
        report(pd.DataFrame([result for fold in folds for result in fold]))


if __name__ == "__main__":
    main()
