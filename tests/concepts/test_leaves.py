import json
from itertools import product

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from whytree import ConceptTree
from whytree._methods.concept_tree.splits import encode
from whytree.exceptions import InputError, UnsupportedModelError

# Every input that a proof is about.
GRID = pd.DataFrame(
    product(range(6), [*range(5), np.nan], range(4), ["clerk", "nurse", "pilot"], [False, True]),
    columns=["a", "b", "c", "job", "flag"],
)
X = GRID.sample(120, random_state=0)
VOTES = sum([X["a"] > 2, ~(X["b"] < 2), X["c"] > 1, X["job"] == "nurse", X["flag"]])


def dummies(table):
    return pd.get_dummies(table, columns=["job"], drop_first=True)


def forest(kind, y, encoded):
    trees = kind(5, max_depth=4, random_state=0)
    if encoded:
        return trees.fit(dummies(X), y)
    encoder = make_column_transformer((OneHotEncoder(), ["job"]), remainder="passthrough")
    return make_pipeline(encoder, trees).fit(X, y)


def leaves(tree, table):
    """Yield each leaf, and which rows reach it."""
    rows = encode(tree.tree_.features, table)
    reached = {0: np.ones(len(table), bool)}
    for index, node in enumerate(tree.tree_.nodes):
        if node.test is None:
            yield node, reached[index]
            continue
        holds = node.test.holds(rows)
        reached[node.children[0]] = reached[index] & holds
        reached[node.children[1]] = reached[index] & ~holds


@pytest.mark.parametrize("encoded", [False, True])
def test_a_leaf_is_proved_exactly_if_no_input_in_it_gets_another_class(encoded):
    model = forest(RandomForestClassifier, VOTES > 2, encoded)
    rows, grid = (dummies(table) if encoded else table for table in (X, GRID))
    seen = set()
    for splits in 3, 12:
        tree = ConceptTree(model, max_splits=splits, min_sample=0, prove=True).fit(rows)
        for leaf, inside in leaves(tree, grid):
            proof = leaf.proof
            agrees = (model.predict(grid[inside]) == leaf.prediction).all()
            assert proof.status == ("proved" if agrees else "refuted")
            seen.add((proof.status, bool(proof.changes)))
            if agrees:
                continue
            changed = X.loc[[proof.source_label]].assign(
                **{e.feature: e.new for e in proof.changes}
            )
            changed = changed.replace({"job": {"(none)": "clerk"}}).astype({"b": float})
            place = GRID.reset_index().merge(changed)["index"].item()
            assert inside[place]
            assert model.predict(grid.loc[[place]])[0] == proof.prediction != leaf.prediction
    assert seen == {("proved", False), ("refuted", False), ("refuted", True)}


@pytest.mark.parametrize("kind", [RandomForestRegressor, RandomForestClassifier])
def test_limits_hold_every_input_and_a_spread_most_rows(kind):
    number = kind is RandomForestRegressor
    model = forest(kind, 100 * VOTES if number else VOTES > 2, encoded=False)
    answers = pd.Series(model.predict(GRID) if number else model.predict_proba(GRID)[:, 1])
    tree = ConceptTree(model, response="number" if number else "probability", prove=True).fit(X)
    assert any(len(node.test.literals) > 1 for node in tree.tree_.nodes if node.test)
    for leaf, inside in leaves(tree, GRID):
        low, high = leaf.proof.limits
        assert 0 <= answers[inside].min() - low < 0.1 * np.ptp(answers)
        assert 0 <= high - answers[inside].max() < 0.1 * np.ptp(answers)
        own = answers[inside & GRID.index.isin(X.index)]
        assert own.between(*leaf.spread).mean() >= 0.9
    loaded = ConceptTree.from_dict(json.loads(json.dumps(tree.to_dict())))
    assert str(loaded) == str(tree)
    assert str(tree).count("Proved: always within") == tree.tree_.n_splits + 1


def test_only_a_tree_ensembles_own_answer_is_proved():
    plain = X[["a", "c"]]
    with pytest.raises(UnsupportedModelError):
        ConceptTree(LogisticRegression().fit(plain, VOTES > 2), prove=True).fit(plain)
    model = RandomForestClassifier(3, random_state=0).fit(plain, VOTES)
    with pytest.raises(InputError, match="the tree imitates a number"):
        ConceptTree(model, response="number", max_splits=1, prove=True).fit(plain)


def test_a_path_says_when_the_model_answers_outside_the_leafs_range():
    tree = ConceptTree(lambda rows: rows["a"] + 0.5, max_splits=1).fit(X)
    usual = tree.explain(X.iloc[0].to_dict() | {"a": 4})
    assert usual.spread == (3.5, 5.5)
    assert "and the model 4.5." in str(usual)
    assert "but the model 9.5, outside" in str(tree.explain(X.iloc[0].to_dict() | {"a": 9}))


def test_survival_to_a_time_is_imitated_and_proved():
    ensemble = pytest.importorskip("sksurv.ensemble")
    plain = ["a", "c"]
    y = np.array([(True, 1 + votes) for votes in VOTES], [("event", bool), ("time", float)])
    model = ensemble.RandomSurvivalForest(3, max_depth=3, random_state=0).fit(X[plain], y)
    grid = GRID[plain].drop_duplicates()
    chances = np.array([curve(3) for curve in model.predict_survival_function(grid)])
    columns = {"survival_time": {"unit": "years"}}
    tree = ConceptTree(model, survival_time=3, columns=columns, min_sample=0, prove=True)
    tree.fit(X[plain])
    assert "probability of surviving to 3 years" in str(tree)
    for leaf, inside in leaves(tree, grid):
        assert leaf.proof.limits[0] <= chances[inside].min()
        assert leaf.proof.limits[1] >= chances[inside].max()
    loaded = ConceptTree.from_dict(tree.to_dict(), model=model)
    assert loaded.explain(grid.iloc[5]).model_prediction == chances[5]
    with pytest.raises(InputError, match="between 0 and 6"):
        ConceptTree(model, survival_time=7).fit(grid)
    with pytest.raises(InputError, match="predict_survival_function"):
        ConceptTree(lambda rows: rows["a"], survival_time=3).fit(grid)


def test_it_speaks_in_the_dictionarys_words():
    columns = {
        "a": {"label": "arrears", "unit": "months", "codes": {"5": "unknown"}},
        "c": {"codes": dict(enumerate(["north", "east", "south", "west"]))},
        "job": {"codes": {"nurse": "in care"}},
        "Place": {"label": "Where they live"},
        "prediction": {"label": "price", "unit": "$", "decimals": 0},
    }

    def price(rows):
        return 400.0 * (rows["a"] > 2) + 200 * (rows["c"] == 1) + 100 * rows["job_nurse"]

    options = {"concepts": {"Place": ["c"]}, "one_hot": {"job": ["job_nurse", "job_pilot"]}}
    tree = ConceptTree(price, response="number", columns=columns, max_splits=7, **options)
    text = str(tree.fit(dummies(X)))
    assert 'arrears > 2 months or "unknown":' in text
    assert "arrears <= 2 months:" in text
    assert '[Where they live] c is not "east":' in text
    assert 'job is "in care":' in text
    assert "predict $700 " in text
    row = dummies(GRID).query("a == 5 and c == 1").iloc[0]
    for one in tree, ConceptTree.from_dict(tree.to_dict(), model=price):
        assert '(it is "unknown")' in str(one.explain(row))
        assert any("arrears" in label.get_text() for label in one.plot().texts)
    with pytest.raises(InputError, match="unknown column 'd'"):
        ConceptTree(price, columns={"d": {"unit": "kg"}}).fit(dummies(X))
