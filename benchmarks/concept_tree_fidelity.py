"""Compare concept trees with a CART surrogate of as many splits, on held-out rows.

    python -m benchmarks.concept_tree_fidelity --data FOLDER [--numbers]

FOLDER holds index.csv, which lists the data sets by name, file, task and target.
"""

import argparse
from pathlib import Path

import pandas as pd
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from threadpoolctl import threadpool_limits

from whytree import ConceptTree

SPLITS = 5
MOST_ROWS = 10_000
TREES = {
    "TREPAN": {},
    "TREPAN, unrefined": {"refine": False},
    "TREPAN, 1 literal": {"max_literals": 1},
    "Correlation concepts": {"concepts": "correlation"},
}
# For --numbers: regressors, survival forests' risk scores, and classifiers' probabilities.
NUMBERS = [
    *("airfoil", "auto_mpg", "boston_housing", "computer_hardware", "concrete", "wine_quality_red"),
    *("gbsg2", "whas500"),
    *("german_credit", "heart_statlog"),
]


def data_sets(folder, names):
    index = pd.read_csv(folder / "index.csv")
    chosen = index["name"].isin(names) if names else index["task"].isin(["binary", "multiclass"])
    for entry in index[chosen].itertuples():
        X = pd.read_csv(folder / entry.file, keep_default_na=False, na_values=[""])
        X = X.sample(MOST_ROWS, random_state=0) if len(X) > MOST_ROWS else X
        targets = entry.targets.split("|")
        yield entry.name, entry.task, X.drop(columns=targets), X[targets].squeeze("columns")


def encoded(estimator):
    encoder = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    text = make_column_selector(dtype_exclude="number")
    columns = make_column_transformer((encoder, text), remainder="passthrough")
    return make_pipeline(columns, estimator)


def fitted_forest(task, X, y, seed):
    if task == "survival":
        from sksurv.ensemble import RandomSurvivalForest
        from sksurv.util import Surv

        forest = RandomSurvivalForest(min_samples_leaf=10, low_memory=True, random_state=seed)
        return encoded(forest).fit(X, Surv.from_arrays(y["event"] == 1, y["time"]))
    kind = RandomForestRegressor if task == "regression" else RandomForestClassifier
    return encoded(kind(random_state=seed)).fit(X, y)


def fidelities(task, X, y, seed, numbers, variants):
    X_train, X_test, y_train, _ = train_test_split(X, y, test_size=0.2, random_state=seed)
    forest = fitted_forest(task, X_train, y_train, seed)
    chances = numbers and task == "binary"
    shared = {"max_splits": SPLITS, "response": "probability" if chances else "auto"}
    trees = {
        name: ConceptTree(forest, random_state=seed, **shared, **options).fit(X_train)
        for name, options in variants.items()
    }
    given, wanted = (
        forest.predict_proba(rows)[:, 1] if chances else forest.predict(rows)
        for rows in (X_train, X_test)
    )
    kind = DecisionTreeRegressor if numbers else DecisionTreeClassifier
    cart = encoded(kind(max_leaf_nodes=SPLITS + 1, random_state=seed)).fit(X_train, given)
    scores = [100 * tree.score(X_test, wanted) for tree in [cart, *trees.values()]]
    baseline = 100 * trees["TREPAN"].fidelity_report(X_test).baseline
    return [baseline, *scores, trees["TREPAN"].tree_.n_splits]


def print_row(name, cells):
    print("|", " | ".join([name, *cells]), "|", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", type=Path, required=True, help="the folder of data sets")
    parser.add_argument("--seeds", type=int, default=3, help="how many random splits to average")
    parser.add_argument("--sets", nargs="+", help="names from index.csv")
    parser.add_argument("--numbers", action="store_true", help="imitate numbers, and print R²")
    parser.add_argument("--all-trees", action="store_true", help="add three restricted trees")
    arguments = parser.parse_args()
    trees = TREES if arguments.all_trees else {"TREPAN": {}}
    print_row("Data", ["Constant", "CART", *trees, "TREPAN's splits"])
    print_row("---", ["--:"] * (len(trees) + 3))
    means = []
    names, seeds = arguments.sets or (NUMBERS if arguments.numbers else []), range(arguments.seeds)
    with threadpool_limits(1):
        for name, *data in data_sets(arguments.data, names):
            runs = pd.DataFrame(
                [fidelities(*data, seed, arguments.numbers, trees) for seed in seeds]
            )
            means.append(runs.mean())
            print_row(name, [f"{value:.1f}" for value in means[-1]])
    print_row("**Mean**", [f"**{value:.1f}**" for value in pd.DataFrame(means).mean()])


if __name__ == "__main__":
    main()
