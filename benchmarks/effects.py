"""Effects: how long a model's summary takes, beside the tools for SHAP values and dependence.

`--peers` needs the packages of `peers.txt`.
"""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
import xgboost
from sklearn.ensemble import RandomForestRegressor

import whytree
from benchmarks import deployed
from benchmarks.deployed import per_row
from benchmarks.protocol import fitted, going_on, print_table

SHAP_ROWS = 1500
FEW_ROWS = 10  # from which the slow tools' times are scaled up
OURS = ["`effects()`", "And its text", "And every column"]
THEIRS = ["TreeSHAP", "`pred_interactions`", "Woodelf: columns, pairs"]


def seconds(call: Callable[[], Any]) -> float:
    return per_row(call, 1, repeats=1)


def ours(model: Any, X: pd.DataFrame) -> list[str]:
    """The running time of a first call, of its summary, and of all its columns' tables."""
    explainer = whytree.Explainer(model, X)
    found = []
    call = seconds(lambda: found.append(explainer.effects()))
    [effects] = found
    text = call + seconds(lambda: str(effects))
    every = text + seconds(lambda: [effects[name].to_frame() for name in effects])
    return [f"{time:.2f}" for time in (call, text, every)]


def pred_interactions(model: Any, X: pd.DataFrame) -> str:
    if not isinstance(model, xgboost.XGBModel):
        return ""
    rows = xgboost.DMatrix(X.head(FEW_ROWS), enable_categorical=True)
    call = partial(model.get_booster().predict, rows, pred_interactions=True)
    return f"{SHAP_ROWS * per_row(call, FEW_ROWS):.0f}"


def boosted(case: deployed.Deployed) -> list[str]:
    shap = f"{SHAP_ROWS * case.shap_seconds():.2f}"
    return [*ours(case.model, case.train), shap, pred_interactions(case.model, case.train)]


def california(folder: Path, peers: bool) -> list[str]:
    X = pd.read_csv(folder / "regression" / "california_housing.csv.gz").astype(float)
    y = X.pop("medianHouseValue")
    model = xgboost.XGBRegressor(n_estimators=100, max_depth=6, n_jobs=1).fit(X, y)
    cells = boosted(deployed.Deployed(model, X, X, y, y, None))
    if not peers:
        return [*cells, ""]
    from woodelf.pdp import woodelf_pdp, woodelf_pdp_joint

    columns = seconds(lambda: woodelf_pdp(model, X, verbose=False))
    pairs = seconds(lambda: woodelf_pdp_joint(model, X, k=5, verbose=False))
    return [*cells, f"{columns:.2f}, {pairs:.2f}"]


def forest(folder: Path, peers: bool) -> list[str]:
    """A default random forest on Houses, with the categories as codes."""
    train, _, y, _ = deployed.split("Houses", folder)
    X = deployed.as_codes(train)
    model, _ = fitted(RandomForestRegressor(random_state=0), X, y)
    if not peers:
        return [*ours(model, X), "", "", ""]
    import shap

    call = partial(shap.TreeExplainer(model).shap_values, X.head(FEW_ROWS), check_additivity=False)
    return [*ours(model, X), f"{SHAP_ROWS * per_row(call, FEW_ROWS):.0f}", "", ""]


def main() -> None:
    options = deployed.parser(__doc__)
    options.add_argument("--peers", action="store_true", help="also time shap and Woodelf")
    args = options.parse_args()
    boosted(deployed.fit("Small", args.data))  # loads the kernels
    lines = []
    for name in args.sets:
        with going_on(name):
            lines.append([name, *boosted(deployed.fit(name, args.data)), ""])
    for name, case in (("California", california), ("Houses, forest", forest)):
        with going_on(name):
            lines.append([name, *case(args.data, args.peers)])
    print_table(["Case", *OURS, *THEIRS], lines)


if __name__ == "__main__":
    main()
