"""Dummy columns are recognised, and no made-up row has two of them set."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.ensemble import GradientBoostingClassifier, RandomForestClassifier, VotingClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.tree import DecisionTreeClassifier

import whytree
from whytree._columns.dummies import recognise

BONUS = {"east": 0, "north_east": 30, "north_west": 25, "west": -20}
REGION = [f"region_{name}" for name in BONUS]


def people(rows=400):
    rng = np.random.default_rng(1)
    table = pd.DataFrame(
        {
            "income": rng.integers(10, 90, rows),
            "region": rng.choice([*BONUS], rows),
            "job": rng.choice(["clerk", "nurse", "self_employed"], rows),
            "job_type": rng.choice(["full", "part"], rows),
        }
    )
    return table, table.income + table.region.map(BONUS) + 15 * (table.job == "nurse") > 70


def boosted():
    return GradientBoostingClassifier(n_estimators=15, learning_rate=0.4, random_state=0)


@pytest.fixture(scope="module", params=[bool, int])
def fitted(request):
    table, y = people()
    X = pd.get_dummies(table, dtype=request.param)
    model = boosted().fit(X, y)
    return X, model, whytree.Explainer(model, X)


def groups_in(X):
    return {group.name: [*group.levels] for group in recognise(X)}


def is_real(rows):
    return (rows.filter(regex="^region_").sum(axis=1) == 1).all() and (
        rows.filter(regex="^job_(?!type)").sum(axis=1) == 1
    ).all()


def moved(row, name):
    return row.assign(**{one: row[one].dtype.type(one == name) for one in REGION})


@pytest.mark.parametrize(
    "options", [{}, {"drop_first": True}, {"dummy_na": True}, {"prefix_sep": "=", "dtype": float}]
)
def test_what_get_dummies_writes_is_recognised(options):
    table = people()[0]
    first, last = int("drop_first" in options), ["nan"] * ("dummy_na" in options)
    wanted = {name: sorted(set(table[name]))[first:] + last for name in table.columns[1:]}
    wanted = {name: levels for name, levels in wanted.items() if len(levels) > 1}
    assert groups_in(pd.get_dummies(table, **options)) == wanted


def test_other_encoders_and_small_samples_are_recognised():
    polars = pytest.importorskip("polars")
    table = people()[0].drop(columns="income")
    wanted = {name: sorted(set(table[name])) for name in table}
    assert groups_in(polars.from_pandas(table).to_dummies().to_pandas()) == wanted
    encoder = make_column_transformer((OneHotEncoder(sparse_output=False), [*table]))
    encoded = encoder.set_output(transform="pandas").fit_transform(table)
    assert groups_in(encoded) == {f"onehotencoder__{name}": wanted[name] for name in wanted}
    X = pd.get_dummies(table).assign(region_verified=np.arange(len(table)) % 2)
    assert groups_in(X[~X.region_east].head(30)) == wanted


def test_independent_flags_are_no_group():
    rng = np.random.default_rng(0)
    common = pd.DataFrame(rng.random((200, 2)) < 0.4, columns=["loan_car", "loan_house"])
    assert groups_in(common) == {}
    rare = pd.DataFrame({"has_boat": np.arange(200) < 6, "has_plane": np.arange(200) > 195})
    assert groups_in(rare) == {}


@pytest.mark.parametrize("domain", ["observed", "any"])
def test_a_change_of_region_is_found_exactly_where_one_exists(fitted, domain):
    X, model, explainer = fitted
    rows = X[:40]
    answers = np.array([model.predict(moved(rows, name)) for name in REGION])
    found = explainer.counterfactuals(rows, fixed=["income", "job", "job_type"], domain=domain)
    possible = (answers != model.predict(rows)).any(axis=0)
    assert [one.status for one in found] == [*np.where(possible, "optimal", "impossible")]
    assert all(is_real(one.row) for one in found if one.row is not None)
    assert "At most one dummy" in str(found[0])


def test_constraints_may_name_single_dummies(fitted):
    X, _, explainer = fitted
    rows, name = X[:40], "region_north_east"

    def steps(**options):
        found = explainer.counterfactuals(rows, weights={"income": 9, name: 0.5}, **options)
        changed = pd.concat([one.row for one in found])
        assert is_real(changed)
        return set(changed[name].to_numpy(int) - rows[name].to_numpy(int))

    assert steps() == {-1, 0, 1}
    assert steps(fixed=[name]) == {0}
    assert steps(increase_only=[name]) == {0, 1}
    assert steps(decrease_only=[name]) == {-1, 0}
    assert steps(permitted={name: [0]}) == {-1, 0}


def test_no_dummy_set_is_a_level_after_drop_first():
    table, y = people()
    X = pd.get_dummies(table[["income", "region"]], drop_first=True)
    explainer = whytree.Explainer(boosted().fit(X, y), X)
    row = X[X.region_west & X.income.between(76, 84)].head(1)
    permitted = dict.fromkeys(REGION[1:3], False)
    found = explainer.counterfactual(row, fixed=["income"], permitted=permitted)
    assert not found.row[REGION[1:]].to_numpy().any()


def test_reasons_segments_and_estimates_speak_of_groups(fitted):
    X, _, explainer = fitted
    reasons = [explainer.reason(X.iloc[i]) for i in range(20)]
    estimate = explainer.rule(X.iloc[0], precision=0.9)
    conditions = [*estimate.conditions, *explainer.segments(X, prediction=True)[0].conditions]
    features = {x.feature for x in conditions + [f for one in reasons for f in one.factors]}
    assert "region" in features
    assert features <= {"income", "region", "job", "job_type"}
    assert all(is_real(one.decisive_row) for one in reasons if one.decisive)
    assert not estimate.covers(X[:1].assign(job_clerk=True, job_nurse=True)).any()
    assert explainer.verify(estimate.to_dict()).caveats == estimate.caveats
    assert explainer.influence(REGION).columns == ("region",)
    assert explainer.influence(REGION[0]).columns == (REGION[0],)
    assert explainer.stability(X.iloc[0]).columns == ("income",)
    assert pickle.loads(pickle.dumps(explainer)).reason(X.iloc[0]) == reasons[0]


def test_proved_rules_and_the_fingerprint_rest_on_no_guess(fitted):
    X, model, explainer = fitted
    plain = whytree.Explainer(model, X, one_hot={})
    assert explainer.fingerprint == plain.fingerprint == explainer.reason(X.iloc[0]).fingerprint
    rule = plain.rule(X.iloc[0])
    assert explainer.rule(X.iloc[0]).to_dict() == rule.to_dict()
    assert explainer.verify(rule.to_dict()).to_dict() == plain.verify(rule).to_dict()
    assert "region" not in [factor.feature for factor in plain.reason(X.iloc[0]).factors]


def test_checks_agree_with_every_real_row_and_state_what_they_assume(fitted):
    X, model, explainer = fitted
    name, statuses = "region_north_east", set()
    kinds = X.drop(columns="income").drop_duplicates()
    grid = pd.DataFrame({"income": range(10, 90)}).merge(kinds, how="cross")
    for least in range(20, 90, 10):
        rows = grid[(grid[name] == 1) & (grid.income >= least)]
        conditions = {name: [1], "income": (least, None)}
        verdict = explainer.verify(conditions, prediction=True, domain="observed")
        assert (verdict.status == "proved") == model.predict(rows).all()
        assert "At most one dummy" in str(verdict)
        assert verdict.status == "proved" or is_real(verdict.counterexample)
        statuses.add(verdict.status)
    assert statuses == {"proved", "refuted"}
    both = explainer.verify(dict.fromkeys(REGION[:2], 1), prediction=True)
    assert both.counterexample[REGION[:2]].to_numpy().all()
    checks = [
        {"no_influence": REGION, "if": {"job_nurse": 1}},
        {"monotone": {"income": "decreasing"}, "if": {"region": ["west"]}},
        {"monotone": {name: "decreasing"}},
    ]
    verdicts = [check.verdict for check in explainer.check({"check": checks}).checks]
    assert [verdict.status for verdict in verdicts] == ["refuted"] * 3
    assert all(is_real(verdict.counterexample) for verdict in verdicts[:2])


def test_influence_moves_a_person_only_to_real_regions():
    X = pd.get_dummies(people()[0])
    odd = X[:100].assign(**dict.fromkeys(REGION, False))
    model = boosted().fit(pd.concat([X, odd]), [*X.region_west & (X.income > 70), *[True] * 100])
    answers = np.array([model.predict(moved(X, name)) for name in REGION])
    flips = whytree.Explainer(model, X).influence("region").flips
    assert [*flips] == [*(answers != model.predict(X)).any(axis=0)]
    assert not flips.all()


def test_a_stored_rule_is_refuted_by_a_real_row(fitted):
    X, model, explainer = fitted
    other = whytree.Explainer(boosted().fit(X, ~model.predict(X)), X)
    verdict = other.verify(explainer.rule(X.iloc[0]).to_dict())
    assert is_real(verdict.counterexample)


def test_a_row_that_breaks_a_group_is_explained_dummy_by_dummy(fitted):
    X, model, explainer = fitted
    rows = X[:5].copy()
    rows.loc[2, REGION] = rows[REGION[0]].dtype.type(1)
    reasons = explainer.reasons(rows, max_factors=9)
    assert [one.prediction for one in reasons] == [*model.predict(rows)]
    whole = ["region" in [factor.feature for factor in one.factors] for one in reasons]
    assert not whole[2]
    assert any(whole)
    with pytest.warns(UserWarning, match="Row 2: The dummies of 'region' do not hold"):
        explainer.counterfactuals(rows, fixed=["region"])


@pytest.mark.parametrize("place", [REGION, REGION[:1], ["region"]])
def test_concepts_may_name_a_group_or_its_dummies(fitted, place):
    X, model, _ = fitted
    concepts = {"place": place}
    explainer = whytree.Explainer(model, X, concepts=concepts)
    reasons = explainer.reasons(X[:20], by="concept")
    assert {f.feature for one in reasons for f in one.factors} <= {"place", *people()[0]}

    def predict(rows):
        assert is_real(rows)
        return model.predict(rows)

    tree = whytree.ConceptTree(predict, response="class", concepts=concepts).fit(X)
    assert (tree.predict(X) == model.predict(X)).mean() > 0.8


@pytest.mark.parametrize("kind", ["vote", "derived"])
def test_groups_hold_in_other_kinds_of_model(kind):
    table, y = people()
    X = pd.get_dummies(table).assign(debt=np.arange(len(table)) % 7)
    forest = RandomForestClassifier(5, max_depth=4, random_state=0)
    front = make_column_transformer((PCA(1), ["income", "debt"]), remainder="passthrough")
    vote = VotingClassifier([("a", forest), ("b", boosted())], voting="soft")
    model = (vote if kind == "vote" else make_pipeline(front, forest)).fit(X, y)
    found = whytree.Explainer(model, X).counterfactuals(X[:10], fixed=["income", "debt"])
    rows = pd.concat([one.row for one in found if one.row is not None])
    assert is_real(rows)


def test_a_report_takes_groups_and_rows_that_break_them(fitted, tmp_path):
    X, model, explainer = fitted
    rows = X[:30].copy()
    rows.loc[2, REGION] = rows[REGION[0]].dtype.type(1)
    limits = {"fixed": [REGION[0]], "permitted": {"job_nurse": [0]}}
    page = explainer.report(rows, tmp_path / "r.html", y=model.predict(rows), **limits)
    assert "At most one dummy" in page.read_text()


def test_a_check_does_not_pass_on_flags_that_merely_never_meet_in_the_sample():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.random((600, 2)) < 0.2, columns=["dx_a", "dx_b"])
    X["age"] = rng.integers(20, 80, len(X))
    both = X.dx_a & X.dx_b
    model = DecisionTreeClassifier(random_state=0).fit(X, both | (X.age > 70))
    assert model.predict(X[both & (X.age <= 60)]).all()
    young = {"age": (None, 60)}
    explainer = whytree.Explainer(model, X[~both])
    verdict = explainer.verify(young, prediction=False)
    assert verdict.status == "unknown"
    assert "one_hot" in str(verdict)
    declared = whytree.Explainer(model, X[~both], one_hot={"dx": ["dx_a", "dx_b"]})
    assert declared.verify(young, prediction=False).status == "proved"
    old = explainer.verify({"age": (72, None)}, prediction=True)
    assert (old.status, "dummy" in str(old)) == ("proved", False)
