"""Repeat the evaluation of the Bellatrex paper (Dedja et al., 2023) on some of its data sets."""

import argparse
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import friedmanchisquare, studentized_range

import whytree
from benchmarks import bellatrex_tasks as tasks
from benchmarks.protocol import print_table
from whytree._methods.paths.summary import dissimilarity

VARIANTS = {
    "Weighted": {},
    "Simple": {"vectors": "simple"},
    "No pre-selection": {"tree_share": 1.0},
    "No PCA": {"n_dimensions": None},
    "Neither": {"tree_share": 1.0, "n_dimensions": None},
}
METHODS = ["Forest", "Weighted", "Simple", "OOB trees", "Random trees", "Single tree", "Linear"]
ABLATION = ["Weighted", "No pre-selection", "No PCA", "Neither"]
PATHS = ["Weighted", "OOB trees", "Random trees"]
COMPLEXITY = ["Paths", *(f"Splits: {name}" for name in [*PATHS, "Single tree"])]
DISSIMILARITY = [f"Dissimilarity: {name}" for name in PATHS]

# Means over the paper's 89 sets, from the result tables that its authors released.
PUBLISHED = pd.DataFrame(
    [
        [0.8554, 0.8470, 0.8439, 0.7788, 0.7578, 0.7782, 0.7625, 0.8351, 0.8343, 0.8212,
         1.69, 8.62, 9.26, 9.03, 4.44, 0.904, 0.827, 0.856],
        [0.7220, 0.7224, 0.7214, 0.6691, 0.6676, 0.6659, 0.7040, 0.7122, 0.7175, 0.6946,
         2.27, 18.42, 17.78, 17.91, 10.69, 0.835, 0.814, 0.786],
        [0.0679, 0.0674, 0.0673, 0.0772, 0.0788, 0.0832, 0.0942, 0.0684, 0.0668, 0.0707,
         2.28, 22.54, 22.32, 22.30, 8.61, 0.546, 0.417, 0.448],
        [0.8473, 0.7894, 0.7888, 0.7524, 0.7441, 0.7378, 0.5076, 0.7723, 0.7823, 0.7491,
         2.51, 63.00, 61.77, 60.82, 15.56, 0.957, 0.924, 0.938],
        [0.0531, 0.0511, 0.0516, 0.0562, 0.0591, 0.0593, 0.0758, 0.0519, 0.0503, 0.0543,
         2.47, 23.10, 23.48, 23.54, 8.00, 0.715, 0.598, 0.633],
    ],
    index=list(tasks.SETS),
    columns=[*METHODS, *ABLATION[1:], *COMPLEXITY, *DISSIMILARITY],
)  # fmt: skip


def read_paths(tree: Any, X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each row's number of splits in a scikit-learn tree, and its weighted vector."""
    nodes, visits = tree.tree_, tree.decision_path(X.astype(np.float32)).toarray()
    inner = np.flatnonzero(nodes.children_left >= 0)
    shares = np.zeros((nodes.node_count, X.shape[1]))
    shares[inner, nodes.feature[inner]] = nodes.n_node_samples[inner] / nodes.n_node_samples[0]
    return visits[:, inner].sum(axis=1), visits @ shares


def best_out_of_bag(task: str, forest: Any, split: tasks.Split) -> np.ndarray:
    """Order the trees by their score on the rows that they did not see."""
    scores, X = [], split.train.to_numpy()
    for tree, seen in zip(forest.estimators_, forest.estimators_samples_, strict=True):
        unseen = np.setdiff1d(np.arange(len(X)), seen)
        scores.append(
            tasks.score(task, split.y_train[unseen], tasks.predict(task, tree, X[unseen]))
        )
    return np.argsort(scores if task in tasks.VALUES else np.negative(scores), kind="stable")


def tree_baselines(
    task: str, forest: Any, split: tasks.Split, counts: Sequence[int], rng: np.random.Generator
) -> dict[str, float]:
    """Measure the best and random trees, as many for each row as its summary has paths."""
    X, trees, found = split.test.to_numpy(), forest.estimators_, {}
    predictions = np.array([tasks.predict(task, tree, X) for tree in trees])
    lengths, vectors = map(np.array, zip(*(read_paths(tree, X) for tree in trees), strict=True))
    best = best_out_of_bag(task, forest, split)
    for name, chosen in {
        "OOB trees": [best[:k] for k in counts],
        "Random trees": [rng.choice(len(trees), k, replace=False) for k in counts],
    }.items():
        picks = [(own, row) for row, own in enumerate(chosen)]
        means = np.array([predictions[pick].mean(axis=0) for pick in picks])
        found[name] = tasks.score(task, split.y_test, means)
        found[f"Splits: {name}"] = np.mean([lengths[pick].sum() for pick in picks])
        found[f"Dissimilarity: {name}"] = mean([dissimilarity(vectors[pick]) for pick in picks])
    return found


def mean(values: Sequence[float | None]) -> float:
    """Average the values that are defined."""
    return pd.Series(values, dtype=float).mean()


def evaluate(task: str, split: tasks.Split, rng: np.random.Generator) -> dict[str, float]:
    """Measure every method on one split."""
    found, models = (
        {},
        {"Forest": tasks.forest, "Single tree": tasks.single_tree, "Linear": tasks.linear},
    )
    fitted = {
        name: make(task).fit(split.train.to_numpy(), split.y_train) for name, make in models.items()
    }
    X = split.test.to_numpy()
    for name, model in fitted.items():
        found[name] = tasks.score(task, split.y_test, tasks.predict(task, model, X))
    found["Splits: Single tree"] = read_paths(fitted["Single tree"], X)[0].mean()
    explainer = whytree.Explainer(fitted["Forest"], split.train.to_numpy())
    batches = {name: explainer.path_summaries(X, **options) for name, options in VARIANTS.items()}
    for name, batch in batches.items():
        predictions = np.array([summary.prediction for summary in batch]).reshape(len(X), -1)
        found[name] = tasks.score(task, split.y_test, predictions)
    counts = [len(summary.paths) for summary in batches["Weighted"]]
    found["Paths"] = np.mean(counts)
    found["Splits: Weighted"] = mean([summary.complexity for summary in batches["Weighted"]])
    found["Dissimilarity: Weighted"] = mean([s.dissimilarity for s in batches["Weighted"]])
    return found | tree_baselines(task, fitted["Forest"], split, counts, rng)


def print_means(results: pd.DataFrame, columns: Sequence[str], digits: int) -> None:
    """Print each task's means, with the published ones in brackets."""
    means = results.groupby(level=0, sort=False).mean()
    rows = [
        [
            task,
            *(
                f"{means.at[task, c]:.{digits}f} ({PUBLISHED.at[task, c]:.{digits}f})"
                for c in columns
            ),
        ]
        for task in means.index
    ]
    print_table(["Task", *columns], rows)
    print()


def rank_row(name: str, losses: pd.DataFrame) -> list[Any]:
    """Return mean ranks, Friedman's p-value, and Nemenyi's critical difference at level 0.05."""
    sets, k = losses.shape
    critical = studentized_range.ppf(0.95, k, np.inf) * np.sqrt(k * (k + 1) / (12 * sets))
    ranks = [f"{rank:.2f}" for rank in losses.rank(axis=1).mean()]
    p = friedmanchisquare(*losses.to_numpy().T).pvalue
    return [f"{name} ({sets})", *ranks, f"{p:.1g}", f"{critical:.2f}"]


def print_ranks(results: pd.DataFrame) -> None:
    signs = np.where(results.index.isin(tasks.VALUES, level=0), 1, -1)
    losses = results[METHODS].mul(signs, axis=0)
    groups = [*losses.groupby(level=0, sort=False), ("all", losses)]
    print_table(["Task (sets)", *METHODS, "p", "CD"], [rank_row(*group) for group in groups])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="folder of the data sets")
    parser.add_argument("--tasks", nargs="+", choices=list(tasks.SETS), default=list(tasks.SETS))
    options, found = parser.parse_args(), {}
    print_table(["Task", "Set", *METHODS], [])
    for task in options.tasks:
        for name in tasks.SETS[task]:
            rng, splits = (
                np.random.default_rng(0),
                tasks.splits(task, *tasks.load(options.data, task, name)),
            )
            found[task, name] = pd.DataFrame(
                [evaluate(task, split, rng) for split in splits]
            ).mean()
            scores = " | ".join(f"{value:.4f}" for value in found[task, name][METHODS])
            print(f"| {task} | {name} | {scores} |", flush=True)
    results = pd.DataFrame(found).T
    print()
    for columns, digits in [(METHODS, 3), (ABLATION, 4), (COMPLEXITY, 1), (DISSIMILARITY, 2)]:
        print_means(results, columns, digits)
    print_ranks(results)


if __name__ == "__main__":
    main()
