"""Compare segments with CART and with RIPPER, as descriptions of a model's rarer answer.

    python -m benchmarks.segments --data FOLDER [--unseen] [--ripper]

RIPPER is the package wittgenstein, from peers.txt.
"""

import argparse
import time
from pathlib import Path

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier
from sklearn.metrics import f1_score
from sklearn.model_selection import train_test_split
from sklearn.tree import DecisionTreeClassifier

import whytree
from benchmarks.protocol import print_table
from whytree._proofs.draws import draw_rows

FILES = {
    "Adult": "adult.csv.gz",
    "Banknote": "banknote.csv",
    "German credit": "binary/german_credit.csv",
    "Loans": "binary/loans.csv.gz",
    "Titanic": "binary/titanic.csv",
}
RULES, CONDITIONS, DRAWS = 5, 4, 16_384


def load(path):
    X = pd.read_csv(path, keep_default_na=False, na_values=[""])
    y = pd.factorize(X.pop(X.columns[-1]), sort=True)[0]
    X = X.astype({column: "category" for column in X if X[column].dtype.kind not in "biuf"})
    return X, y == int(y.mean() < 0.5)


def cart(X, flags, new, tuned):
    """Take a tree's positive leaves, at most RULES of them, or those that give the best F1."""
    dummies = pd.get_dummies(X)
    tree = DecisionTreeClassifier(max_depth=CONDITIONS, random_state=0).fit(dummies, flags)
    leaves = pd.Series(flags).groupby(tree.apply(dummies)).agg(["sum", "count"])

    def chosen(price):
        gains = leaves["sum"] - price * leaves["count"]
        return leaves.loc[gains[gains > 0].nlargest(RULES).index]

    def f1(taken):
        return taken["sum"].sum() / (taken["count"].sum() + flags.sum())

    taken = max(map(chosen, np.linspace(0.1, 0.5, 21) if tuned else [0.5]), key=f1)
    return np.isin(tree.apply(pd.get_dummies(new)), taken.index)


def with_draws(X, seed):
    """Add rows that are drawn as the search draws them."""
    rows = draw_rows(*X.shape, DRAWS, np.random.default_rng(seed))
    drawn = pd.DataFrame({name: X[name].array[own] for name, own in zip(X, rows, strict=True)})
    return pd.concat([X, drawn], ignore_index=True)


def ripper(X, flags, new):
    from wittgenstein import RIPPER

    def filled(table):  # it takes neither gaps nor pandas categories
        text = {name: table[name].astype(object) for name in X.select_dtypes("category")}
        return table.assign(**text).fillna(X.median(numeric_only=True)).fillna("missing")

    learner = RIPPER(max_rules=RULES, max_rule_conds=CONDITIONS, random_state=0)
    learner.fit(filled(X).reset_index(drop=True), flags.astype(int), pos_class=1)
    return np.array(learner.predict(filled(new).reset_index(drop=True)), bool)


def run(X, y, seed, arguments):
    train, new, y_train, _ = train_test_split(X, y, test_size=0.3, random_state=seed)
    given = train
    if arguments.unseen:
        train, given, y_train, _ = train_test_split(train, y_train, test_size=0.6, random_state=0)
    model = LGBMClassifier(n_estimators=300, n_jobs=1, verbose=-1).fit(train, y_train)
    explainer = whytree.Explainer(model, train, random_state=seed)
    explainer.segments(given.head(50))  # loads the kernels
    start = time.process_time()
    found = explainer.segments(given, max_rules=RULES, max_conditions=CONDITIONS)
    seconds = time.process_time() - start
    flags, wanted, more = model.predict(given), model.predict(new), with_draws(given, seed)
    answers = {
        "Segments": found.covers(new),
        "CART": cart(given, flags, new, tuned=False),
        "CART, helped": cart(more, model.predict(more), new, tuned=True),
    }
    if arguments.ripper:
        answers["RIPPER"] = ripper(given, flags, new)
    precision = wanted[answers["Segments"]].mean()
    return {name: f1_score(wanted, inside) for name, inside in answers.items()} | {
        "Conditions": sum(len(segment.conditions) for segment in found),
        "Printed precision": found.precision,
        "On new rows": precision,
        "Largest gap": abs(found.precision - precision),
        "Seconds": seconds,
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", type=Path, required=True, help="folder of the data sets")
    parser.add_argument("--sets", nargs="+", choices=list(FILES), default=list(FILES))
    parser.add_argument("--seeds", type=int, default=3, help="how many random splits to average")
    parser.add_argument("--unseen", action="store_true", help="describe rows kept from the model")
    parser.add_argument("--ripper", action="store_true", help="also run RIPPER, which is slow")
    arguments = parser.parse_args()
    means = {}
    for name in arguments.sets:
        X, y = load(arguments.data / FILES[name])
        runs = pd.DataFrame([run(X, y, seed, arguments) for seed in range(arguments.seeds)])
        means[name] = runs.mean().to_dict() | {"Largest gap": runs["Largest gap"].max()}
    table = pd.DataFrame(means).T
    table.loc["Mean"] = table.mean()
    rows = table.round(3).round({"Conditions": 0, "Seconds": 1}).itertuples()
    print_table(["Data", *table], list(rows))


if __name__ == "__main__":
    main()
