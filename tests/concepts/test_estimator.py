import json
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.datasets import load_wine
from sklearn.ensemble import RandomForestClassifier
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import GridSearchCV, train_test_split
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import SVC

from whytree import ConceptTree
from whytree._errors import InputError, WhytreeError

pytestmark = pytest.mark.filterwarnings("error")

UNIFORM = pd.DataFrame(np.random.default_rng(0).random((300, 6)), columns=list("abcdef"))
CONCEPTS = {"First": ["a", "b"], "Second": ["c", "d"], "Third": ["e", "f"]}


def two_of_three(X):
    return np.where((X["a"] > 0.5) * 1 + (X["b"] <= 0.4) + (X["c"] > 0.6) >= 2, "yes", "no")


def slope(X):
    return X[list("abcdef")].to_numpy() @ [6, 5, 4, 3, 2, 1] > 10.5


def splits_of(tree):
    return [node.test for node in tree.tree_.nodes]


def paths(tree, index=0, above=()):
    node = tree.tree_.nodes[index]
    if not node.test:
        return [above]
    return [path for child in node.children for path in paths(tree, child, (*above, node))]


@pytest.fixture(scope="module")
def wine():
    X, y = load_wine(return_X_y=True, as_frame=True)
    return train_test_split(X, y + 1, test_size=0.3, random_state=0)


@pytest.fixture(scope="module")
def messy():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "âge (years)": pd.array(rng.integers(18, 90, 300), dtype="Int64"),
            "income": np.where(rng.random(300) < 0.2, np.nan, rng.random(300)).astype("float32"),
            "job": pd.array(rng.choice(["NA", "cook", "pilot", None], 300), dtype="string"),
            "grade": pd.Categorical(rng.choice([10, 20, 30], 300)),
            "owner": rng.random(300) < 0.5,
            "note": pd.Series(rng.choice(["a", None], 300), dtype=object),
        }
    )
    X.loc[::9, "âge (years)"] = pd.NA
    return X


def messy_model(X):
    return ((X["income"].isna() | X["job"].isna()) & X["owner"]) | (X["grade"] == 30)


def test_a_planted_two_of_three_is_recovered():
    tree = ConceptTree(two_of_three).fit(UNIFORM)
    root = tree.tree_.nodes[0]
    says_yes = tree.tree_.nodes[root.children[0]].prediction == "yes"
    test = root.test if says_yes else root.test.negated()
    found = {(item.feature.name, item.operator, item.value) for item in test.literals}
    assert (test.m, found) == (2, {("a", ">", 0.5), ("b", "<=", 0.4), ("c", ">", 0.6)})
    assert tree.tree_.n_splits == 1


@pytest.mark.parametrize("scale", [1e-6, 1e12])
def test_thresholds_keep_the_digits_that_matter(scale):
    X = (UNIFORM[["a"]] / 1000 + 1) * scale
    tree = ConceptTree(lambda X: X["a"] > 1.00037 * scale).fit(X)
    assert tree.fidelity(X) == 1


@pytest.mark.parametrize(
    "model",
    [
        RandomForestClassifier(20, random_state=0),
        make_pipeline(StandardScaler(), SVC()),
        make_pipeline(StandardScaler(), MLPClassifier((8,), solver="lbfgs", random_state=0)),
    ],
)
def test_any_classifier_is_imitated(wine, model):
    X_train, X_test, y_train, _ = wine
    tree = ConceptTree(model.fit(X_train, y_train)).fit(X_train)
    assert tree.classes_.tolist() == [1, 2, 3]
    assert tree.fidelity(X_test) == np.mean(tree.predict(X_test) == model.predict(X_test)) > 0.8
    assert tree.tree_.training_fidelity == pytest.approx(tree.fidelity(X_train))


def test_the_model_gets_batches_in_its_own_types(messy):
    calls = []

    def model(X):
        calls.append(X)
        return messy_model(X)

    tree = ConceptTree(model).fit(messy)
    assert len(calls) <= 12
    assert tree.fidelity(messy) == 1
    for i in range(12):
        path = tree.explain(messy.iloc[i])
        assert path.prediction == path.model_prediction == messy_model(messy).iloc[i]
    assert all(X.dtypes.equals(messy.dtypes) for X in calls)


def test_a_pipeline_that_refuses_unknown_codes_is_never_shown_one():
    X = UNIFORM.assign(code=np.resize([1, 5, 40], 300), kind=np.resize(["p", "q"], 300))
    encoder = make_column_transformer((OneHotEncoder(), ["code", "kind"]), remainder="passthrough")
    model = make_pipeline(encoder, LogisticRegression()).fit(X, (X.code == 5) & (X.kind == "q"))
    assert ConceptTree(model).fit(X).fidelity(X) == 1


def test_a_one_hot_group_is_one_feature():
    X = UNIFORM.join(pd.get_dummies(np.resize(["de", "fr", "it", None], 300), prefix="in"))
    dummies = ["in_de", "in_fr", "in_it"]

    def model(X):
        assert X[dummies].sum(axis=1).max() <= 1
        return X["in_fr"] | ~X[dummies].any(axis=1)

    tree = ConceptTree(model, one_hot={"country": dummies}, concepts={"Place": ["country"]}).fit(X)
    assert tree.fidelity(X) == 1
    assert tree.explain(X.iloc[1]).concepts == ("Place",)
    assert tree.explain(X.iloc[1]).values == {"country": "in_fr"}
    with pytest.raises(InputError, match="'country' must hold zeros and at most one 1"):
        tree.predict(X.assign(in_de=True))
    with pytest.raises(InputError, match="Name its one-hot group"):
        clone(tree).set_params(concepts={"Place": dummies}).fit(X)


@pytest.mark.parametrize("convert", [pl.from_pandas, pa.Table.from_pandas, pd.DataFrame.to_numpy])
def test_a_function_gets_the_kind_of_table_that_fit_got(convert):
    X = convert(UNIFORM)

    def model(table):
        assert type(table) is type(X)
        return np.asarray(table[:, 1] if isinstance(table, np.ndarray) else table["b"]) > 0.3

    tree = ConceptTree(model).fit(X)
    assert tree.fidelity(X) == 1
    assert tree.explain(UNIFORM.to_numpy()[0]).agrees


def test_columns_are_matched_by_name():
    model = LogisticRegression().fit(UNIFORM, slope(UNIFORM))
    shuffled = UNIFORM.iloc[:, ::-1].assign(extra="x")
    tree = ConceptTree(model).fit(UNIFORM)
    assert ConceptTree(model).fit(shuffled).tree_ == tree.tree_
    assert ConceptTree(model).fit(UNIFORM.to_numpy()).tree_ == tree.tree_
    assert tree.fidelity(shuffled) == tree.fidelity(UNIFORM)
    with pytest.raises(InputError, match="lacks the column 'c'"):
        tree.predict(UNIFORM.drop(columns="c"))


def test_a_model_fitted_on_an_array_can_be_given_names():
    model = LogisticRegression().fit(UNIFORM.to_numpy(), slope(UNIFORM))
    assert ConceptTree(model).fit(UNIFORM).feature_names_in_.tolist() == list("abcdef")


def test_unseen_gaps_go_with_the_median_and_unseen_categories_equal_nothing():
    X = UNIFORM.assign(kind=np.resize(list("pqr"), 300))
    tree = ConceptTree(lambda X: (X["a"] > 0.2) & (X["kind"] != "q")).fit(X)
    assert tree.predict(X.head(3).assign(a=np.nan)).tolist() == [True, False, True]
    assert tree.predict(X.head(1).assign(a=0.9, kind="new")).tolist() == [True]


def test_tests_keep_to_one_concept_and_concepts_to_once_a_path():
    def count(X):
        return (X > 0.5).sum(axis=1)

    tree = ConceptTree(count, concepts=CONCEPTS, max_splits=15, min_sample=300).fit(UNIFORM)
    assert max(map(len, paths(tree))) == 3
    for path in paths(tree):
        assert len({node.concept for node in path}) == len(path)
        for node in path:
            assert {item.feature.name for item in node.test.literals} <= set(CONCEPTS[node.concept])
    lifted = clone(tree).set_params(once_per_path=False).fit(UNIFORM)
    assert max(map(len, paths(lifted))) > 3


@pytest.mark.parametrize(("concepts", "n"), [(CONCEPTS, 1), ({"All": list("abcdef")}, 3)])
def test_concepts_that_restrict_nothing_give_trepans_tree(concepts, n):
    plain = ConceptTree(slope, max_literals=n).fit(UNIFORM)
    grouped = clone(plain).set_params(concepts=concepts, once_per_path=False).fit(UNIFORM)
    assert plain.tree_.n_splits > 1
    assert splits_of(grouped) == splits_of(plain)


def test_a_feature_enters_one_m_of_n_test_a_path_and_no_split_is_idle():
    tree = ConceptTree(slope, max_splits=12, refine=False).fit(UNIFORM)
    for path in paths(tree):
        tests = [node.test for node in path if len(node.test.literals) > 1]
        names = [name for test in tests for name in {item.feature.name for item in test.literals}]
        assert len(names) == len(set(names)) > 0
        last = [tree.tree_.nodes[child] for child in path[-1].children]
        assert last[0].test or last[1].test or last[0].prediction != last[1].prediction


def test_the_leaf_with_more_errors_is_split_first():
    def model(X):
        return np.where(X["a"] > 0.3, 1 * (X["b"] > 0.7), 2 + (X["c"] > 0.5))

    tree = ConceptTree(model, max_literals=1, max_splits=2).fit(UNIFORM)
    assert [test.literals[0].feature.name for test in splits_of(tree) if test] == ["a", "b"]


def test_validation_cuts_off_splits_that_fit_noise():
    def noisy(X):
        return (X["a"] > 0.5) ^ (np.sin(1e6 * X["b"]) > 0.7)

    X = pd.DataFrame(np.random.default_rng(0).random((2000, 6)), columns=list("abcdef"))
    X["a"] = X["a"].round()
    options = {"max_splits": 20, "min_sample": 0, "max_literals": 1}
    assert ConceptTree(noisy, **options).fit(X).tree_.n_splits > 8
    assert ConceptTree(noisy, validation_fraction=0.5, **options).fit(X).tree_.n_splits == 1


def test_a_constant_model_is_one_leaf_once_enough_rows_agree():
    sizes = []
    tree = ConceptTree(lambda X: sizes.append(len(X)) or ["no"] * len(X), min_sample=0)
    assert tree.fit(UNIFORM.head(2)).tree_.n_splits == 0
    assert sizes == [2, 50]
    assert tree.predict(UNIFORM.head(0)).shape == (0,)
    assert tree.explain(UNIFORM.iloc[0]).steps == ()


def test_a_class_that_only_synthetic_rows_show_is_learnt():
    X = UNIFORM[(UNIFORM["a"] > 0.5) == (UNIFORM["b"] > 0.5)]
    tree = ConceptTree(lambda X: np.where((X.a > 0.5) & (X.b <= 0.5), "odd", "usual")).fit(X)
    assert tree.classes_.tolist() == ["odd", "usual"]
    assert tree.explain(dict.fromkeys("abcdef", 0.1) | {"a": 0.9}).fidelity is None


def test_it_behaves_as_an_estimator():
    model = LogisticRegression().fit(UNIFORM, slope(UNIFORM))
    before = UNIFORM.copy()
    tree = ConceptTree(model, concepts=CONCEPTS, min_sample=100).fit(UNIFORM)
    pd.testing.assert_frame_equal(UNIFORM, before)
    assert clone(tree).model is model
    assert clone(tree).fit(UNIFORM).tree_ == tree.tree_
    assert pickle.loads(pickle.dumps(tree)).fidelity(UNIFORM) == tree.fidelity(UNIFORM)
    assert UNIFORM["a"].to_numpy()[:1].tobytes() not in pickle.dumps(tree)
    search = GridSearchCV(tree, {"max_splits": [0, 3]}, cv=2).fit(UNIFORM, model.predict(UNIFORM))
    assert search.best_params_ == {"max_splits": 3}
    with pytest.raises(NotFittedError, match="Call fit"):
        clone(tree).predict(UNIFORM)


def test_json_round_trip(messy):
    tree = ConceptTree(messy_model, concepts={"Work": ["job", "income"]}).fit(messy)
    stored = json.loads(json.dumps(tree.to_dict(), allow_nan=False))
    loaded = ConceptTree.from_dict(stored)
    assert loaded.tree_ == tree.tree_
    np.testing.assert_array_equal(loaded.predict(messy), tree.predict(messy))
    assert loaded.explain(messy.iloc[0]).agrees is None
    with pytest.raises(InputError, match="Pass model="):
        loaded.fidelity(messy)
    whole = ConceptTree.from_dict(stored, model=messy_model)
    assert whole.fidelity(messy) == tree.fidelity(messy)
    assert whole.explain(messy.iloc[0]) == tree.explain(messy.iloc[0])


def test_a_loaded_tree_still_gives_lightgbm_its_names_and_categories(messy):
    lightgbm = pytest.importorskip("lightgbm")
    X = messy[["âge (years)", "income", "grade"]]
    model = lightgbm.LGBMClassifier(n_estimators=20, verbose=-1, n_jobs=1).fit(X, X.grade == 30)
    loaded = ConceptTree.from_dict(ConceptTree(model).fit(X).to_dict(), model=model)
    answers = [loaded.explain(X.iloc[i]).model_prediction for i in range(10)]
    assert answers == model.predict(X.head(10)).tolist()


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda d: d.update(version=4), "Upgrade whytree"),
        (lambda d: d.pop("classes"), "'classes' is missing"),
        (lambda d: d.update(columns=["a"]), "do not match its columns"),
        (lambda d: d["nodes"][0].update(children=[0, 1]), "do not form one tree"),
        (lambda d: d["nodes"][0].update(concept="Nowhere"), "unknown concept"),
        (lambda d: d["nodes"][1].update(prediction="maybe"), "not a class"),
        (lambda d: d["nodes"][1].update(agreeing=999), "impossible counts"),
        (lambda d: d["nodes"][1].update(counts=[1]), "impossible counts of classes"),
        (lambda d: d["response"].update(kind="number"), "tree of numbers"),
        (lambda d: d["nodes"][0]["test"].update(m=4), "4 of 3"),
        (lambda d: d["nodes"][0]["test"]["literals"][0].update(value="x"), "cannot be tested"),
        (lambda d: d["nodes"][0]["test"]["literals"][0].update(feature="z"), "unknown feature"),
    ],
)
def test_a_damaged_file_is_refused(spoil, message):
    stored = ConceptTree(two_of_three).fit(UNIFORM).to_dict()
    spoil(stored)
    with pytest.raises(InputError, match=message):
        ConceptTree.from_dict(stored)


@pytest.mark.parametrize(
    ("options", "X", "message"),
    [
        ({"model": "forest"}, UNIFORM, "fitted estimator or a function"),
        ({"model": SVC()}, UNIFORM, "not fitted"),
        ({"model": LinearRegression()}, UNIFORM, "not fitted"),
        ({"model": lambda X: X["a"], "response": "class"}, UNIFORM, "must give class labels"),
        ({"model": lambda X: X > 0}, UNIFORM, "one answer for each row"),
        ({"model": two_of_three, "response": "number"}, UNIFORM, "finite numbers"),
        ({"response": "probability"}, UNIFORM, "with predict_proba"),
        ({"response": "number", "decision_threshold": 0.5}, UNIFORM, "is for classes"),
        ({"response": "number", "class_weight": "balanced"}, UNIFORM, "is for classes"),
        ({"label": True}, UNIFORM, "label picks"),
        ({"class_weight": {"maybe": 2}}, UNIFORM, "names 'maybe'"),
        ({"class_weight": {True: 0}}, UNIFORM, "above 0"),
        ({"max_literals": 0}, UNIFORM, "max_literals must be"),
        ({"max_splits": 2.5}, UNIFORM, "max_splits must be"),
        ({"min_sample": 10**9}, UNIFORM, "Too many rows"),
        ({"significance": 5}, UNIFORM, "significance must be"),
        ({"validation_fraction": 0.001}, UNIFORM, "holds out 0 of 300"),
        ({"random_state": "x"}, UNIFORM, "random_state must be"),
        ({"concepts": "correlation", "correlation": "tau"}, UNIFORM, "correlation must be"),
        ({"concepts": "correlation", "correlation_threshold": 2}, UNIFORM, "threshold must be"),
        ({"one_hot": {"g": ["z"]}}, UNIFORM, "must list the model's columns, not .'z'"),
        ({}, UNIFORM.head(0), "at least one row"),
        ({}, UNIFORM.assign(a=np.inf), "'a' holds infinity"),
    ],
)
def test_bad_input_is_explained(options, X, message):
    with pytest.raises(WhytreeError, match=message):
        ConceptTree(slope).set_params(**options).fit(X)


def test_a_proxy_for_several_models_is_refused_and_the_advice_works():
    import lightgbm

    X, y = load_wine(return_X_y=True)
    options = {"objective": "binary", "verbose": -1, "num_threads": 1}
    data = lightgbm.Dataset(X, y == 0)
    folds = lightgbm.cv(options, data, 5, nfold=2, return_cvbooster=True)["cvbooster"]
    with pytest.raises(WhytreeError, match="Wrap it in a function"):
        ConceptTree(folds).fit(X)
    tree = ConceptTree(lambda rows: np.mean(folds.predict(rows), axis=0) > 0.5, random_state=0)
    assert tree.fit(X).fidelity(X) > 0.9
