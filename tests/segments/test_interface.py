import json
import sqlite3
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn.ensemble import RandomForestClassifier
from typer.testing import CliRunner

from whytree import Explainer, Segments, WhytreeError
from whytree._cli.main import app
from whytree._methods.segments.explain import halves

SAMPLES = Path(__file__).parents[1] / "samples"
SMALL = {"n_estimators": 15, "num_leaves": 6, "learning_rate": 0.4, "n_jobs": 1, "verbose": -1}


def staff(count, seed):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "years": rng.integers(0, 30, count),
            "pay": np.where(rng.random(count) < 0.1, np.nan, rng.uniform(20, 90, count)),
            "team": pd.Categorical(rng.choice(["sales", "lab", "o'clock", "desk"], count)),
        }
    )
    leaves = ((X.years < 6) & (X.pay < 50)) | ((X.team == "sales") & (X.years > 22))
    unpredictable = (X.team == "o'clock") & (rng.random(count) < 0.3)
    return X, pd.Series(np.where(leaves | unpredictable, "leave", "stay"))


X, Y = staff(1500, 1)


@pytest.fixture(scope="module")
def model():
    return LGBMClassifier(**SMALL).fit(*staff(1500, 0))


@pytest.fixture(scope="module")
def explainer(model):
    return Explainer(model, X)


@pytest.fixture(scope="module")
def found(explainer):
    return explainer.segments(X, prediction="leave", y=Y)


def held_out(flags):
    return halves(np.asarray(flags), np.random.default_rng(0))[1]


def test_the_figures_count_the_held_out_rows_that_the_conditions_cover(model, found):
    flags = model.predict(X) == "leave"
    held = held_out(flags)
    flags, true, taken = flags[held], (Y == "leave").to_numpy()[held], np.zeros(len(held), bool)
    assert len(found) >= 2
    for segment in found:
        inside = segment.covers(X)[held]
        assert (segment.rows, segment.precision) == (inside.sum(), flags[inside].mean())
        assert segment.added_recall == (inside & flags & ~taken).sum() / flags.sum()
        assert segment.actual_rate == true[inside].mean()
        taken |= inside
    assert (found.precision, found.recall) == (flags[taken].mean(), taken[flags].mean())
    assert (found.base_rate, found.actual_base_rate) == (flags.mean(), true.mean())
    assert min(found.precision, found.recall) > 0.85
    assert f"({found.matching} of {found.labelled})" in str(found)
    assert "These are the background rows" in str(found)


def test_the_search_never_sees_the_held_out_rows(model, explainer):
    wrong = model.predict(X) != Y
    first, held = explainer.segments(X, y=Y, errors=True), held_out(wrong)
    # Rows of the same label trade places, which keeps the split and changes only held-out rows.
    moved = np.arange(len(X))
    moved[held] = np.where(wrong[held], held[wrong[held]][-1], held[~wrong[held]][-1])
    moved[held[::2]] = held[::2]
    second = explainer.segments(X.iloc[moved], y=Y.iloc[moved], errors=True)
    assert second[0].conditions == first[0].conditions
    assert second[0].rows != first[0].rows


def test_mistakes_are_found_with_their_direction(explainer):
    y = Y.mask(X.index < 100)
    found = explainer.segments(X, y=y, errors=True)
    assert (found.held_out, found.caveats) == (700, ())
    assert found[0].conditions[0].categories == ("o'clock",)
    assert found[0].direction == ("leave", "stay")
    assert 'predicts "stay" and the truth is "leave"' in str(found)
    assert explainer.segments(X, y=y, errors=True, prediction="leave").labelled < found.labelled / 2
    with pytest.raises(WhytreeError, match="either prediction or between"):
        explainer.verify(found[0])
    assert explainer.verify(found[0], prediction="leave").status == "refuted"


def test_a_model_without_mistakes_says_so(model, explainer):
    assert "There are no mistakes" in str(explainer.segments(X, y=model.predict(X), errors=True))


def test_numbers():
    y = 3.0 * X.years + 50 * (X.team == "lab")
    model = LGBMRegressor(**SMALL).fit(X, y)
    explainer = Explainer(model, X)
    high = explainer.segments(X, between=(100, None), y=y)
    assert np.mean(high.covers(X) == (model.predict(X) >= 100)) > 0.98
    assert high.actual_rate > 0.9
    wrong = explainer.segments(X, y=y + 40 * (X.pay > 80), errors=True, tolerance=20)
    assert (str(wrong[0].conditions[0]), wrong[0].direction) == ("pay is at least 80", "lower")
    assert "wrong by more than 20" in str(wrong)
    with pytest.raises(WhytreeError, match="give the range"):
        explainer.segments(X)


@pytest.mark.parametrize(("times", "direction"), [(0.5, "higher"), (1, None), (1.5, "lower")])
def test_a_count_is_judged_by_its_mean_and_not_by_most_rows(times, direction):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"age": rng.integers(18, 80, 10_000)})
    rate = np.where(table.age < 24, 0.4, 0.02)
    model = LGBMRegressor(n_estimators=1, learning_rate=1, verbose=-1).fit(table, rate)
    claims = rng.poisson(rate * times)
    found = Explainer(model, table).segments(table, errors=True, y=claims, tolerance=0.3)
    (segment,) = found
    rows = segment.covers(table)
    assert segment.direction == direction
    assert segment.predicted_mean == pytest.approx(model.predict(table[rows]).mean(), abs=0.02)
    assert segment.actual_mean == pytest.approx(claims[rows].mean(), abs=0.06)
    assert ("too high" in str(found)) == (direction == "higher")
    assert f"the truth is {segment.actual_mean:.3g}." in str(found)


def test_a_probability_and_the_default_class(model, explainer):
    unsure = explainer.segments(X, between=(0.15, 0.6), label="leave")
    chance = model.predict_proba(X)[:, 0]
    assert np.mean(unsure.covers(X) == ((chance >= 0.15) & (chance <= 0.6))) > 0.9
    assert explainer.segments(X.head(300))[0].claim.promises[0].label == "stay"


def test_verify_shows_an_exception_or_proves_that_there_is_none(model, explainer):
    (segment,) = explainer.segments(X, prediction="leave", max_rules=1, max_conditions=1)
    row = explainer.verify(segment).counterexample
    assert segment.covers(row).all()
    assert model.predict(row).tolist() == ["stay"]


def test_dummies_arrays_and_polars():
    wide = pd.get_dummies(X.drop(columns="pay"), dtype=float).drop(columns="team_desk")
    label = X.team.isin(["desk", "lab"]) & (X.years > 10)
    model = RandomForestClassifier(5, max_features=None, random_state=0).fit(wide, label)
    explainer = Explainer(model, wide, one_hot={"team": list(wide.columns[1:])})
    found = explainer.segments(wide.to_numpy())
    assert found == explainer.segments(pl.from_pandas(wide))
    np.testing.assert_array_equal(found.covers(wide.to_numpy()), label)
    assert explainer.verify(found[0], domain="observed").status == "proved"


def test_sql_selects_the_covered_rows(found):
    with sqlite3.connect(":memory:") as database:
        X.to_sql("staff", database, index_label="n")
        chosen = database.execute(
            f"SELECT n FROM staff WHERE n > 9 AND {found.to_sql()}"
        ).fetchall()
    database.close()
    assert [n for (n,) in chosen] == [n for n in np.flatnonzero(found.covers(X)) if n > 9]


def test_frame_picture_and_stored_form(found):
    assert found.to_frame()["precision"].tolist() == [segment.precision for segment in found]
    first = found[0].conditions[0]
    assert str(first) in {text.get_text() for text in found.plot().texts}
    assert first.feature in {text.get_text() for text in found[0].plot().texts}
    assert first.feature in found._repr_html_()
    loaded = Segments.from_dict(json.loads(json.dumps(found.to_dict(), allow_nan=False)))
    assert (loaded, str(loaded)) == (found, str(found))
    with pytest.raises(WhytreeError, match="impossible"):
        Segments.from_dict(found.to_dict() | {"held_out": 0})


@pytest.mark.parametrize("name", ["v1-answer", "v1-mistake", "v2-number"])
def test_stored_samples_open_whole(name):
    sample = json.loads((SAMPLES / f"segments-{name}.json").read_text())
    loaded = Segments.from_dict(sample["stored"])
    assert loaded.to_dict() == sample["stored"]
    assert np.flatnonzero(loaded.covers(pd.DataFrame(sample["rows"]))).tolist() == sample["covers"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"errors": True}, "needs the true answers"),
        ({"errors": "yes", "y": Y}, "errors must be"),
        ({"prediction": "quit"}, "no class 'quit'"),
        ({"prediction": "leave", "between": (0, 0.5)}, "either prediction or between"),
        ({"tolerance": 1}, "tolerance goes with"),
        ({"y": Y[:5]}, "y must hold"),
        ({"y": Y[::-1]}, "different indexes"),
        ({"max_rules": 0}, "max_rules must be"),
        ({"X": X.head(1)}, "need rows to search"),
    ],
)
def test_bad_input_is_explained(explainer, options, message):
    with pytest.raises(WhytreeError, match=message):
        explainer.segments(**{"X": X} | options)


def test_the_command(tmp_path, model, found):
    X.assign(left=Y).to_csv(tmp_path / "staff.csv", index=False)

    def run(*flags):
        return CliRunner().invoke(app, ["segments", str(tmp_path / "staff.csv"), *flags])

    trained = run("--target", "left", "--errors", "--json")
    assert Segments.from_dict(json.loads(trained.stdout)).held_out == 150  # of the unseen fifth
    model.booster_.save_model(tmp_path / "model.txt")
    given = "--model", str(tmp_path / "model.txt")
    drawn = run(*given, "--prediction", "0", "--sql", "--plot", str(tmp_path / "segments.svg"))
    assert drawn.stdout.strip() == found.to_sql()
    assert (tmp_path / "segments.svg").exists()
    assert "--labels" in run(*given, "--errors").stderr
    assert "which --labels needs" in run(*given, "--errors", "--labels", "gone").stderr


def test_changed_rows_may_depend_on_a_column_that_only_the_newer_model_takes(model, explainer):
    wider = X.assign(grade=np.arange(len(X)) % 10)
    answers = np.where((wider.grade >= 7) & (wider.team == "lab"), "leave", model.predict(X))
    newer = LGBMClassifier(**SMALL | {"num_leaves": 20}).fit(wider, answers)
    comparison = explainer.compare(Explainer(newer, wider), wider)
    found, changed = comparison.segments, model.predict(X) != newer.predict(wider)
    assert set(map(str, found[0].conditions)) >= {"grade is at least 7", 'team is "lab"'}
    assert found[0].direction == ("stay", "leave")
    assert (
        found.precision == changed[held_out(changed)][found.covers(wider)[held_out(changed)]].mean()
    )
    assert '"stay" becomes "leave"' in str(comparison)
    assert Segments.from_dict(json.loads(json.dumps(comparison.to_dict()))["segments"]) == found
    assert len(explainer.compare(explainer, X.head(1)).segments) == 0


def test_changed_numbers_in_an_array():
    rows = X[["years", "pay"]].to_numpy(float)
    older, newer = (
        Explainer(LGBMRegressor(**SMALL).fit(rows, X.years - drop * (X.years > 24)), rows)
        for drop in (0, 20)
    )
    (segment,) = older.compare(newer, rows, tolerance=5).segments
    assert (str(segment.conditions[0]), segment.direction) == ("x0 is at least 25", "lower")
    np.testing.assert_array_equal(segment.covers(rows), X.years > 24)


def test_the_text_says_how_far_segments_overlap():
    rows = pd.DataFrame(np.random.default_rng(0).integers(0, 10, (600, 2)), columns=["a", "b"])
    either = (rows.a > 6) | (rows.b > 6)
    found = Explainer(LGBMClassifier(**SMALL).fit(rows, either), rows).segments(rows)
    held = rows.iloc[halves(either.to_numpy(), np.random.default_rng(0))[1]]
    inside = np.array([held.a > 6, held.b > 6])
    assert f"their {inside.sum()} rows are only {inside.any(axis=0).sum()} different" in str(found)
