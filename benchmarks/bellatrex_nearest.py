"""Compare path summaries with the one tree whose prediction is nearest the forest's."""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd

import whytree
from benchmarks import bellatrex_tasks as tasks
from benchmarks.bellatrex import read_paths
from benchmarks.protocol import print_table


def compare(task: str, split: tasks.Split) -> dict[str, float]:
    """Measure both on one split. Gaps are in standard deviations of the forest's answers."""
    train, X, rows = split.train.to_numpy(), split.test.to_numpy(), np.arange(len(split.test))
    forest = tasks.forest(task).fit(train, split.y_train)
    wanted = tasks.predict(task, forest, X)
    trees = np.array([tasks.predict(task, tree, X) for tree in forest.estimators_])
    nearest = np.linalg.norm(trees - wanted, axis=2).argmin(axis=0)
    lengths = np.array([read_paths(tree, X)[0] for tree in forest.estimators_])
    summaries = whytree.Explainer(forest, train).path_summaries(X)
    answers = {
        "summary": np.array([summary.prediction for summary in summaries]).reshape(len(X), -1),
        "nearest tree": trees[nearest, rows],
    }
    spread = np.linalg.norm(wanted.std(axis=0))
    gaps = {name: np.linalg.norm(a - wanted, axis=1).mean() / spread for name, a in answers.items()}
    return {
        "Nearest tree is closer": gaps["nearest tree"] < gaps["summary"],
        **{f"Gap: {name}": gap for name, gap in gaps.items()},
        **{f"Score: {name}": tasks.score(task, split.y_test, a) for name, a in answers.items()},
        "Splits: summary": np.mean([summary.complexity for summary in summaries]),
        "Splits: nearest tree": lengths[nearest, rows].mean(),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="folder of the data sets")
    folder, rows = parser.parse_args().data, []
    for task, names in tasks.SETS.items():
        splits = [next(tasks.splits(task, *tasks.load(folder, task, name))) for name in names]
        found = pd.DataFrame([compare(task, split) for split in splits])
        closer = f"{found.iloc[:, 0].sum()} of {len(found)} sets"
        rows.append([task, closer, *(f"{mean:.3g}" for mean in found.iloc[:, 1:].mean())])
    print_table(["Task", *found], rows)


if __name__ == "__main__":
    main()
