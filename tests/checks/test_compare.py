"""Comparisons, against the two models' own `predict` and Shapley values by their definition."""

import html
import json
import re
from functools import cache
from itertools import permutations
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMClassifier, LGBMRegressor
from matplotlib import pyplot
from scipy.stats import binomtest
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.tree import DecisionTreeRegressor

from whytree import Explainer
from whytree.exceptions import InputError, MisuseError
from whytree.results import Comparison

_random = np.random.default_rng(0)
X = pd.DataFrame(_random.normal(size=(80, 3)), [f"r{i}" for i in range(80)], ["a", "b", "c"])
SCORE = X.a + X.b * X.c + _random.normal(size=80) / 2
y = pd.Series(np.where(SCORE > 0, "yes", "no"), X.index)
SMALL = {"num_leaves": 4, "min_child_samples": 3, "verbose": -1, "n_jobs": 1}


@cache
def boosted(rounds, classes=2):
    answers = y if classes == 2 else pd.qcut(SCORE, 3, labels=False)
    return LGBMClassifier(n_estimators=rounds, learning_rate=0.3, **SMALL).fit(X, answers)


@cache
def explainer():
    return Explainer(boosted(2), X, columns={"a": {"label": "Age"}})


def shapley(score, rows):
    """Average each column's gain over every order of the columns, and over every row of X."""

    def worth(known):
        mixed = np.where(X.columns.isin(known), rows.to_numpy()[:, None], X.to_numpy())
        scores = score(pd.DataFrame(mixed.reshape(-1, 3), columns=X.columns))
        return scores.reshape(len(rows), -1).mean(axis=1)

    worth = cache(worth)
    values = pd.DataFrame(0.0, rows.index, X.columns)
    for order in permutations(X.columns):
        for i, name in enumerate(order):
            values[name] += (worth(frozenset(order[: i + 1])) - worth(frozenset(order[:i]))) / 6
    return values


def assert_moves(comparison, direction, of, score):
    expected = shapley(score, X[comparison.directions == direction]).round(10)
    moves = comparison.moves
    found = moves[(moves.direction == direction) & (moves.of == of)].set_index("column").loc[[*X]]
    assert found.rises.tolist() == (expected > 0).sum().tolist()
    assert found.falls.tolist() == (expected < 0).sum().tolist()
    np.testing.assert_allclose(found.rise, expected[expected > 0].mean().fillna(0), atol=1e-6)
    np.testing.assert_allclose(found.fall, expected[expected < 0].mean().fillna(0), atol=1e-6)


@pytest.mark.parametrize("classes", [2, 3])
def test_what_moved_has_signs_and_is_of_each_direction_alone(classes):
    old, new = boosted(2, classes), boosted(15, classes)
    comparison = Explainer(old, X).compare(new, X)
    changes = comparison.changes
    assert changes.index.equals(X.index[old.predict(X) != new.predict(X)])
    ways = set(zip(changes.before, changes.after, strict=True))
    assert len(ways) > 1
    for before, after in ways:

        def gain(rows, pair=(before, after)):
            was, now = map(list(old.classes_).index, pair)
            logs = np.log(new.predict_proba(rows)) - np.log(old.predict_proba(rows))
            return logs[:, now] - logs[:, was]

        assert_moves(comparison, f"{before} -> {after}", "change", gain)


def test_scores_on_different_scales_stand_apart():
    forest = RandomForestClassifier(4, max_depth=4, random_state=0).fit(X, y)
    comparison = explainer().compare(forest, X)
    assert_moves(comparison, "no -> yes", "newer", lambda rows: forest.predict_proba(rows)[:, 1])
    assert_moves(
        comparison,
        "yes -> no",
        "older",
        lambda rows: -boosted(2).booster_.predict(rows, raw_score=True),
    )
    assert comparison.shifts.empty
    assert "What moved" not in str(comparison)


@pytest.mark.parametrize("cut", [None, 0.4])
def test_a_logistic_predecessor_on_other_columns(cut):
    wider = X.assign(d=SCORE.round())
    logistic = LogisticRegression(C=0.03).fit(wider[["d", "b"]], y)
    true = y.mask(X.c > 1)
    found = explainer().compare(logistic, wider, y=true, other_is="older", other_threshold=cut)
    chances = [logistic.predict_proba(wider[["d", "b"]])[:, 1], boosted(2).predict_proba(X)[:, 1]]
    before = np.where(chances[0] >= (cut or 0.5), "yes", "no")
    after = boosted(2).predict(X)
    assert (found.before.tolist(), found.after.tolist()) == (before.tolist(), after.tolist())
    np.testing.assert_allclose(found.to_frame().filter(like="probability").T, chances)
    assert set(found.moves.of) == {"newer"}
    text = str(found)
    assert "Only the older model's answers are known" in text
    rows = (before == "yes") & (after == "no")
    margin = (cut or 0.5) / 10
    near = (abs(chances[0] - (cut or 0.5)) <= margin) * 1 + (abs(chances[1] - 0.5) <= margin)
    neither, one, both = np.bincount(near[rows], minlength=3)
    within = f"within {100 * margin:g} percentage points of the cut-off"
    assert f"{both} lay {within} in both models, {one} in one, {neither} in neither" in text
    assert f'is "no" for {sum(true[rows] == "no")}, "yes" for {sum(true[rows] == "yes")}.' in text
    wrong = [sum(true.notna() & (true != answers)) for answers in (before, after)]
    assert "gets {} wrong, and the newer {}.".format(*wrong) in text


class Scorecard:
    def __init__(self, answers):
        self.answers = np.asarray(answers)

    def predict(self, rows):
        return self.answers


@pytest.mark.parametrize(("fixed", "spoiled"), [(5, 0), (6, 0), (9, 2), (1, 9)])
def test_few_rows_do_not_show_which_model_is_better(fixed, spoiled):
    own = boosted(2).predict(X)
    flipped = np.where(own == "yes", "no", "yes")
    place = np.arange(len(X))
    other = Scorecard(np.where(place < fixed + spoiled, flipped, own))
    text = str(explainer().compare(other, X, y=np.where(place < fixed, flipped, own)))
    better = f"The {'newer' if fixed > spoiled else 'older'} does better"
    assert (better in text) == (binomtest(fixed, fixed + spoiled).pvalue < 0.05)
    assert (better in text) != ("could be chance" in text)
    assert "How near the cut-off the rows lay is not known" in text


def test_a_predict_that_gives_probabilities_needs_a_cut_off():
    card = Scorecard(X.a.rank(pct=True))
    found = explainer().compare(card, X, other_threshold=0.7)
    assert (found.after == "yes").tolist() == (card.answers >= 0.7).tolist()
    with pytest.raises(InputError, match="give its cut-off as other_threshold"):
        explainer().compare(card, X)


def test_numbers_and_their_errors():
    old = DecisionTreeRegressor(max_depth=2, random_state=0).fit(X, SCORE)
    new = LGBMRegressor(n_estimators=20, learning_rate=0.3, **SMALL).fit(X, SCORE)
    older = Explainer(old, X)
    found = older.compare(new, X)
    assert_moves(found, "down", "change", lambda rows: new.predict(rows) - old.predict(rows))
    assert (found.moves.rises * found.moves.falls).any()  # opposite moves did not cancel
    for other in (new, LinearRegression().fit(X, SCORE)):
        text = str(older.compare(other, X, y=SCORE, tolerance=0.3))
        errors = pd.DataFrame([abs(one.predict(X) - SCORE) for one in (old, other)]).T
        up = other.predict(X) - old.predict(X) > 0.3
        before, after = errors[up].mean()
        assert f"Their mean absolute error goes from {before:.4g} to {after:.4g}." in text
        assert "absolute error goes from {:.4g} to {:.4g}.".format(*errors.mean()) in text
        assert ("newer does better" in text) == (other is new)
    assert "could be chance" in str(older.compare(new, X[:8], y=SCORE[:8]))


@pytest.mark.parametrize(
    ("other", "options", "message"),
    [
        (Scorecard(["yes"]), {}, "one answer for each row"),
        (Scorecard([None] * 80), {}, "none missing"),
        (Scorecard(y), {"other_threshold": 0.5}, "needs probabilities"),
        (Scorecard(y), {"other_threshold": 50}, "other_threshold must be a share"),
        (Scorecard(y), {"y": y[::-1]}, "different indexes"),
        (Scorecard(y), {"other_is": "old"}, "other_is must be"),
        (LogisticRegression(), {}, "newer model: It cannot answer the table"),
        (LogisticRegression().fit(X, y == "yes"), {}, "classes are False, True"),
        ("model.pkl", {}, "a model with predict"),
    ],
)
def test_refusals(other, options, message):
    with pytest.raises((InputError, MisuseError), match=message):
        explainer().compare(other, X, **options)


def test_the_row_that_the_other_model_refuses_is_named():
    gappy = X.assign(b=X.b.mask(X.index == "r37"))
    with pytest.raises(InputError, match="cannot answer row 'r37': Input X contains NaN"):
        explainer().compare(LogisticRegression().fit(X, y), gappy)


def test_text_page_and_picture_agree(tmp_path):
    comparison = explainer().compare(boosted(15), X, y=y)
    page = html.unescape(comparison.to_html(tmp_path / "page.html").read_text())
    drawn = " ".join(text.get_text() for text in comparison.plot().texts)
    pyplot.close("all")
    for shown in (str(comparison), page, " ".join(drawn.split())):
        for part in ("Age", "of the cut-off", "The truth is", "What moved", "could be chance"):
            assert part in shown
    assert all(f'"{label}": ' in page for label in comparison.changes.index)


def test_the_page_names_the_models_also_after_storing(tmp_path):
    stored = explainer().compare(LogisticRegression().fit(X, y), X).to_dict()
    page = Comparison.from_dict(stored).to_html(tmp_path / "page.html").read_text()
    assert "Older model</dt> <dd>LGBMClassifier with 2 trees, on 3 columns" in page
    assert "Newer model</dt> <dd>LogisticRegression" in page


def test_a_listed_probability_shows_its_side_of_the_cut_off(tmp_path):
    old = boosted(15)
    chance = old.predict_proba(X)[0, 1]
    cuts = chance + 1e-4, chance - 1e-4
    older, newer = (Explainer(old, X, decision_threshold=cut) for cut in cuts)
    page = html.unescape(older.compare(newer, X).to_html(tmp_path / "page.html").read_text())
    shown = re.search(r'"r0": "no" -> "yes" \((\S+)% -> (\S+)%\)', page)
    assert float(shown[1]) < 100 * cuts[0]
    assert float(shown[2]) > 100 * cuts[1]


def test_personal_data_is_stored_only_on_request():
    comparison = explainer().compare(boosted(15), X, y=y)
    whole = Comparison.from_dict(json.loads(json.dumps(comparison.to_dict(include_row=True))))
    pd.testing.assert_frame_equal(whole.to_frame(), comparison.to_frame())
    assert str(whole) == str(comparison)
    plain = Comparison.from_dict(comparison.to_dict())
    assert [*plain.to_frame()] == ["before", "after", "changed", "direction"]
    assert f'"{comparison.changes.index[0]}"' not in json.dumps(comparison.to_dict())
    first = X.index <= "r2"
    few = explainer().compare(boosted(15), X[first], y=y[first])
    assert 0 < few.changed.sum() < 5
    stored = Comparison.from_dict(few.to_dict())
    assert stored.moves.empty
    assert "truth" not in str(stored)
    assert "wrong" not in str(stored)


def test_a_stored_comparison_of_the_first_version_keeps_its_shifts():
    sample = json.loads((Path(__file__).parents[1] / "samples/comparison-v1.json").read_text())
    loaded = Comparison.from_dict(sample)
    assert loaded.shifts.to_dict() == sample["shifts"]
    assert loaded.changes.index.tolist() == sample["changed"]
    assert "age: 0.0741" in str(loaded)


def test_risk_scores_that_add_up_other_times_are_not_subtracted():
    from sksurv.tree import SurvivalTree
    from sksurv.util import Surv

    X = pd.DataFrame({"a": np.arange(40.0)})
    y = Surv.from_arrays(np.ones(40, bool), X.a + 1)
    older, newer = (SurvivalTree(max_depth=1).fit(X[::step], y[::step]) for step in (2, 1))
    explainer = Explainer(older, X)
    assert newer.predict(X).mean() > 1.5 * older.predict(X).mean()
    with pytest.raises(InputError, match="scale of its own"):
        explainer.compare(newer, X)
    assert explainer.compare(newer, X, survival_time=0.5, tolerance=0.5).changed.sum() == 0
    assert explainer.compare(older, X).changed.sum() == 0


@pytest.mark.parametrize("kind", ["log-odds", "probability"])
def test_a_move_of_the_cut_off_is_told_from_the_change_of_model(kind):
    old, new = boosted(2), boosted(15)
    worth = -np.log(0.3 / 0.7)
    if kind == "probability":
        old, new = (
            RandomForestClassifier(n, max_depth=2, random_state=0).fit(X, y) for n in (2, 5)
        )
        worth = 0.2
    found = Explainer(new, X, decision_threshold=0.3).compare(old, X, y=y, other_is="older")
    before, after = (model.predict_proba(X)[:, 1] >= 0.3 for model in (old, new))
    text = str(found)
    assert f"from 0.5 to 0.3. With both models at 0.3, {(before != after).sum()} rows" in text
    assert f"the older would get {(before != (y == 'yes')).sum()} wrong" in text
    assert f'towards "yes"):\n  the cut-off: +{worth:.2g} for every row' in text
    assert str(Comparison.from_dict(found.to_dict(include_row=True))) == text
    assert "cut-off's move" not in str(Explainer(new, X).compare(old, X))
