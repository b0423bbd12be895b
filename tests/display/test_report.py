import base64
import gzip
import html
import json
import os
import re

import numpy as np
import pandas as pd
import polars as pl
import pytest
import skops.io
import typer
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.ensemble import (
    HistGradientBoostingClassifier,
    RandomForestClassifier,
    RandomForestRegressor,
)
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.tree import DecisionTreeClassifier
from sksurv.ensemble import RandomSurvivalForest
from sksurv.util import Surv
from typer.testing import CliRunner

import whytree
from tests.display import awkward
from whytree._cli.main import report

X, SCORE = awkward.table()
SMALL = {"n_estimators": 8, "max_depth": 3, "random_state": 0}
JARGON = "(?i)cost|tolerance|fidelity|TREPAN"


def text_of(markup):
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", markup)).split())


def read(path):
    """Return the text of the front page, of the table's cells, and of each row's page."""
    document, pages = path.read_text(encoding="utf-8"), []
    for packed in re.findall(r'<template id="pack\d+">(.*?)<', document):
        pack = json.loads(gzip.decompress(base64.b64decode(packed)))
        pages += [text_of("\n".join(pack["lines"][i] for i in page)) for page in pack["pages"]]
    rows = re.findall(r"<tr data-answers.*?</tr>", document, re.DOTALL)
    cells = [[*map(text_of, re.findall(r"<t[hd].*?</t[hd]>", row))] for row in rows]
    return text_of(re.search("<main>.*</main>", document, re.DOTALL)[0]), cells, pages


@pytest.fixture
def path(tmp_path):
    return tmp_path / "report.html"


def test_regression_shows_a_way_to_each_end_of_the_range(path):
    model = awkward.fit(RandomForestRegressor(**SMALL), X, SCORE)
    explainer = whytree.Explainer(model, X)
    explainer.report(X.head(4), path, y=SCORE.head(4), tolerance=3, fixed=[awkward.KIND])
    front, cells, pages = read(path)
    assert [float(row[1]) for row in cells] == pytest.approx(model.predict(X.head(4)), abs=0.005)
    assert [float(row[2]) for row in cells] == pytest.approx(list(SCORE.head(4)), abs=0.005)
    assert "may move in a rule = 3" in front
    assert "in outline" in front
    claim = explainer.rule(X.iloc[0], tolerance=3).claim.promises[0]
    for limits in (claim.upper, None), (None, claim.lower):
        change = explainer.counterfactual(X.iloc[0], between=limits, fixed=[awkward.KIND])
        assert f"would give {model.predict(change.row)[0]:.2f}" in pages[0]
    assert "under the constraints" in pages[0]
    assert f"Held fixed: {awkward.KIND}." in pages[0]
    assert ", with all else as it is, the predicted value is at least" in pages[0]
    assert "not a margin of error" in pages[0]
    assert pages[0].count(cells[0][1]) >= 4  # the heading, the reason, the rule and the paths
    assert not re.search(JARGON, " ".join([front, *pages]))
    miss = np.abs(model.predict(X.head(4)) - SCORE.head(4))
    assert (
        f"4 rows with a true value, the model is typically off by {np.median(miss):.3g} "
        in pages[0]
    )
    most = re.search(
        rf"off by {np.median(miss):.3g} \(the median\), and by at most (\S+)\. ", front
    )
    assert miss.max() <= float(most[1]) < 1.01 * miss.max()
    assert f"the truth is {SCORE.head(4).mean():.3g}." in front


def test_quick_changes_in_a_deep_forest_reach_each_end(path, monkeypatch):
    monkeypatch.setattr("whytree._report.findings._MANY_NODES", 0)
    model = awkward.fit(RandomForestRegressor(**SMALL), X, SCORE)
    whytree.Explainer(model, X).report(X.head(3), path, tolerance=3)
    for i, page in enumerate(read(path)[2]):
        assert "no smaller change" not in page
        assert "no true values, so it cannot tell" in page
        ways = re.findall(r"After changing (.*?), the model would give (\S+)\. ", page)
        assert ways
        for moves, answer in ways:
            new = {
                c: m[1]
                for c in X
                if (m := re.search(rf'{re.escape(c)} from \S+ to ("[^"]*"|[\d.]+)', moves))
            }
            row = X.iloc[[i]].assign(
                **{c: x[1:-1] if c == awkward.KIND else float(x) for c, x in new.items()}
            )
            assert model.predict(row)[0] == pytest.approx(float(answer), abs=0.05)
            assert abs(model.predict(row) - model.predict(X.iloc[[i]]))[0] > 2.9


def test_what_if_keeps_to_the_dictionary_and_claims_only_what_was_tried(path):
    data = X.drop(columns=awkward.KIND).fillna(-9).set_axis(["a", "age", "b"], axis=1)
    data["c"] = data["age"] % 7
    mixing = make_column_transformer((PCA(1), ["a", "b"]), remainder="passthrough")
    model = make_pipeline(mixing, RandomForestClassifier(**SMALL)).fit(data, SCORE > 0)
    columns = {"age": {"protected": True}, "c": {"label": "Visits", "change": "up"}}
    whytree.Explainer(model, data, columns=columns).report(data.head(1), path, fixed=["b"])
    what_if = read(path)[2][0].partition("What if")[2].partition("Copy as text")[0]
    assert "Held fixed: age and b. Can only rise: Visits." in what_if
    changes = read(path)[2][0].partition("What if")[0].rpartition("What would change it")[2]
    assert "Held fixed: age and b. Can only rise: Visits." in changes
    assert changes.count("Can only rise") == 1
    assert set(re.findall(r"(\w+) \(now ", what_if)) == {"a", "Visits"}
    assert "Only some values were tried for a." in what_if
    assert "can turn the answer alone" not in what_if


def test_what_if_says_that_a_ratio_does_not_stay(path):
    data = pd.DataFrame({"amount": np.arange(60) + 10, "price": np.arange(60) % 7 + 90})
    data["ratio"] = data.amount / data.price
    model = DecisionTreeClassifier().fit(data, data.ratio > 0.4)
    explainer = whytree.Explainer(model, data, columns={"ratio": {"formula": "amount / price"}})
    [page] = read(explainer.report(data.head(1), path))[2]
    assert "all others stay as they are. Computed again after a change: ratio." in page


def test_enough_factors_say_how_other_columns_still_matter(explainer, fitted, path):
    explainer.report(X.head(12), path)
    changes, noted = explainer.counterfactuals(X.head(12)), 0
    for i, (reason, page) in enumerate(
        zip(explainer.reasons(X.head(12)), read(path)[2], strict=True)
    ):
        others = {c.feature for c in changes[i].changes} - {f.column for f in reason.factors}
        if reason.sufficient is not None and "age (years)" in others:
            peers = X["age (years)"][fitted[0].predict(X) != reason.prediction]
            assert f"age (years) (typically {peers.quantile(0.5, 'lower')})" in page
            noted += 1
    assert noted


@pytest.mark.parametrize("options", [{}, {"survival_time": 20}, {"tolerance": 5}])
def test_survival_shows_curves_and_outcomes(path, options):
    y = Surv.from_arrays(np.arange(len(X)) % 3 > 0, (SCORE - SCORE.min() + 1).round())
    model = awkward.fit(RandomSurvivalForest(**SMALL), X, y)
    whytree.Explainer(model, X).report(X.head(2), path, y=y[:2], **options)
    front, cells, pages = read(path)
    assert [row[2] for row in cells] == [f"censored at {y[0][1]:g}", f"event at {y[1][1]:g}"]
    assert ("Risk score" in front) == (list(options) == ["tolerance"])
    time, chance = re.search(r"Chance of surviving to time (\S+) (\S+)%", pages[0]).groups()
    assert float(time) == options.get("survival_time", round(np.median(np.unique(y["time"])), -1))
    live = 100 * model.predict_survival_function(X.head(1))[0](float(time))
    assert float(chance) == pytest.approx(live, abs=0.5)
    assert pages[0].index("Chance of surviving, over time") < pages[0].index("The model ")


def test_times_have_their_unit(path):
    y = Surv.from_arrays(np.ones(len(X), bool), (SCORE - SCORE.min() + 1).round())
    model = awkward.fit(RandomSurvivalForest(**SMALL), X, y)
    explainer = whytree.Explainer(model, X, columns={"survival_time": {"unit": "days"}})
    [page] = read(explainer.report(X.head(1), path, tolerance=5))[2]
    assert re.search(r"Chance of surviving to \d+ days", page)
    assert "over time in days" in page


def test_the_outline_of_a_price_says_what_it_differs_from(path):
    model = awkward.fit(RandomForestRegressor(**SMALL), X, 1000 * SCORE)
    whytree.Explainer(model, X, columns={"prediction": {"unit": "$"}}).report(X.head(9), path)
    assert re.search(r"differs from the model by \$\S+ .*, against \$\S+ for", read(path)[0])


def test_several_labels_and_one_of_them(path):
    y = pd.DataFrame({"a": SCORE > 0, "b": SCORE > 9, "c": X["age (years)"] > 50}).astype(int)
    model = awkward.fit(RandomForestClassifier(**SMALL), X, y)
    explainer, answers = whytree.Explainer(model, X, output_names=list(y)), model.predict(X.head(8))
    explainer.report(X.head(8), path, y=y.head(8))
    expected = [", ".join(y.columns[row == 1]) or "no label" for row in answers]
    assert [row[1] for row in read(path)[1]] == expected
    explainer.report(X.head(8), path, y=y.head(8), output="c")
    front, cells, _ = read(path)
    assert [int(row[1]) for row in cells] == list(answers[:, 2])
    assert "in outline" in front


def test_several_targets(path):
    y = np.column_stack([SCORE, X["age (years)"]])
    model = awkward.fit(RandomForestRegressor(**SMALL), X, y)
    whytree.Explainer(model, X, output_names=["p", "q"]).report(X.head(2), path, y=y[:2])
    assert re.fullmatch(rf"p \S+; q {y[0, 1]:g}", read(path)[1][0][2])


def test_a_boosted_model_on_arrays_with_a_threshold_and_names(path):
    data, y = X.drop(columns=awkward.KIND).to_numpy(), (SCORE > 0).to_numpy()
    model = HistGradientBoostingClassifier(max_iter=10, max_depth=2).fit(data, y)
    explainer = whytree.Explainer(model, data, decision_threshold=0.7, class_names=["no", "yes"])
    explainer.report(data[:20], path, y=[None, *y[1:20]])
    front, cells, pages = read(path)
    answers = model.predict_proba(data[:20])[:, 1] >= 0.7
    assert (answers != model.predict(data[:20])).any()
    assert [row[1] == "yes" for row in cells] == list(answers)
    assert f"{(answers == y[:20])[1:].sum()} of the 19 with a true label got the right" in front
    assert '→ "yes"' in front
    assert "forest reasons" not in pages[0]
    # Whatever the answer, the probability is that of the class which the cut-off is for.
    chances = [float(re.search(r"Probability of yes (\S+)%", page)[1]) for page in pages]
    assert chances == pytest.approx(100 * model.predict_proba(data[:20])[:, 1], abs=0.5)


def test_a_calibrated_forest_has_all_but_paths(path):
    forest = awkward.fit(RandomForestClassifier(**SMALL), X, SCORE > 0)
    model = CalibratedClassifierCV(forest, cv=2).fit(X, SCORE > 0)
    whytree.Explainer(model, X).report(X.head(1), path)
    page = read(path)[2][0]
    assert "Mainly because" in page
    assert "The proved rule" in page
    assert "forest reasons" not in page


def test_polars_rows_and_declared_dummies(path):
    data = pd.get_dummies(X.rename(columns={awkward.KIND: "kind"}))
    model = RandomForestClassifier(**SMALL).fit(data, SCORE > 0)
    groups = {"kind": [name for name in data if name.startswith("kind_")]}
    rows = pl.from_pandas(data.head(3).assign(id=[7, 7, 8]))
    whytree.Explainer(model, data, one_hot=groups).report(rows, path, id_column="id")
    assert "At most one dummy column" in read(path)[0]
    assert re.findall(r'href="#(at=\d)"', path.read_text("utf-8")) == ["at=0", "at=1", "at=2"]


def test_a_constant_model(path):
    model = awkward.fit(RandomForestClassifier(**SMALL), X, ["same"] * len(X))
    whytree.Explainer(model, X).report(X.head(1), path)
    assert "No column moves the model's" in read(path)[0]


def test_the_same_bytes_on_any_number_of_threads(explainer, path):
    first = explainer.report(X.head(6), path).read_bytes()
    assert explainer.report(X.head(6), str(path), n_jobs=2).read_bytes() == first


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        (X.head(0), {}, "no rows"),
        (X.sample(2001, replace=True, random_state=0), {}, r"at most 2,000 rows.*explain --out"),
        (X.head(2), {"id_column": "nobody"}, "lacks the column 'nobody'"),
        (X.head(2).to_numpy(), {"id_column": "x0"}, "needs a frame"),
        (X.head(2), {"y": [awkward.YES]}, "for each of 2 rows"),
        (X.head(2), {"y": [0, 1]}, "In y: The model has no class 0"),
        (X.head(2), {"y": pd.Series([awkward.YES] * 2, [1, 0])}, "different indexes"),
        (X.head(2), {"tolerance": 1}, "numeric outputs"),
        (X.head(2), {"policy": {"check": []}}, "nothing to check"),
        (X.head(2), {"precision": 2}, "precision"),
        (X.head(2), {"fixed": ["nobody"]}, "no column 'nobody'"),
    ],
)
def test_bad_input_is_named_and_nothing_is_written(explainer, path, rows, options, message):
    with pytest.raises(whytree.WhytreeError, match=message):
        explainer.report(rows, path, **options)
    assert not list(path.parent.iterdir())


def test_bad_paths(explainer, tmp_path):
    for name, message in ("data.csv", "ends in .html"), ("nowhere/report.html", "no folder"):
        with pytest.raises(whytree.WhytreeError, match=message):
            explainer.report(X.head(1), tmp_path / name)


def test_a_failed_write_keeps_the_earlier_report(explainer, path, monkeypatch):
    def full(_):
        raise OSError("No space left on device")

    path.write_text("earlier")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match="No space"):
        explainer.report(X.head(1), path)
    assert [file.read_text() for file in path.parent.iterdir()] == ["earlier"]


def test_checks_and_comparisons_write_a_page_of_their_own(explainer, path):
    policy = {"check": [{"name": awkward.SCRIPT, "no_influence": "age (years)"}]}
    for result in explainer.check(policy), explainer.compare(explainer, X.head(20)):
        assert result.to_html(path) == path
        assert result._wording().title in read(path)[0]
        assert "<img" not in path.read_text("utf-8")
        with pytest.raises(whytree.WhytreeError, match=r"ends in \.html"):
            result.to_html(path.with_suffix(".csv"))


def run(*arguments):
    app = typer.Typer()
    app.command()(report)
    return CliRunner().invoke(app, [*map(str, arguments)])


@pytest.fixture
def data(fitted, tmp_path):
    table = X.assign(truth=fitted[2], id=[f"{i:03}" for i in range(len(X))])
    table.head(60).to_csv(tmp_path / "data.csv", index=False)
    return tmp_path / "data.csv"


def test_the_command_with_a_model(fitted, data, path):
    model, _, y = fitted
    skops.io.dump(model, file := data.with_name("model.skops"))
    flags = data, "--model", file, "--out", path, "--rows", "7,2", "--id", "id", "--labels", "truth"
    policy = data.with_name("policy.toml")
    policy.write_text('[[check]]\nno_influence = "age (years)"\n[[check]]\nno_influence = "truth"')
    assert run(*flags, "--title", "Loans", "--policy", policy).exit_code == 0
    front, cells, _ = read(path)
    assert "Not passed: 1 proved and 1 refuted." in front
    assert "The model does not take truth." in front
    assert "Policy policy.toml Model model.skops" in front
    assert front.startswith("Loans")
    assert [row[:2] for row in cells] == [[f"00{i}", model.predict(X)[i]] for i in (7, 2)]
    assert [row[3].removesuffix(" ✗") for row in cells] == [y[7], y[2]]
    assert "--overwrite" in run(*flags).stderr
    assert read(path)[0] == front
    assert run(*flags, "--overwrite").exit_code == 0
    assert read(path)[0] != front


def test_the_command_tells_the_reviewer_of_a_default_forest(data, path):
    flags = data, "--target", "truth", "--ignore", "id", "--out", path, "--rows", "0"
    assert "goes only with --model" in run(*flags, "--labels", "truth").stderr
    assert run(*flags).exit_code == 0
    assert "default forest" in read(path)[0]


def test_the_command_judges_every_row_and_the_file_says_if_it_has_only_some(tmp_path, path):
    table = pd.DataFrame({"a": [0, 1] * 101, "y": [0, 1] * 100 + [1, 0], "sex": [1, 2] * 101})
    table.to_csv(data := tmp_path / "data.csv", index=False)
    tree = DecisionTreeClassifier().fit(table[["a"]], table.y)
    skops.io.dump(tree, model := tmp_path / "m.skops")
    (columns := tmp_path / "c.toml").write_text('sex.codes = { 1 = "male", 2 = "female" }')
    flags = data, "--model", model, "--out", path, "--overwrite"
    assert run(*flags, "--labels", "y", "--groups", "sex", "--columns", columns).exit_code == 0
    front = read(path)[0]
    assert "wrong about 2 of the 202 rows" in front
    assert '"female" 101' in front
    assert "covers only" not in front
    assert run(*flags, "--rows", "3,4").exit_code == 0
    assert "covers only a chosen 2 of 202 rows" in read(path)[0]


def test_the_command_compares_groups_however_they_are_spelled(tmp_path, path):
    table = pd.DataFrame({"a": range(12), "y": [0, 1] * 6, "sex": ["F", "f ", "F", "M"] * 3})
    table.loc[:1, "sex"] = "M"
    table.to_csv(data := tmp_path / "data.csv", index=False)
    skops.io.dump(
        DecisionTreeClassifier().fit(table[["a"]], table.y), model := tmp_path / "m.skops"
    )
    assert run(data, "--model", model, "--groups", "sex", "--out", path).exit_code == 0
    assert '"F" 7 71% (5) 29% (2) "M" 5 20% (1) 80% (4)' in read(path)[0]


def test_a_rule_that_sql_cannot_express_does_not_stop_the_report(path):
    rows = pd.DataFrame({"c": pd.Series(["x", None, np.nan] * 4, dtype=object)})
    model = make_pipeline(OneHotEncoder(sparse_output=False), DecisionTreeClassifier())
    whytree.Explainer(model.fit(rows, [0, 0, 1] * 4), rows).report(rows[:3], path)
    assert "missing (as NaN)" in read(path)[2][2]


def test_a_misspelt_constraint_is_not_blamed_on_a_row(path):
    explainer = whytree.Explainer(awkward.fit(RandomForestRegressor(**SMALL), X, SCORE), X)
    with pytest.raises(whytree.WhytreeError, match=r"^The model has no column 'agee'"):
        explainer.report(X.head(2), path, fixed=["agee"])
