"""What pruning cuts from path summaries, and which conditions stay when the seed changes."""

import argparse
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import whytree
from benchmarks import bellatrex_tasks as tasks
from benchmarks.protocol import print_table


def sides(path: Any) -> set[tuple[str, str]]:
    """Return the columns of a path's conditions, each with the side from which it is limited."""
    found = set()
    for condition, _ in path.steps:
        ends = {"lower": condition.lower, "upper": condition.upper}
        limited = [side for side, end in ends.items() if end is not None]
        found.add((condition.feature, limited[0] if len(limited) == 1 else "any"))
    return found


def staying(first: whytree.Batch, second: whytree.Batch) -> dict[str, float]:
    """Return the shares of shared and of other conditions that the second summaries have too."""
    stays: dict[str, list[bool]] = {"Shared": [], "Other": []}
    for one, other in zip(first, second, strict=True):
        again = set().union(*map(sides, other.paths))
        for path in one.paths:
            shared = {(test.feature, test.side) for test in path.shared}
            for name, side in sides(path):
                is_shared = any(n == name and (s == side or "any" in (s, side)) for n, s in shared)
                stays["Shared" if is_shared else "Other"].append((name, side) in again)
    found = {f"{kind} stay": pd.Series(flags, dtype=float).mean() for kind, flags in stays.items()}
    return {"Shared": len(stays["Shared"]) / sum(map(len, stays.values())), **found}


def measure(task: str, split: tasks.Split, forests: list[Any], rows: int) -> dict[str, float]:
    """Measure on two forests that differ only in their seeds, as their explainers do."""
    X = split.test.to_numpy()[:rows]
    explainers = [
        whytree.Explainer(forest, split.train.to_numpy(), random_state=seed)
        for seed, forest in enumerate(forests)
    ]
    whole = [explainer.path_summaries(X) for explainer in explainers]
    pruned = [explainer.path_summaries(X, prune=True) for explainer in explainers]
    before, after = (np.mean([s.complexity for s in both[0]]) for both in (whole, pruned))
    return {
        "Splits": before,
        "Pruned splits": after,
        "Fewer": 1 - after / before,
        **staying(*whole),
        **{f"Pruned: {name}": share for name, share in staying(*pruned).items()},
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="folder of the data sets")
    parser.add_argument("--rows", type=int, default=30, help="the most rows to explain per set")
    args = parser.parse_args()
    table = []
    for task, names in tasks.SETS.items():
        found = []
        for name in names:
            split = next(tasks.splits(task, *tasks.load(args.data, task, name)))
            forests = [tasks.forest(task).set_params(random_state=seed) for seed in (0, 1)]
            forests = [forest.fit(split.train.to_numpy(), split.y_train) for forest in forests]
            found.append(measure(task, split, forests, args.rows))
        means = pd.DataFrame(found).mean()
        table.append([task, *(f"{mean:.2f}" for mean in means)])
    print_table(["Task", *means.index], table)


if __name__ == "__main__":
    main()
