"""Threads, processes and a Dask cluster all give each row the rule that it gets alone."""

import multiprocessing
import os
import signal
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import dask.dataframe
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder
from sklearn.tree import DecisionTreeClassifier

import whytree
from tests.cli import loans
from tests.cli.loans import MODEL, X, refusal, stored, succeed
from whytree._cli import whole_table
from whytree._models.context import Context
from whytree._runs import workers
from whytree._runs.staging import Staging

EXPLAIN = ("explain", "data.csv", *MODEL, "--out", "out", "--part-rows", "10")


@pytest.fixture(scope="module")
def client():
    loans.rules()  # the workers find the kernels compiled
    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **local) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


def after_the_first_part(monkeypatch, action):
    def write(staging, number, *rest, write=Staging.write):
        write(staging, number, *rest)
        if number == 0:
            action()

    monkeypatch.setattr(Staging, "write", write)


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_threads(n_jobs):
    succeed(*EXPLAIN, "--n-jobs", n_jobs)
    assert list(whytree.read_rules("out")) == loans.rules()


def test_a_new_process_loads_nothing_heavy_before_it_takes_its_job():
    code = "import sys, whytree._runs.workers; print(*sys.modules)"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert "whytree._runs.workers" in done.stdout.split()
    assert not {"numpy", "pandas", "numba", "pyarrow"}.intersection(done.stdout.split())


def test_processes_and_the_death_of_one(monkeypatch):
    others = set(multiprocessing.active_children())
    monkeypatch.setattr(whole_table, "_FEWEST_ROWS_FOR_PROCESSES", 0)
    with monkeypatch.context() as patch:
        after_the_first_part(
            patch, lambda: ({*multiprocessing.active_children()} - others).pop().kill()
        )
        assert "A worker process died" in refusal(*EXPLAIN, "--n-jobs", 2)
    succeed(*EXPLAIN, "--n-jobs", 2, "--resume")
    assert list(whytree.read_rules("out")) == loans.rules()
    assert set(multiprocessing.active_children()) == others


def test_one_explainer_serves_several_threads_at_once():
    calls = [("rule", {}), ("rule", {"effort": "shortest"}), ("counterfactual", {})] * 2

    def explain(explainer, method, options):
        return stored(getattr(explainer, method)(X.iloc[i], **options) for i in range(30))

    fresh = whytree.Explainer(loans.model, X)  # the threads also race to fill its caches
    with ThreadPoolExecutor(len(calls)) as pool:
        together = list(pool.map(lambda call: explain(fresh, *call), calls))
    assert together == [explain(loans.explainer(), *call) for call in calls]


@pytest.mark.parametrize(
    ("method", "plural", "options"),
    [
        ("rule", "rules", {"effort": "fast"}),
        ("lionforests", "lionforests_rules", {}),
        ("paths", "path_summaries", {}),
        ("contributions", "contributions", {}),
        ("counterfactual", "counterfactuals", {}),
    ],
)
def test_a_dask_frame(client, method, plural, options):
    rows = X[:40].assign(city=[np.nan, *X["city"][1:40]], extra=1).set_axis(range(100, 140))
    frame = dask.dataframe.from_pandas(rows, npartitions=4)
    lazy = whytree.explain_dask(loans.explainer(), frame, method=method, **options)
    found = client.compute(lazy).result()
    expected = getattr(loans.explainer(), plural)(rows, **options).to_frame()
    assert found.dtypes.equals(lazy.dtypes)
    pd.testing.assert_frame_equal(found, expected.assign(error=None).astype(found.dtypes))


def test_explain_dask_checks_at_once_and_works_later():
    frame = dask.dataframe.from_pandas(X.assign(income=np.inf), npartitions=2)
    for arguments, options, message in [
        (frame.drop(columns="age"), {}, "lacks the column 'age'"),
        (frame, {"effort": "great"}, "effort must be"),
        (frame, {"method": "shap"}, "method must be"),
        (X, {}, "Dask DataFrame"),
    ]:
        with pytest.raises(whytree.WhytreeError, match=message):
            whytree.explain_dask(loans.explainer(), arguments, **options)
    lazy = whytree.explain_dask(loans.explainer(), frame)
    assert lazy.partitions[0].compute(scheduler="sync").error.str.contains("not accept").all()


def test_spellings_of_missing_that_dask_merges_are_not_guessed():
    table = pd.DataFrame({"c": pd.Series(["a", np.nan, None], dtype=object)})
    model = make_pipeline(OneHotEncoder(), DecisionTreeClassifier()).fit(table, [0, 1, 2])
    explainer = whytree.Explainer(model, table)

    def predictions(rows):
        lazy = whytree.explain_dask(explainer, dask.dataframe.from_pandas(rows), effort="fast")
        return lazy.compute(scheduler="sync")["prediction"].tolist()

    assert predictions(table[:1]) == [0]
    with pytest.raises(whytree.WhytreeError, match="NaN and None look alike"):
        predictions(table)
    with dask.config.set({"dataframe.convert-string": False}):
        assert predictions(table) == [0, 1, 2]


def is_one(table):
    return table == 1


@pytest.mark.parametrize("values", [[True, False], [1, 2]])
def test_an_opaque_step_gets_the_objects_that_dask_turned_into_text(values):
    table = pd.DataFrame({"c": pd.Series(values, dtype=object)})
    model = make_pipeline(FunctionTransformer(is_one), DecisionTreeClassifier()).fit(table, [1, 0])
    frame = dask.dataframe.from_pandas(table)
    lazy = whytree.explain_dask(whytree.Explainer(model, table), frame, effort="fast")
    assert lazy.compute(scheduler="sync")["prediction"].tolist() == [1, 0]


def test_the_explainer_is_unpickled_once_for_all_partitions(monkeypatch):
    loaded = []

    def restore(context, state):
        loaded.append(context)
        vars(context).update(state)

    lazy = whytree.explain_dask(loans.explainer(), dask.dataframe.from_pandas(X, npartitions=6))
    monkeypatch.setattr(Context, "__setstate__", restore, raising=False)
    assert len(lazy.compute(scheduler="threads")) == len(X)
    assert len(loaded) == 1


def test_a_scheduler_that_does_not_answer_is_named(monkeypatch, folder):
    monkeypatch.setattr(workers, "_CONNECT_SECONDS", 0.2)
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{silent.getsockname()[1]}"
        assert f"No Dask scheduler answers at {address!r}" in refusal(
            *EXPLAIN, "--scheduler", address
        )
    assert not [*folder.glob("out*")]


def test_the_command_on_a_cluster_that_loses_a_worker(client, monkeypatch):
    address, pids = client.scheduler.address, client.run(os.getpid)
    succeed(*EXPLAIN, "--scheduler", address)
    assert list(whytree.read_rules("out")) == loans.rules()
    after_the_first_part(monkeypatch, lambda: os.kill(min(pids.values()), signal.SIGKILL))
    succeed(*EXPLAIN, "--scheduler", address, "--overwrite")
    assert list(whytree.read_rules("out")) == loans.rules()
    assert min(pids.values()) not in client.run(os.getpid).values()
