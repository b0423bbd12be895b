"""Reasons: how many adverse rows get a statement."""

from pathlib import Path

import pandas as pd
from lightgbm import LGBMClassifier
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import whytree
from benchmarks import deployed
from benchmarks.protocol import ROWS, print_table

STATEMENTS = ["Rows", "Decisive", "Factors needed", "Sufficient", "Either", "Or a wider range"]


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


def main() -> None:
    options = deployed.parser(__doc__)
    options.add_argument("--binary", action="store_true", help="statements on every binary set")
    args = options.parse_args()
    if args.binary:
        print_table(["Set", *STATEMENTS], binary_sets(args.data))
        return
    cases = {name: deployed.fit(name, args.data) for name in args.sets}
    frames = {name: c.explainer().reasons(c.adverse).to_frame() for name, c in cases.items()}
    print_table(["Set", *STATEMENTS], [[name, *statements(f)] for name, f in frames.items()])


if __name__ == "__main__":
    main()
