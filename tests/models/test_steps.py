"""Steps on one column: rules in raw units, against the whole pipeline's own predict."""

import re
from functools import partial
from pkgutil import resolve_name

import joblib
import numpy as np
import pandas as pd
import pytest
from lightgbm import Booster, LGBMRegressor
from sklearn import preprocessing
from sklearn.compose import ColumnTransformer, make_column_transformer
from sklearn.ensemble import GradientBoostingRegressor, RandomForestRegressor
from sklearn.impute import SimpleImputer
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, PowerTransformer, QuantileTransformer
from sklearn.tree import DecisionTreeClassifier
from typer.testing import CliRunner

from tests import brute
from whytree import Explainer
from whytree._cli.main import app
from whytree._models.importing.importer import import_model
from whytree._models.steps.curves import falls_near
from whytree._models.steps.vouched import vouched_steps
from whytree.exceptions import InputError, UnsupportedModelError

pytestmark = pytest.mark.filterwarnings("ignore")


def made(path, **options):
    pytest.importorskip(path.partition(".")[0])
    return resolve_name(path)(**options)


def forest():
    return RandomForestRegressor(3, max_depth=4, random_state=0)


def light():
    return LGBMRegressor(n_estimators=3, num_leaves=6, min_child_samples=2, verbose=-1, n_jobs=1)


def boosting():
    return GradientBoostingRegressor(n_estimators=3, random_state=0)


def engine(path, **options):
    return made(f"feature_engine.{path}", **options)


def assert_cells_are_right(model, X, columnwise=None):
    """The model gives one answer in each cell, and raises just in the rejected ones."""
    ensemble = import_model(model, X, vouched=vouched_steps(model, columnwise))
    assert ensemble.independent  # every step was followed
    for column in (column for column in ensemble.columns if column.numeric):
        cuts = column.uppers[abs(column.uppers) < 1e20]
        near = (cuts[:, None] + np.spacing(cuts)[:, None] * np.arange(-40, 41)).ravel()
        values = np.concatenate([near, np.linspace(-9, 9, 145)])
        taken = column.accepted[column.uppers.searchsorted(values)]
        for row in range(2):
            frame = X.iloc[[row] * taken.sum()].assign(**{column.name: values[taken]})
            frame = frame.astype(X.dtypes).reset_index(drop=True)
            answers = pd.Series(model.predict(frame))
            assert answers.groupby(column.cells_of(values[taken])).nunique().max() == 1
        for value in np.sort(values[~taken])[[0, -1]] if not taken.all() else ():
            with pytest.raises(ValueError):  # noqa: PT011
                model.predict(X.iloc[:1].assign(**{column.name: value}).astype(X.dtypes))


def weighted():
    parts = [("one", "passthrough", ["a"]), ("two", preprocessing.StandardScaler(), ["b"])]
    return ColumnTransformer(parts, transformer_weights={"one": -0.3, "two": 7})


CURVES = {
    "log1p": lambda: [FunctionTransformer(np.log1p), forest()],
    "log, no NaN": lambda: [FunctionTransformer(np.log), boosting()],
    "log, imputed": lambda: [FunctionTransformer(np.log), SimpleImputer(), light()],
    "sqrt": lambda: [FunctionTransformer(np.sqrt), light()],
    "exp": lambda: [FunctionTransformer(np.exp), forest()],
    "abs": lambda: [preprocessing.StandardScaler(), FunctionTransformer(np.abs), forest()],
    "clip": lambda: [FunctionTransformer(np.clip, kw_args={"a_min": 1, "a_max": 3}), light()],
    "yeo-johnson": lambda: [PowerTransformer(), light()],
    "box-cox": lambda: [PowerTransformer("box-cox"), forest()],
    "uniform": lambda: [QuantileTransformer(n_quantiles=20), light()],
    "normal": lambda: [QuantileTransformer(n_quantiles=20, output_distribution="normal"), light()],
    "two curves": lambda: [FunctionTransformer(np.log1p), PowerTransformer(), light()],
    "weights": lambda: [weighted(), forest()],
    "winsorizer": lambda: [
        engine("outliers.Winsorizer", fold=1, tail="both", add_indicators=True),
        forest(),
    ],
    "engine log": lambda: [engine("transformation.LogTransformer", variables=["a"]), forest()],
    "engine log + c": lambda: [engine("transformation.LogCpTransformer", C=2), light()],
    "engine root": lambda: [engine("transformation.PowerTransformer"), light()],
    "engine box-cox": lambda: [engine("transformation.BoxCoxTransformer"), light()],
    "engine yeo": lambda: [engine("transformation.YeoJohnsonTransformer"), light()],
    "engine bins": lambda: [engine("discretisation.EqualWidthDiscretiser", bins=4), forest()],
    "skrub": lambda: [made("skrub.TableVectorizer"), light()],
}


def positive_table(dtype=float):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.integers(1, 9, (80, 2)) * 0.6, columns=["a", "b"]).astype(dtype)
    return X, (X.a - X.b + rng.normal(size=len(X))).to_numpy(float)


@pytest.mark.parametrize("name", CURVES)
def test_numbers(name):
    X, y = positive_table()
    model = make_pipeline(*CURVES[name]()).fit(X, y)
    assert_cells_are_right(model, X)
    explainer, axes = Explainer(model, X), {name: [*np.arange(0.05, 6, 0.15)] for name in X}
    for i in range(2):
        rule = explainer.rule(X.iloc[i], tolerance=1.0)
        assert rule.status == "proved"
        assert {condition.feature for condition in rule.conditions} <= {"a", "b"}
        brute.assert_rule_is_true(model, rule, axes, X)


@pytest.mark.parametrize("name", ["log1p", "box-cox", "normal", "yeo-johnson"])
def test_float32(name):
    X, y = positive_table(np.float32)
    assert_cells_are_right(make_pipeline(*CURVES[name]()).fit(X, y), X)


def test_a_threshold_that_rounding_crosses_several_times():
    X = pd.DataFrame({"a": np.linspace(0, 1, 200)})
    step = QuantileTransformer(n_quantiles=2, output_distribution="normal").fit(X)
    for start in np.linspace(0.01, 0.3, 300):
        values = start + np.spacing(start) * np.arange(200)
        seen = step.transform(pd.DataFrame({"a": values})).ravel()
        if len(falls := np.flatnonzero(np.diff(seen) < 0)):
            break
    else:
        pytest.skip("the normal quantiles of this SciPy are in order")
    # LightGBM compares in float64, so its threshold can be put between the swapped values.
    dump = light().fit(np.array([[0.0], [1.0]] * 9), [0, 1] * 9).booster_.model_to_string()
    dump = re.sub(r"(?m)^threshold=.*", f"threshold={float(seen[falls[0] + 1])!r}", dump)
    booster = Booster(model_str=re.sub(r"(?m)^tree_sizes=.*\n", "", dump))
    column = import_model(Pipeline([("step", step), ("trees", booster)]), X).columns[0]
    answers = pd.Series(booster.predict(seen[:, None]))
    assert np.count_nonzero(np.diff(answers)) >= 3
    assert answers.groupby(column.cells_of(values)).nunique().max() == 1


@pytest.mark.parametrize("method", ["box-cox", "yeo-johnson"])
def test_a_power_transform_that_levels_off(method):
    X, y = positive_table()
    model = make_pipeline(PowerTransformer(method, standardize=False).fit(X), light())
    model[0].lambdas_[:] = -12.0
    model[1].fit(model[0].transform(X), y)
    assert_cells_are_right(model, X)
    column = import_model(model, X).columns[0]
    offsets = np.geomspace(1e-15, 1e-3, 5000)  # far beyond the floats that were tried
    values = np.outer(column.uppers[:-1], 1 + np.append(offsets, -offsets)).ravel()
    values = values[values > 0.1]
    answers = pd.Series(model.predict(X.iloc[[0] * len(values)].assign(a=values)))
    assert answers.groupby(column.cells_of(values)).nunique().max() == 1


def test_a_curve_that_is_too_flat_gives_derived_columns():
    X, y = positive_table()
    model = make_pipeline(FunctionTransformer(np.tanh), light()).fit(X * 3, y)
    rule = Explainer(model, X * 3).rule(X.iloc[0] * 3, tolerance=0.1)
    assert rule.conditions
    assert all(condition.derived_by for condition in rule.conditions)


def test_falls_are_found():
    def swapped(x):
        return np.where(x == 3 + 9 * np.spacing(3.0), 3.0, x)

    assert falls_near(swapped, np.array([3.0, 7.0])).tolist() == [3 + 8 * np.spacing(3.0)]
    assert falls_near(np.tanh, np.array([30.0])) is None


def test_a_row_that_a_step_rejects():
    X, y = positive_table()
    explainer = Explainer(make_pipeline(*CURVES["box-cox"]()).fit(X, y), X)
    with pytest.raises(InputError, match=r"'a' holds -1\.0"):
        explainer.rule({"a": -1.0, "b": 1.0}, tolerance=1.0)


def encoder(name, **options):
    return lambda: [made(f"category_encoders.{name}Encoder", **options)]


def after_filling(*steps):
    return lambda: [
        engine("imputation.AddMissingIndicator"),
        engine("imputation.MeanMedianImputer"),
        engine("imputation.CategoricalImputer"),
        *(engine(path, **options) for path, options in steps),
    ]


RARE = ("encoding.RareLabelEncoder", {"tol": 0.2, "n_categories": 2})
ENCODERS = {
    **{
        name: encoder(name)
        for name in (
            "Ordinal",
            "Target",
            "WOE",
            "MEstimate",
            "JamesStein",
            "Quantile",
            "Count",
            "CatBoost",
            "LeaveOneOut",
            "OneHot",
            "Binary",
            "BaseN",
            "Gray",
            "Helmert",
            "Sum",
            "Polynomial",
            "BackwardDifference",
            "GLMM",
        )
    },
    "numbers as names": encoder("Target", cols=["a", "c"]),
    "groups": encoder("Count", min_group_size=14),
    "named dummies": encoder("OneHot", use_cat_names=True, handle_unknown="indicator"),
    "rare labels, WoE": after_filling(RARE, ("encoding.WoEEncoder", {})),
    "rare labels, dummies": after_filling(RARE, ("encoding.OneHotEncoder", {})),
    "mean": after_filling(("encoding.MeanEncoder", {"unseen": "encode"})),
    "count": after_filling(
        ("encoding.CountFrequencyEncoder", {}),
        ("selection.DropFeatures", {"features_to_drop": ["b"]}),
    ),
    "vectorizer": lambda: [made("skrub.TableVectorizer")],
    "text": lambda: [
        made(
            "skrub.TableVectorizer",
            cardinality_threshold=2,
            high_cardinality=made("skrub.StringEncoder", n_components=2),
        )
    ],
}


@pytest.mark.parametrize("name", ENCODERS)
def test_categories(name):
    rng = np.random.default_rng(1)
    X = brute.small_table(rng)
    tree = DecisionTreeClassifier(max_depth=5, random_state=0)
    model = make_pipeline(*ENCODERS[name](), tree).fit(X, pd.Series(brute.noisy_classes(rng, X)))
    closed = name in ("vectorizer", "text")
    explainer, axes = Explainer(model, X), brute.axes_of(X, unseen=not closed)
    for i in range(3):
        rule = explainer.rule(X.iloc[i])
        assert rule.status == "proved"
        assert ("leaves out unknown categories" in str(rule)) == closed
        assert {condition.feature for condition in rule.conditions} <= set(X)
        brute.assert_rule_is_true(model, rule, axes, X)


def test_skrubs_own_pipeline():
    rng = np.random.default_rng(1)
    X = brute.small_table(rng)
    X.loc[:5, "c"] = "?"
    boosted = made(
        "sklearn.ensemble.HistGradientBoostingClassifier", max_iter=4, min_samples_leaf=3
    )
    model = made("skrub.tabular_pipeline", estimator=boosted).fit(X, brute.noisy_classes(rng, X))
    brute.check_rules(Explainer(model, X), model, X, brute.axes_of(X, unseen=False), rows=[0, 9])


def test_codes_that_are_both_names_and_numbers():
    X, y = positive_table()
    X["a"] = (X.a * 5).round().astype(int).astype("category")
    both = make_column_transformer(
        (made("skrub.TableVectorizer"), ["a"]), (preprocessing.StandardScaler(), ["a", "b"])
    )
    model = make_pipeline(both, forest()).fit(X, y)
    rule = Explainer(model, X).rule(X.iloc[0], tolerance=1.0)
    assert rule.caveats[0] == "It leaves out unknown categories in: a."
    brute.assert_rule_is_true(model, rule, brute.axes_of(X, missing=False, unseen=False), X)


def test_a_vectorizer_for_polars_is_refused_by_name():
    X, y = positive_table()
    X = pytest.importorskip("polars").from_pandas(X)
    model = make_pipeline(made("skrub.TableVectorizer"), forest()).fit(X, y)
    with pytest.raises(UnsupportedModelError, match="fitted on Polars"):
        Explainer(model, X)
    explainer = Explainer(model[-1], model[:-1].transform(X))
    assert explainer.rule({"a": 1.0, "b": 1.0}, tolerance=1.0).status == "proved"


def test_samplers_are_left_out():
    rng = np.random.default_rng(2)
    X = brute.small_table(rng, gaps=False)
    encode = make_column_transformer(
        (preprocessing.OneHotEncoder(handle_unknown="ignore"), ["c"]), remainder="passthrough"
    )
    steps = [
        (
            "under",
            made(
                "imblearn.under_sampling.RandomUnderSampler", sampling_strategy=0.7, random_state=0
            ),
        ),
        ("encode", encode),
        ("over", made("imblearn.over_sampling.SMOTE", random_state=0)),
        ("tree", DecisionTreeClassifier(max_depth=3, random_state=0)),
    ]
    model = made("imblearn.pipeline.Pipeline", steps=steps).fit(
        X, brute.noisy_classes(rng, X, 3) == 0
    )
    axes = brute.axes_of(X, cuts={"a": np.arange(0, 3, 0.2)})
    brute.check_rules(Explainer(model, X), model, X, axes)


def own(function, trees):
    return Pipeline([("own", FunctionTransformer(function)), ("trees", trees)])


@pytest.mark.parametrize(
    "function",
    [
        lambda X: np.log(X + 0.5),
        lambda X: X.assign(a=-X.a, capped=X.b.clip(1, 3))[["capped", "a", "b"]],
        lambda X: np.sqrt(6 - X.to_numpy()),
    ],
)
def test_a_step_that_the_user_vouches_for(function):
    X, y = positive_table()
    model = own(function, forest()).fit(X, y)
    assert_cells_are_right(model, X, ["own"])
    explainer = Explainer(model, X, columnwise=["own"])
    rule = explainer.rule(X.iloc[0], tolerance=1.0)
    assert {condition.feature for condition in rule.conditions} <= {"a", "b"}
    brute.assert_rule_is_true(model, rule, {name: [*np.arange(-2.05, 8, 0.15)] for name in X}, X)
    model[-1].n_jobs = 1  # so it is read again
    assert "your word" in str(rule)
    assert "your word" in str(explainer.verify(rule))


def test_a_vouched_step_on_names_inside_several_models():
    rng = np.random.default_rng(1)
    X = brute.small_table(rng)
    encode = ColumnTransformer(
        [("own", FunctionTransformer(lambda X: X.map(str).map(len)), ["c"])],
        remainder="passthrough",
    )
    model = make_pipeline(encode, DecisionTreeClassifier(max_depth=3, random_state=0))
    model = made("sklearn.calibration.CalibratedClassifierCV", estimator=model, cv=2)
    model.fit(X, brute.noisy_classes(rng, X))
    rule = Explainer(model, X, columnwise=["own"]).rule(X.iloc[0])
    assert len(rule.caveats) == 4
    brute.assert_rule_is_true(model, rule, brute.axes_of(X, unseen=False), X)


@pytest.mark.parametrize(
    ("function", "finding"),
    [
        (lambda X: X.assign(ratio=X.a / X.b), "output 2 depends on 'a', 'b'"),
        (lambda X: X - X.mean(), "depends on the other rows"),
        (lambda X: (X - 20) ** 2, "turns round where 'a' is about"),
        (lambda X: X.assign(b=X.b.where(X.a < 99, 0)), "'a' also changes"),
        (lambda X: np.arcsin(X / 9), "several ranges"),
    ],
)
def test_a_word_that_probes_refute(function, finding):
    X, y = positive_table()
    with pytest.raises(UnsupportedModelError, match=finding):
        Explainer(own(function, forest()).fit(X, y), X, columnwise=["own"])


@pytest.mark.parametrize(("names", "message"), [("own", "a list"), (["mine"], "steps are..'own'")])
def test_names_that_are_no_steps(names, message):
    X, y = positive_table()
    with pytest.raises(InputError, match=message):
        Explainer(own(np.log, forest()).fit(X, y), X, columnwise=names)


@pytest.mark.parametrize("name", ["WOE", "rare labels, WoE", "vectorizer"])
def test_from_the_command(name, tmp_path):
    rng = np.random.default_rng(1)
    X = brute.small_table(rng)
    steps = [*ENCODERS[name](), FunctionTransformer(partial(np.multiply, -2.0))]
    model = make_pipeline(*steps, DecisionTreeClassifier(max_depth=3, random_state=0))
    joblib.dump(model.fit(X, pd.Series(brute.noisy_classes(rng, X))), tmp_path / "m.joblib")
    X.to_csv(tmp_path / "X.csv", index=False)
    flags = ["--model", tmp_path / "m.joblib", "--trust-pickle", "--out", tmp_path / "out.csv"]
    flags += ["--columnwise", "functiontransformer"]
    result = CliRunner().invoke(app, ["explain", *map(str, [tmp_path / "X.csv", *flags])])
    assert result.exit_code == 0, result.output
    found = pd.read_csv(tmp_path / "out.csv")
    assert (found["status"] == "proved").all()
    assert found["prediction"].tolist() == model.predict(X).tolist()
