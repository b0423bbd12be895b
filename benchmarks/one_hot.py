"""Time and peak memory of an explainer for one column of very many one-hot categories.

python -m benchmarks.one_hot 100000
"""

import resource
import sys
import time

import lightgbm
import numpy as np
import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import whytree


def main(count):
    rng = np.random.default_rng(0)
    shops = np.concatenate([np.arange(count), rng.integers(0, 200, 20_000)])
    X = pd.DataFrame({"shop": [f"s{i}" for i in shops], "amount": rng.normal(size=len(shops))})
    encoder = (OneHotEncoder(handle_unknown="ignore"), ["shop"])
    model = make_pipeline(
        make_column_transformer(encoder, remainder="passthrough"),
        lightgbm.LGBMClassifier(n_estimators=50, n_jobs=1, verbose=-1),
    ).fit(X, (shops < 200) & (shops % 2 == 0) ^ (X.amount > 1))
    print(f"{count:,} categories. After fitting: {peak()}")
    start = time.process_time()
    explainer = whytree.Explainer(model, X)
    print(f"Explainer: {time.process_time() - start:.1f} s, {peak()}")
    start = time.process_time()
    rule = explainer.rule(X.iloc[-1], effort="fast")
    assert rule.prediction == model.predict(X.tail(1))[0]
    print(f"A rule: {time.process_time() - start:.1f} s, {peak()}")


def peak():
    return f"peak {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024:,.0f} MB"  # on Linux


if __name__ == "__main__":
    main(int(sys.argv[1]))
