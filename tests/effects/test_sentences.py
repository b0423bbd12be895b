"""What effects say is true of the live model, and their bands, errors and storage."""

import io
import json
import pickle
import re
from itertools import product

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OrdinalEncoder
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from typer.testing import CliRunner
from xgboost import XGBRegressor

from whytree import Explainer
from whytree._cli.main import app
from whytree._engine import dependence
from whytree.exceptions import InputError, MisuseError
from whytree.results import Effect, Effects, Interaction

SMALL = {"n_estimators": 40, "num_leaves": 8, "verbose": -1, "n_jobs": 1}
rng = np.random.default_rng(0)
X = pd.DataFrame(
    {
        "age": rng.integers(18, 90, 900),
        "income": rng.uniform(10_000, 90_000, 900),
        "flag": rng.integers(0, 2, 900),
        "side": rng.integers(0, 2, 900),
    }
)
JOBS = pd.Categorical(rng.choice(["clerk", "nurse", "pilot"], 900))


def exactly(y, table=X, **options):
    return Explainer(DecisionTreeRegressor(random_state=0).fit(table, y), table, **options)


@pytest.fixture(scope="module")
def lender():
    table = X.assign(job=JOBS, income=X.income.mask(X.index % 9 == 0))
    risk = 2.0 * (X.age < 25) - table.income.fillna(0) / 30_000 + (JOBS == "pilot") * (1 + X.flag)
    y = np.where(risk + np.random.default_rng(1).logistic(size=900) > 0, "refused", "approved")
    model = LGBMClassifier(**SMALL, monotone_constraints=[0, -1, 0, 0, 0]).fit(table, y)
    return model, table, Explainer(model, table).effects()


@pytest.mark.parametrize(
    ("heights", "told"),
    [
        ([10, 20, 30], "rises from 10 (under 25) to 30 (70 or more). Proved never to fall"),
        ([30, 20, 10], "falls from 30 (under 25) to 10 (70 or more). Proved never to rise"),
        ([30, 10, 20], "falls from 30 (under 25) to 10 (25 to 69), then rises to 20 (70 or more)."),
    ],
)
def test_a_shape_is_told_with_its_steps(heights, told):
    effects = exactly(np.take(heights, np.digitize(X.age, [25, 70]))).effects()
    assert f"1. age: the prediction {told}" in str(effects)
    assert ("Proved" in str(effects)) == ("Proved" in told)
    assert effects["age"].to_frame()["mean"].tolist() == pytest.approx(heights)
    assert effects.additive_share == pytest.approx(1)
    assert effects.interactions.empty
    assert effects["income"].direction is None  # it is level, and so goes both ways


def test_a_bands_figures_are_the_models_means(lender):
    model, table, effects = lender
    bands = effects["job"].to_frame()
    assert bands["rows"].to_dict() == table.job.value_counts().to_dict()
    for job in JOBS.categories:
        changed = table.assign(job=pd.Categorical([job] * 900, JOBS.categories))
        mean = model.predict_proba(changed)[:, 1].mean()
        assert bands["mean"][job] == pytest.approx(mean)
        assert f'{mean:.0%} ("{job}")' in str(effects)
    gap = model.predict_proba(table.assign(income=np.nan))[:, 1].mean()
    assert f"It is {gap:.0%} when the value is missing. Proved never to rise" in str(
        effects["income"]
    )
    assert "missing values and unknown categories have no order" in str(effects)


def test_a_direction_holds_beyond_the_rows():
    explainer = exactly(1.0 * (X.age > 40) - 2 * ((X.age > 60) & (X.flag == 1)))
    effect = explainer.effects(X[X.flag == 0])["age"]
    assert "rises from" in str(effect)
    assert effect.direction is None


def test_bands_keep_to_the_rows():
    explainer = exactly(np.digitize(X.age, [25, 50, 70]) * 1.0)
    bands = explainer.effects(X[X.age.between(40, 60)])["age"].to_frame()
    assert bands["rows"].to_dict() == {
        "40 to 49": X.age.between(40, 49).sum(),
        "50 to 60": X.age.between(50, 60).sum(),
    }


def test_a_column_that_acts_only_in_a_pair_is_not_passed_over():
    grid = pd.DataFrame(product(range(18, 90), (0, 1), (0, 1)), columns=["age", "flag", "side"])
    opposite = np.where((grid.age >= 54) == (grid.flag == 1), 10.0, -10.0)
    effects = exactly(opposite + 2 * grid.side, grid).effects()
    assert effects.importance.index[2] == "side"
    assert effects.additive_share < 0.05
    assert effects["age"].to_frame().index.tolist() == ["under 54", "54 or more"]
    assert "50% of rows go up and 50% go down" in str(effects["age"])
    assert "mostly with others, above all flag" in str(effects["age"])
    assert "from 11 to -9 where flag is 0, but from -9 to 11 where it is 1" in str(effects)


def test_a_pairs_table_is_empty_where_no_rows_lie():
    model = DecisionTreeRegressor().fit(X, (X.age >= 50) * (1.0 + 3 * X.flag))
    rows = X[(X.age >= 50) | (X.flag == 0)]
    effects = Explainer(model, X).effects(rows)
    pair = effects["age", "flag"]

    def mean(**values):
        return model.predict(rows.assign(**values)).mean()

    beyond = mean(age=60, flag=1) - mean(age=60) - mean(flag=1) + mean()
    assert pair.to_frame().loc["50 or more", "1"] == pytest.approx(beyond)
    assert np.isnan(pair.to_frame().loc["under 50", "1"])
    assert pair.rows.to_numpy().tolist() == pd.crosstab(rows.age >= 50, rows.flag).values.tolist()
    assert effects["flag", "age"].to_frame().equals(pair.to_frame().T)
    assert "taking" not in str(pair)  # no comparison has rows in all four corners


def test_a_log_link_gives_a_rating_table():
    claims = np.where(X.age < 25, 2.0, 1.0) * np.where(X.flag, 1.5, 1.0)
    model = LGBMRegressor(**SMALL, objective="gamma", learning_rate=0.5).fit(X, claims)
    effect = Explainer(model, X).effects()["age"]
    table = effect.to_frame()
    assert table.relativity["under 25"] / table.relativity["25 or more"] == pytest.approx(2, 1e-3)
    typical = np.exp(np.log(model.predict(X)).mean())
    young = np.exp(np.log(model.predict(X.assign(age=20))).mean())
    assert table.percent["under 25"] == pytest.approx(100 * (young / typical - 1), 1e-3)
    assert f"falls from {young / typical - 1:+.0%} (under 25)" in str(effect)
    told = str(Explainer(model, X).difference(X.assign(age=20), X))
    assert f"a change of {young / typical - 1:+.1%} in the typical prediction" in told


def looked_up(table, rows, figure):
    """Find each row's figure in each column's ranges, as a spreadsheet would."""
    for name, bands in table.drop("(base)").groupby(level="column"):
        yield bands[figure].to_numpy()[bands.start.searchsorted(rows[name], "right") - 1]


def test_a_rating_table_has_the_models_total_and_says_how_far_off_it_is():
    rows = X[["age", "flag"]].assign(flag=((X.age > 50) ^ (X.index % 6 == 0)).astype(int))
    years = 1 + 2 * rows.flag.to_numpy()
    claims = np.exp(rows.age / 40 + rows.flag * (rows.age > 50))
    model = XGBRegressor(n_estimators=20, objective="count:poisson", n_jobs=1).fit(rows, claims)
    effects = Explainer(model, rows, sample_weight=years).effects()
    table = effects.to_frame()
    rates = table.relativity.iloc[0] * np.prod([*looked_up(table, rows, "relativity")], axis=0)
    assert rates @ years == pytest.approx(model.predict(rows) @ years, 1e-5)
    errors = np.abs(rates / model.predict(rows) - 1)
    assert effects.table_error == pytest.approx(np.quantile(errors.repeat(years), 0.9), 1e-4)
    assert table.share["flag", "1"] == pytest.approx(np.average(rows.flag, weights=years))
    assert Effects.from_dict(effects.to_dict()).to_frame().equals(table)


def test_the_table_of_a_model_of_steps_adds_up_to_it():
    y = 3.0 + 2 * (X.age > 50) - X.flag
    effects = exactly(y).effects()
    table = effects.to_frame()
    assert table.effect.iloc[0] + sum(looked_up(table, X, "effect")) == pytest.approx(y)
    assert effects.table_error == pytest.approx(0)


def test_a_picture_gives_the_gaps_their_share_of_the_weight():
    rows = X[["age"]].where(X.flag == 1)
    years = np.where(X.flag, 0.5, 0.1)
    effect = exactly(rows.age.fillna(0), rows, sample_weight=years).effects()["age"]
    share = np.average(X.flag == 0, weights=years)
    assert f"{share:.0%}" in [text.get_text() for text in effect.plot().texts]


def with_product(table):
    return table.assign(product=table.age * table.flag)


def test_behind_a_step_the_raw_columns_are_estimated():
    rows = X[:200]
    model = make_pipeline(FunctionTransformer(with_product), DecisionTreeRegressor(random_state=0))
    model.fit(rows, 5.0 * (rows.age * rows.flag > 50) + rows.side)
    effects = Explainer(model, rows).effects()
    assert set(effects) == set(X.columns)
    expected = [model.predict(rows.assign(age=x)).mean() for x in (30, 70)]
    assert effects["age"].at([30, 70]) == pytest.approx(expected - model.predict(rows).mean())
    assert effects["age"].estimated
    assert effects["age"].direction is None
    assert effects.interactions.iloc[0, :2].tolist() == ["age", "flag"]
    assert "are estimates" in str(effects)


def test_an_estimated_probability_stays_one():
    model = make_pipeline(PCA(1), DecisionTreeClassifier()).fit(X, X.income > 50_000)
    means = Explainer(model, X).effects()["income"].to_frame()["mean"]
    assert (means.min(), means.max()) == pytest.approx((0, 1))


@pytest.mark.parametrize("kinds", [40, 200])
def test_text_behind_a_step_is_not_judged_by_one_row(kinds):
    late = np.arange(200) % kinds % 3 == 0
    notes = [f"person-{i % kinds} {'late' if late[i] else 'fine'}" for i in range(200)]
    table = X[:200].assign(note=notes)
    counter = CountVectorizer(vocabulary=["late"])
    steps = make_column_transformer((counter, "note"), remainder="passthrough")
    model = make_pipeline(steps, DecisionTreeRegressor()).fit(table, 10.0 * late + table.flag)
    effects = Explainer(model, table).effects()
    bands = effects["note"].to_frame()
    mean = np.average(bands["mean"], weights=bands["rows"])
    assert mean == pytest.approx(model.predict(table).mean())
    assert effects.importance.index[0] == "note"
    assert effects.additive_share > 0.75
    assert ("person-" in str(effects.to_dict())) == (kinds == 40)


@pytest.fixture(scope="module")
def coded():
    table = X.assign(age=X.age.mask(X.side == 1, -999)).drop(columns="side")
    y = np.where(table.age == -999, 50, np.where(table.age < 40, 10, 20))
    model = XGBRegressor(n_estimators=30, missing=-999, n_jobs=1).fit(table, y)
    return table, Explainer(model, table)


def test_a_code_is_named_apart(coded):
    table, explainer = coded
    told = str(explainer.effects()["age"])
    assert "from 10 (under 40) to 20 (40 or more). It is 50 when the value is -999." in told
    assert "high where it is -999 (" in str(explainer.contributions(table))
    ax = explainer.contributions(table).plot("age")
    assert any(text.get_text().startswith("-999") for text in ax.texts)
    given = table[table.age > 0]
    share = (table.age == -999).mean()
    assert f"It is -999 in {share:.0%} of" in str(explainer.difference(table, given))
    older = table.assign(age=table.age.where(table.age < 0, table.age + 15))
    medians = f"(medians {given.age.median() + 15:g} and {given.age.median():g})"
    assert medians in str(explainer.difference(older, table))


def test_the_observed_domain_has_a_code_but_not_the_numbers_up_to_it(coded):
    table, explainer = coded
    assert (
        explainer.verify({"age": (None, 30)}, between=(0, 15), domain="observed").status
        == "refuted"
    )
    verdict = explainer.verify({"age": (None, 10)}, between=(49, 51), domain="observed")
    assert verdict.status == "proved"
    assert "numbers outside 18 to 89, other than -999," in str(verdict)
    row = table[table.age == -999].iloc[[0]]
    assert explainer.rule(row).covers(table).sum() == (table.age == -999).sum()


def test_a_proof_along_categories_says_their_order():
    for values, ends in [
        (X.flag == 1, "False comes before True"),
        (pd.Categorical.from_codes(X.flag, ["b", "a"], True), '"b" comes before "a"'),
    ]:
        table = pd.DataFrame({"owner": values})
        model = make_pipeline(OrdinalEncoder(), DecisionTreeRegressor())
        told = str(Explainer(model.fit(table, 85.0 + 200 * X.flag), table).effects())
        assert f"never to fall along the order of its categories, in which {ends}." in told
        assert "is 285 (" in told


@pytest.mark.parametrize("code", [-1, 9])
def test_a_code_is_no_end_of_a_proved_order(code):
    table = pd.DataFrame({"grade": [1, 2, 3, code] * 10})
    model = make_pipeline(OrdinalEncoder(), DecisionTreeRegressor())
    model.fit(table, [10, 20, 30, 15] * 10)
    told = str(Explainer(model, table, columns={"grade": {"codes": {code: "none"}}}).effects())
    first, last = re.search(r"never to fall .* in which (\S+) comes before (\S+)\.", told).groups()
    assert (first, last) == ("1", "3")


def test_no_direction_is_told_of_numbers_that_are_all_codes():
    table = pd.DataFrame({"sex": np.float32([0, 1] * 10)})
    model = DecisionTreeRegressor().fit(table, table.sex)
    explainer = Explainer(model, table, columns={"sex": {"codes": {0: "f", 1: "m"}}})
    assert "Proved" not in str(explainer.effects())


def test_pairs_that_are_ranked_on_a_sample_say_so(monkeypatch):
    explainer = exactly(1.0 * (X.age > 50) * X.flag)
    assert "sample" not in str(explainer.effects())
    monkeypatch.setattr(dependence, "PAIR_WORK", 1000)
    assert re.search(r"Pairs are ranked on a sample of \d+ rows\.", str(explainer.effects()))


def test_a_concept_takes_in_its_columns_pairs():
    concepts = {"person": ["age", "flag"]}
    effects = exactly(10.0 * (X.age > 50) * X.flag, concepts=concepts).effects(by="concept")
    assert effects.additive_share == pytest.approx(1)
    assert effects["person"].to_frame()["mean"].tolist() == pytest.approx([0, 10])
    with pytest.raises(MisuseError, match="several columns"):
        effects["person"].at([1])


def test_identifiers_never_appear():
    table = pd.DataFrame({"who": [f"person-{i}" for i in range(200)], "job": JOBS[:200].tolist()})
    model = make_pipeline(OrdinalEncoder(), DecisionTreeRegressor()).fit(table, X.age[:200])
    explainer = Explainer(model, table)
    for effects in (explainer.effects(), explainer.effects(table[:3])):
        shown = [effects, effects["who"], effects["who", "job"], effects.to_dict()]
        assert not re.search(r"person-\d", str(shown))
        assert b"person-" not in pickle.dumps(effects)


def test_errors_name_their_cause(lender):
    model, table, effects = lender
    with pytest.raises(InputError, match="no rows"):
        Explainer(model, table).effects(table[:0])
    with pytest.raises(InputError, match="no column 'agee'"):
        effects["agee"]
    with pytest.raises(InputError, match="two different"):
        effects["age", "age"]
    with pytest.raises(InputError, match="age"):
        effects["age"].at(["old"])


def test_a_stored_result_answers_as_the_original(lender):
    effects = lender[2]
    loaded = Effects.from_dict(json.loads(json.dumps(effects.to_dict(), allow_nan=False)))
    for copy in (loaded, pickle.loads(pickle.dumps(effects))):
        assert str(copy) == str(effects)
        assert copy["income"].direction == "decreasing"
        assert (copy["income"].at([3e4, None]) == effects["income"].at([3e4, None])).all()
        assert (copy["job"].at(["pilot", "new"]) == effects["job"].at(["pilot", "new"])).all()
        assert copy["job", "flag"].to_frame().equals(effects["job", "flag"].to_frame())
    with pytest.raises(InputError, match="only its strongest pairs"):
        pickle.loads(pickle.dumps(exactly(X.age * 1.0).effects()))["age", "flag"]


def test_nothing_is_proved_once_the_model_has_changed():
    model = DecisionTreeRegressor().fit(X, X.age > 50)
    effects = Explainer(model, X).effects()
    model.fit(X, X.age < 50)
    assert effects["age"].direction is None


def test_the_command(tmp_path):
    model = LGBMRegressor(**SMALL).fit(X, (X.age > 50) * (1.0 + X.flag))
    model.booster_.save_model(tmp_path / "model.txt")
    years = 1 + 4 * X.flag
    X.assign(years=years).to_csv(tmp_path / "rows.csv", index=False)
    command = ["effects", str(tmp_path / "rows.csv"), "--model", str(tmp_path / "model.txt")]

    def run(*flags):
        return CliRunner().invoke(app, [*command, *flags])

    effects = Explainer(model, X).effects()
    assert run("--plot", str(tmp_path / "all.svg")).stdout.strip() == str(effects)
    assert (tmp_path / "all.svg").exists()
    one = Effect.from_dict(json.loads(run("--column", "age", "--json").stdout))
    assert str(one) == str(effects["age"])
    pair = json.loads(run("--column", "age", "--column", "flag", "--json").stdout)
    assert Interaction.from_dict(pair) == effects["age", "flag"]
    assert "no column 'agee'" in run("--column", "agee").stderr
    printed = run("--sample-weight", "years", "--csv")
    table = pd.read_csv(io.StringIO(printed.stdout), index_col=[0, 1])
    expected = Explainer(model, X, sample_weight=years).effects().to_frame()
    pd.testing.assert_frame_equal(table, expected)
    assert "For nine in ten rows by years, the table is within" in printed.stderr
