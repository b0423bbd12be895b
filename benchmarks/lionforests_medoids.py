"""How much Banknote's feature reduction by clustering alone depends on the seed and the medoids."""

import argparse
from pathlib import Path

import numpy as np
from sklearn.ensemble import RandomForestClassifier

import whytree
from benchmarks.protocol import FORESTS, load

if __name__ == "__main__":
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("--data", type=Path, required=True, help="folder of the data sets")
    options.add_argument("--rows", type=int, default=300, help="how many rows to explain")
    options.add_argument("--seeds", type=int, default=20)
    options.add_argument("--n-medoids", type=int, help="by default, the published 35")
    args = options.parse_args()
    X, y = load("Banknote", args.data)
    model = RandomForestClassifier(random_state=0, **FORESTS["Banknote"]).fit(X, y)
    rows, found = X.sample(args.rows, random_state=0), []
    for seed in range(args.seeds):
        rules = whytree.Explainer(model, rows, random_state=seed).lionforests_rules(
            rows, steps=["clustering"], guarantee="quorum", n_medoids=args.n_medoids
        )
        found.append(100 * (1 - sum(map(len, rules)) / sum(r.n_columns_before for r in rules)))
    print("Feature reduction by seed, in order:", np.sort(found).round(1))
    print(f"Mean: {np.mean(found):.2f}")
