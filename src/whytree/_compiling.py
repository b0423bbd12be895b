"""Compile every kernel ahead of its first use, by running each method on a tiny model."""

import subprocess
import sys
from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd
from sklearn.ensemble import RandomForestClassifier

from whytree._explainer import Explainer, context_of
from whytree._methods.calls import plan_of
from whytree._methods.registry import METHODS, About
from whytree._options import Options
from whytree._proofs.plan import explain_table
from whytree._running import thread_count, thread_pool

_MOST_PROCESSES = 4  # beyond these, all would be compiling the kernels that they share
_ROWS = 8  # enough to meet the easy rows and the hard ones


def compile_kernels(*, n_jobs: int | None = -1) -> None:
    """Compile every method now, so that no later call waits for it.

    The compiled code is kept on disk, beside the package or in ``NUMBA_CACHE_DIR``, for this
    Python, this Numba and this kind of processor. Once it is there, the call only loads it, so a
    service can make it as it starts.

    Parameters
    ----------
    n_jobs : int, default -1
        Processes that compile side by side; -1 for all cores.
    """
    count = min(thread_count(n_jobs), _MOST_PROCESSES)
    # This process takes one share, and then loads the others'. It also reports any error.
    commands = [[sys.executable, "-m", __name__, str(i), str(count)] for i in range(1, count)]
    with thread_pool(count) as pool:
        others = pool.map(partial(subprocess.run, capture_output=True, check=False), commands)
        _run(0, count)
        list(others)
    if count > 1:
        _run(0, 1)


def _run(share: int, count: int) -> None:
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.integers(0, 12, (400, 4)).astype(float), columns=[*"abcd"])
    y = X.sum(axis=1) + rng.normal(size=len(X)) > 22
    model = RandomForestClassifier(12, max_depth=5, random_state=0).fit(X, y)
    for call in _calls(Explainer(model, X), X)[share::count]:
        call()


def _calls(explainer: Explainer, X: pd.DataFrame) -> list[Callable[[], object]]:
    data = {About.ROW: [X.iloc[0]], About.TABLE: [X], About.MODEL: []}
    calls: list[Callable[[], object]] = []
    for method in METHODS.values():
        for keywords in method.warm_ups:
            if method.about is About.EACH_ROW:
                calls.append(partial(_explain_rows, explainer, method.options.of(keywords), X))
            else:
                call = getattr(explainer, method.options.call)
                calls.append(partial(call, *data[method.about], **keywords))
    return calls


def _explain_rows(explainer: Explainer, options: Options, X: pd.DataFrame) -> None:
    context = context_of(explainer)
    explain_table(context, plan_of(context, options), X[:_ROWS])


if __name__ == "__main__":
    _run(int(sys.argv[1]), int(sys.argv[2]))
