"""The front page's figures, against counts made from the model's own answers."""

import base64
import re

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMRegressor
from scipy.stats import binomtest
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import (
    GradientBoostingClassifier,
    HistGradientBoostingRegressor,
    RandomForestClassifier,
    VotingClassifier,
)
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from sksurv.nonparametric import kaplan_meier_estimator

import whytree
from tests.display.test_report import read, text_of
from whytree._explainer import context_of
from whytree._methods.effects.page import illustrated
from whytree._proofs.questions import Question, SurvivalOutcome
from whytree._report.overview import facts_of, observed_survival
from whytree._words import percent

RNG = np.random.default_rng(0)
X = pd.DataFrame({"debt": RNG.integers(0, 9, 400), "pay": RNG.integers(0, 9, 400), "idle": 1})
Y = np.where(2 * X.debt - X.pay + RNG.normal(0, 3, 400) > 5, "refuse", "approve")
ROWS = X.tail(60).assign(region=["secret"] * 2 + [None] * 8 + ["north"] * 30 + ["south"] * 20)
TRUE = Y[-60:]


def forest():
    return RandomForestClassifier(5, max_depth=3, random_state=0)


def section(document, name):
    return text_of(re.search(f'<section id="{name}".*?</section>', document, re.DOTALL)[0])


@pytest.fixture(scope="module")
def model():
    return forest().fit(X[:300], Y[:300])


@pytest.fixture(scope="module")
def explainer(model):
    return whytree.Explainer(
        model, X[:300], decision_threshold=0.4, columns={"pay": {"label": "Pay"}}
    )


@pytest.fixture(scope="module")
def document(explainer, tmp_path_factory):
    path = tmp_path_factory.mktemp("front") / "report.html"
    return explainer.report(ROWS, path, y=TRUE, groups="region").read_text("utf-8")


def test_the_drivers_are_the_effects_with_a_chart_each(explainer, document):
    drivers = section(document, "drivers")
    title, _, first, second, *_ = str(explainer.effects()).splitlines()
    assert title in drivers
    assert f"{first.strip()} {second.strip()}" in drivers
    assert "2. Pay: the probability falls" in drivers
    assert "Without effect among these rows' values: idle." in drivers
    assert document.count('src="data:image/svg') == 2


def test_groups_have_their_rates_and_a_small_one_stays_unnamed(model, explainer, document):
    groups = section(document, "groups")
    refused = model.predict_proba(ROWS[list(X)])[:, 1] >= 0.4
    region = ROWS.region.fillna("")
    for label, name in ("north", '"north"'), ("south", '"south"'), ("", "group missing"):
        own = refused[region == label]
        rates = [f"{percent(x.mean())} ({x.sum()})" for x in (~own, own)]
        true = TRUE[region == label] == "refuse"
        wrong = own[~true], ~own[true]
        for x in wrong:
            share = f"{percent(x.mean())} ({x.sum()} of {len(x)})"
            rates.append(share if len(x) >= 5 else "under 5 rows")
        assert f"{name} {len(own)} {' '.join(rates)}" in groups
    assert "Left out: 2 rows in 1 smaller group." in groups
    assert "under 5 rows" in groups
    assert "secret" not in document
    south, north = (ROWS[region == label] for label in ("south", "north"))
    gap = explainer.difference(south, north, names=('"south"', '"north"'))
    assert " ".join(str(gap).split()) in groups


@pytest.mark.parametrize(
    ("groups", "message"),
    [
        ("nobody", "lacks the column 'nobody'"),
        ([1, 2], "a label for each of 60 rows"),
        (range(60), "two groups of at least 5 rows"),
        (ROWS.region.reset_index(drop=True), "different indexes"),
    ],
)
def test_bad_groups_are_named(explainer, tmp_path, groups, message):
    with pytest.raises(whytree.WhytreeError, match=message):
        explainer.report(ROWS, tmp_path / "report.html", groups=groups)


def test_a_phone_shows_all_of_a_groups_figures(open_page, document, tmp_path):
    (path := tmp_path / "report.html").write_text(document, "utf-8")
    page = open_page(path.as_uri(), viewport={"width": 375, "height": 700})
    cells = page.locator("#groups td").evaluate_all(
        "all => all.map(x => [x.getBoundingClientRect().right, x.dataset.label])"
    )
    assert max(right for right, _ in cells) < 375
    assert cells[-1][1] == 'Wrong, if truly "refuse"'


def test_predicted_rates_stand_beside_observed_ones(model, document):
    assert '"refuse" from a probability of 40%' in text_of(document)
    chances = model.predict_proba(ROWS[list(X)])[:, 1]
    for band in chances <= np.median(chances), chances > np.median(chances):
        hits = TRUE[band] == "refuse"
        low, high = binomtest(int(hits.sum()), len(hits)).proportion_ci()
        predicted = chances[band].mean()
        mark = "" if low <= predicted <= high else " ✗"
        observed = f"{percent(hits.mean())} ({percent(low)} to {percent(high)})"
        assert f" {len(hits)} {percent(predicted)}{mark} {observed}" in text_of(document)


def test_observed_survival_allows_for_censoring():
    times = np.arange(1.0, 21.0)
    events = times % 3 > 0
    outcomes = [*map(SurvivalOutcome, events, times)]
    [line] = observed_survival(12, [0.5] * 21, [*outcomes, None]).lines
    assert line[1] == "20"
    assert line[3].startswith(percent(kaplan_meier_estimator(events, times)[1][11]))
    lost = [SurvivalOutcome(False, 1.0)] * 3
    assert observed_survival(12, [0.5] * 3, lost).lines[0][3] == "not known"


@pytest.mark.parametrize(
    ("wrapped", "cut_off", "calibration"),
    [
        (forest(), "50%", "none"),
        (GradientBoostingClassifier(n_estimators=2), "50%", "none"),
        (CalibratedClassifierCV(forest(), cv=2), "50%", "sigmoid, by a"),
        (
            FixedThresholdClassifier(
                CalibratedClassifierCV(forest(), method="isotonic", cv=2, ensemble=False),
                threshold=0.8,
                pos_label="approve",
            ),
            '"approve" from a probability of 80%',
            "isotonic",
        ),
        (
            VotingClassifier(
                [("a", forest()), ("b", CalibratedClassifierCV(forest(), cv=2))], voting="soft"
            ),
            "none is set",
            "only inside its members",
        ),
    ],
)
def test_the_cut_off_and_the_calibration_of_wrappers(wrapped, cut_off, calibration):
    facts = facts_of(Question.about(context_of(whytree.Explainer(wrapped.fit(X, Y), X))))
    assert facts["Cut-off"].startswith(cut_off)
    assert facts["Calibration"].startswith(calibration)


def test_the_outline_leads_with_the_rows_of_the_report(model, document):
    commonest = pd.Series(model.predict_proba(ROWS[list(X)])[:, 1] >= 0.4).value_counts().max()
    outline = section(document, "tree")
    assert re.search(rf"On the 60 rows of .*?, against {percent(commonest / 60)} for", outline)
    assert "of the 300 background rows" in outline
    assert "training" not in outline


def test_many_kinds_of_mistake_add_up_and_each_class_has_its_drivers(tmp_path):
    rows = X[["debt"]].head(18)
    model = DecisionTreeClassifier().fit(X[["debt"]], X.debt.clip(upper=6))
    true = X.pay.head(18) % 7
    groups = np.where(rows.debt == rows.debt.mode()[0], "one", "rest")
    groups[:3] = "one"
    whytree.Explainer(model, X).report(rows, path := tmp_path / "r.html", y=true, groups=groups)
    document = path.read_text("utf-8")
    mistakes = section(document, "mistakes")
    assert "other kind" in mistakes
    listed = sum(map(int, re.findall(r"(\d+) rows?: ", mistakes)))
    assert listed == (model.predict(rows) != true).sum()
    assert section(document, "drivers").count("separate effects explain") == 6
    opening = section(document, "drivers").partition("separate effects")[0]
    assert "the first 6 of 7 classes or targets. Left out: the probability of class 6." in opening
    rates = pd.crosstab(model.predict(rows), groups, normalize="columns")
    widest = (rates["one"] - rates["rest"]).abs().idxmax()
    assert f"The mean probability of class {widest} is" in section(document, "groups")
    listed = re.findall(r"Predicted class (\d)", section(document, "groups"))
    counts = np.bincount(model.predict(rows), minlength=7)
    assert sorted(counts[[*map(int, listed)]]) == sorted(counts)[-5:]


@pytest.mark.parametrize(
    ("target", "rows"),
    [
        (7.486 * (X.debt > 4), X.debt > 4),  # three digits would lie above every row
        (1000.1 + X.debt / 100, X.debt >= 7),  # or below every row
        (1.0 * (X.debt > 7), X.debt > 7),  # over four fifths share the least value
    ],
)
def test_segments_of_a_number_describe_its_highest_values(tmp_path, target, rows):
    model = DecisionTreeRegressor().fit(X[["debt"]], target)
    path = whytree.Explainer(model, X).report(X.head(1), tmp_path / "r.html")
    segments = section(path.read_text("utf-8"), "segments")
    limit = float(re.search(r"value is at least (\S+)", segments)[1])
    assert np.array_equal(model.predict(X[["debt"]]) >= limit, rows)
    assert f"debt is at least {X.debt[rows].min()}" in segments


def test_one_offset_for_all_rows_is_not_called_a_bias(tmp_path):
    exposure = pd.Series(np.linspace(0.1, 0.5, len(X)), name="exposure")
    claims = exposure * (1 + X.debt)
    model = LGBMRegressor(objective="poisson", n_estimators=9, learning_rate=0.5, verbose=-1)
    model.fit(X, claims, init_score=np.log(exposure))
    explainer = whytree.Explainer(model, X, offset=0, sample_weight=exposure)
    months = np.array(["2020-01", "2020-02"] * 10, "datetime64[ns]")
    path = explainer.report(X.head(20), tmp_path / "r.html", y=claims.head(20), groups=months)
    front = read(path)[0]
    assert f"the truth is {claims.head(20).mean():.3g}. The gap may come from" in front
    assert "too high" not in front
    assert "Background rows count by exposure" in front
    assert "group 2020-02-01 10 " in front


def test_results_of_a_policy_must_be_of_this_model_and_background(model, explainer, tmp_path):
    policy = {"check": [{"no_influence": "idle"}]}
    for other in (
        whytree.Explainer(model, X[:300], decision_threshold=0.6),
        whytree.Explainer(model, X[:200], decision_threshold=0.4),
    ):
        with pytest.raises(whytree.WhytreeError, match="another model, background"):
            explainer.report(ROWS, tmp_path / "report.html", policy=other.check(policy))


@pytest.mark.filterwarnings("error")
def test_charts_leave_any_script_to_the_browser():
    rows = pd.DataFrame({"city": pd.Categorical(["東京", "दिल्ली"] * 10)})
    model = HistGradientBoostingRegressor(max_iter=2, min_samples_leaf=2).fit(rows, [0, 1] * 10)
    [entry] = illustrated(whytree.Explainer(model, rows).effects(), 1).entries
    assert ">東京<" in base64.b64decode(entry.picture.partition(",")[2]).decode()
