"""What contributions say, refuse and hand on."""

import json
import re
import sys

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from sklearn.ensemble import IsolationForest
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OrdinalEncoder
from sklearn.tree import DecisionTreeRegressor

import whytree
from tests import snapshot
from tests.contributions.test_brute_force import fitted
from whytree.exceptions import InputError
from whytree.results import Contributions

pytestmark = pytest.mark.filterwarnings("ignore")


def test_threads_and_neighbours_change_nothing():
    model, X = fitted("plain softmax")
    rows = X.set_axis([f"row {i}" for i in X.index])
    explainer = whytree.Explainer(model, X)
    for scale in ("score", "output"):
        whole = explainer.contributions(rows, label=1, scale=scale)
        threaded = explainer.contributions(rows, label=1, scale=scale, n_jobs=2)
        alone = explainer.contributions(rows[7:8], label=1, scale=scale)
        assert whole.values.index.equals(rows.index)
        assert threaded.to_frame().equals(whole.to_frame())
        assert alone.values.equals(whole.values[7:8])


def test_changing_a_frame_leaves_the_result_alone():
    model, X = fitted("plain forest")
    found = whytree.Explainer(model, X).contributions(X)
    before = found.to_dict()
    for frame in (found.values, found.to_frame()):
        frame.iloc[:] = 9.0
    assert found.to_dict() == before


def test_the_text_gives_sizes_and_directions():
    X = pd.DataFrame({"a": [0, 0, 0, 1] * 20, "b": np.repeat([1.5, np.nan], 40), "unused": 1})
    model = DecisionTreeRegressor().fit(X, 8 * X.a - 2 * X.b.isna())
    assert str(whytree.Explainer(model, X).contributions(X)).splitlines() == [
        "The model's prediction runs from -2 to 8 in 80 rows, against an average of 1 for 80 "
        "background rows. The columns that move it most, up or down:",
        "  1. a: 3 on average; high where it is 1 (+6), low where it is 0 (-2)",
        "  2. b: 1 on average; high where it is 1.5 (+1), low where it is missing (-1)",
    ]


def test_a_printed_band_has_the_printed_mean():
    model, X = fitted("plain forest")
    found = whytree.Explainer(model, X).contributions(X)
    pattern = r"income: .* high where it is at most ([\d,]+) \((\S+)\), .* above ([\d,]+) \((\S+)\)"
    low, rise, high, fall = (
        float(x.replace(",", "")) for x in re.search(pattern, str(found)).groups()
    )
    assert found.values.income[X.income <= low].mean() == pytest.approx(rise, abs=0.005)
    assert found.values.income[X.income > high].mean() == pytest.approx(fall, abs=0.005)


def test_columns_that_only_act_together_get_no_direction():
    X = pd.DataFrame({"a": [0, 1] * 20, "b": [0, 0, 1, 1] * 10})
    model = DecisionTreeRegressor().fit(X, X.a ^ X.b)
    text = str(whytree.Explainer(model, X).contributions(X))
    assert "a: 0.25 on average; from -0.25 to +0.25 in single rows" in text


@pytest.mark.parametrize(
    ("name", "words"), [("combined vote", "only roughly"), ("derived pca", "Derived by the PCA")]
)
def test_an_indirect_route_is_told(name, words):
    model, X = fitted(name)
    assert words in str(whytree.Explainer(model, X).contributions(X))


def test_rows_are_stored_only_on_request_and_identifiers_never():
    X = pd.DataFrame({"id": [f"secret {i}" for i in range(60)]}, [f"case {i}" for i in range(60)])
    model = make_pipeline(OrdinalEncoder(), DecisionTreeRegressor()).fit(X, np.arange(60))
    found = whytree.Explainer(model, X).contributions(X)
    assert "secret" not in str(found) + json.dumps(found.to_dict(include_row=True))
    assert "case" not in json.dumps(found.to_dict())
    loaded = Contributions.from_dict(found.to_dict())
    assert loaded.values.equals(found.values.reset_index(drop=True))
    for damage in ({"values": []}, {"scores": [1.0]}, {"names": ["a", "b"]}):
        with pytest.raises(InputError, match="Malformed"):
            Contributions.from_dict(found.to_dict() | damage)


@pytest.mark.parametrize(
    ("name", "rows", "options", "message"),
    [
        ("plain forest", 0, {}, "no rows"),
        ("plain forest", 5, {"by": "concept"}, "given concepts"),
        ("plain forest", 5, {"reference": pd.DataFrame({"age": [1]})}, "reference: "),
        ("plain softmax", 5, {}, "Pick one of 0, 1, 2 with label"),
        ("plain labels", 5, {}, "with output"),
        ("plain counts", 5, {"label": 1}, "predicts a number"),
    ],
)
def test_refusals(name, rows, options, message):
    model, X = fitted(name)
    with pytest.raises(InputError, match=message):
        whytree.Explainer(model, X).contributions(X[:rows], **options)


def test_no_output_scale_without_a_probability():
    X = snapshot.table()[0][["age", "income"]]
    explainer = whytree.Explainer(IsolationForest(n_estimators=3, random_state=0).fit(X), X)
    assert 'score for "normal"' in str(explainer.contributions(X))
    with pytest.raises(InputError, match="needs a probability"):
        explainer.contributions(X, scale="output")


def test_plots():
    model, X = fitted("plain forest")
    found = whytree.Explainer(model, X).contributions(X)
    ax = pyplot.subplots()[1]
    assert found.plot(ax) is ax
    assert '"driver"' in [text.get_text() for text in found.plot("job").texts]
    pyplot.close("all")
    with pytest.raises(InputError, match="no column 'height'"):
        found.plot("height")


@pytest.mark.parametrize("by", ["column", "concept"])
def test_the_plots_of_shap_take_categories_gaps_and_concepts(by):
    plots = pytest.importorskip("shap").plots
    model, X = fitted("plain forest")
    explainer = whytree.Explainer(model, X, concepts={"money": ["income", "debt"]})
    found = explainer.contributions(X, by=by)
    theirs = found.to_shap()
    assert theirs[:, "job"].data.tolist() == X.job.tolist()
    assert theirs[:, "age"].values.tolist() == found.values.age.tolist()
    totals = theirs.base_values + theirs.values.sum(axis=1)
    np.testing.assert_allclose(totals, model.predict_proba(X)[:, 1], atol=1e-9)
    plots.beeswarm(theirs, show=False)
    plots.bar(theirs, show=False)
    plots.waterfall(theirs[int(X.debt.isna().argmax())], show=False)
    for name in found.values:
        plots.scatter(theirs[:, name], color=theirs, show=False)
    pyplot.close("all")


def test_without_shap_the_error_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "shap", None)
    model, X = fitted("plain forest")
    with pytest.raises(InputError, match="pip install shap"):
        whytree.Explainer(model, X).contributions(X[:2]).to_shap()


def test_a_steady_rise_in_a_small_table_is_high_at_its_end():
    table = pd.DataFrame({"a": np.arange(30.0)})
    model = DecisionTreeRegressor().fit(table, table.a)
    text = str(whytree.Explainer(model, table).contributions(table))
    assert re.search(r"high where it is above \d+ \(.*low where it is at most", text)
