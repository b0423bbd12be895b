"""CatBoost with `cat_features` and its defaults: what reading and explaining it cost.

Each rule is attacked through the model's own `predict`.
"""

import sys
import time
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from catboost import CatBoostClassifier, CatBoostRegressor

from benchmarks import deployed
from benchmarks.protocol import Case, print_table, timed
from benchmarks.sweep import CATBOOST, is_broken
from whytree._explainer import context_of

ROWS = 10
HEADER = [
    *("Set", "Nodes, unrolled", "Explainer, s", "Fast rule: length, ms", "Rule: length, ms"),
    *("Reason: factors, ms", "Broken rules"),
]


def fit(name: str, folder: Path) -> deployed.Deployed:
    """Fit 1,000 trees. CatBoost takes no missing category, so that gets a name."""
    train, test, y_train, y_test = deployed.split(name, folder)
    text, cut_off = list(train.select_dtypes("category")), deployed.RECIPES[name][-1]
    rows = pd.concat([train, test]).astype(dict.fromkeys(text, object))
    rows = rows.fillna(dict.fromkeys(text, "none")).astype(dict.fromkeys(text, "category"))
    train, test = rows.iloc[: len(train)], rows.iloc[len(train) :]
    kind = CatBoostRegressor if cut_off is None else CatBoostClassifier
    model = kind(cat_features=text, **CATBOOST).fit(train, y_train)
    return deployed.Deployed(model, train, test, y_train, y_test, cut_off)


def measure(name: str, case: deployed.Deployed) -> list[Any]:
    start = time.process_time()
    explainer = case.explainer()
    seconds, nodes = time.process_time() - start, context_of(explainer).ensemble.trees.nodes
    line, rules = [name, f"{len(nodes):,}", f"{seconds:.1f}"], []
    rows = [case.adverse.iloc[[i]] for i in range(ROWS)]
    for effort in ("fast", "balanced"):
        found, seconds = timed(lambda row, e=effort: explainer.rule(row, effort=e), rows)
        line.append(f"{np.mean([*map(len, found)]):.1f}, {1000 * seconds:.0f}")
        rules += found
    reasons, seconds = timed(explainer.reason, rows)
    line.append(f"{np.mean([len(r.factors) for r in reasons]):.1f}, {1000 * seconds:.0f}")
    attacked, rng = Case(name, case.model, case.train, case.test, 0), np.random.default_rng(0)
    return [*line, sum(is_broken(attacked, rule, rng) for rule in rules)]


def main() -> int:
    parser = deployed.parser(__doc__)
    parser.set_defaults(sets=["Loans", "Census", "Houses"])
    options = parser.parse_args()
    lines = [measure(name, fit(name, options.data)) for name in options.sets]
    print_table(HEADER, lines)
    return int(any(line[-1] for line in lines))


if __name__ == "__main__":
    sys.exit(main())
