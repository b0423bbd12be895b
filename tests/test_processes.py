"""Explainers and results in other processes: forked, or pickled."""

import copy
import copyreg
import io
import multiprocessing
import pickle
import threading

import numpy as np
import pandas as pd
import pytest
from numba.core.compiler_lock import global_compiler_lock
from sklearn.tree import DecisionTreeClassifier

import whytree
from whytree._models.context import Context
from whytree._models.live import on_one_thread
from whytree._release import SameRelease

X = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 2)), columns=["a", "b"])
MODEL = DecisionTreeClassifier(max_depth=2, random_state=0).fit(X, X.a > 0)
LOCKS = {
    "the model": on_one_thread,
    "the compiler": lambda: global_compiler_lock,
    "a cached property": lambda: getattr(Context.distributions, "lock", threading.Lock()),
}


def explain():
    with global_compiler_lock:  # as when a kernel is first used
        whytree.Explainer(MODEL, X).rule(X.iloc[0], effort="fast")


@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
@pytest.mark.parametrize("held", LOCKS)
def test_a_child_that_is_forked_while_a_thread_holds_a_lock_can_explain(held):
    explain()
    inside = threading.Event()
    forked = threading.Event()

    def hold():
        with LOCKS[held]():
            inside.set()
            forked.wait(0.3)  # a fork may wait for the lock

    thread = threading.Thread(target=hold)
    thread.start()
    inside.wait()
    child = multiprocessing.get_context("fork").Process(target=explain)
    child.start()
    forked.set()
    thread.join()
    child.join(60)  # only ends a hang
    child.kill()
    assert child.exitcode == 0


@pytest.fixture(scope="module", params=["explainer", "rule", "batch", "tree"])
def thing(request):
    if request.param == "tree":
        return whytree.ConceptTree(MODEL, random_state=0).fit(X)
    explainer = whytree.Explainer(MODEL, X)
    rules = explainer.rules(X[:2], effort="fast")
    return {"explainer": explainer, "rule": rules[0], "batch": rules}[request.param]


def test_the_same_release_loads_and_copies(thing):
    for twin in (pickle.loads(pickle.dumps(thing)), copy.copy(thing), copy.deepcopy(thing)):
        assert str(twin) == str(thing)
        assert vars(twin).keys() == vars(thing).keys()


def test_another_release_is_refused_though_its_classes_lay_elsewhere(thing, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("whytree._release.__version__", "0.0.1")
        pickled = pickle.dumps(thing)
    module = type(thing).__module__.encode()
    with pytest.raises(whytree.WhytreeError, match=r"by whytree 0\.0\.1.*Make a new Explainer"):
        pickle.loads(pickled.replace(module, module.upper()))


def test_a_pickle_that_names_no_release_is_refused(thing):
    class Unstamped(pickle.Pickler):
        def reducer_override(self, one):
            if isinstance(one, SameRelease):
                return copyreg.__newobj__, (type(one),), vars(one)
            return NotImplemented

    file = io.BytesIO()
    Unstamped(file).dump(thing)
    with pytest.raises(whytree.WhytreeError, match="an earlier release"):
        pickle.loads(file.getvalue())
