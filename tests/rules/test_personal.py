"""No result shows another row's free text or identifier."""

import base64
import gzip
import json
import re

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OrdinalEncoder

import whytree

N = 120
RNG = np.random.default_rng(0)
MOOD = RNG.choice(["angry", "calm"], N)
X = pd.DataFrame(
    {
        "debt": RNG.random(N).round(2),
        "job": RNG.choice(["clerk", "cook"], N),
        "note": [f"{mood} SECRET-{i}-" for i, mood in enumerate(MOOD)],
    }
)
Y = (MOOD == "angry") ^ (X.debt > 0.8)
STEPS = {
    "text": (CountVectorizer(vocabulary=["angry"]), "note"),
    "identifier": (OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1), ["note"]),
}


@pytest.fixture(scope="module", params=STEPS)
def fitted(request):
    steps = make_column_transformer(
        STEPS[request.param], (OrdinalEncoder(), ["job"]), remainder="passthrough"
    )
    model = make_pipeline(steps, RandomForestClassifier(5, max_depth=3, random_state=0)).fit(X, Y)
    return model, whytree.Explainer(model, X)


def rows_named(result):
    texts = [str(result), result._repr_html_(), json.dumps(result.to_dict())]
    return {int(row) for row in re.findall(r"SECRET-(\d+)-", " ".join(texts))}


@pytest.mark.parametrize("row", [3, 4, 5])
def test_results_about_a_row_name_no_other(fitted, row):
    model, explainer = fitted
    own = X.iloc[row]
    reason, change = explainer.reason(own), explainer.counterfactual(own)
    rule = explainer.rule(own)
    lionforests = explainer.lionforests_rule(own, guarantee="quorum")
    for result in (reason, change, rule, explainer.rule(own, precision=0.6), lionforests):
        assert rows_named(result) <= {row}, str(result)
    for changed in (reason.decisive_row, change.row):
        assert changed is None or changed.note[0] == own.note
    assert "stay as they are: note" in str(change)
    covered = rule.covers(X)
    assert covered[row]
    assert rule.coverage == covered.mean()
    assert (model.predict(X[covered]) == rule.prediction).all()


def test_rules_of_a_table_name_their_own_rows(fitted):
    for row, rule in enumerate(fitted[1].rules(X[:20])):
        assert rows_named(rule) <= {row}
        assert rule.covers(X)[row]


def test_the_report_names_no_other_row(fitted, tmp_path):
    fitted[1].report(X.iloc[[3]], tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    packs = [
        gzip.decompress(base64.b64decode(x)).decode() for x in re.findall(r"H4sI[\w+/=]+", page)
    ]
    assert packs
    assert set(re.findall(r"SECRET-(\d+)-", " ".join([page, *packs]))) == {"3"}


def test_a_check_is_refuted_without_showing_the_text(fitted):
    model, explainer = fitted
    results = explainer.check({"check": [{"no_influence": ["note"]}]})
    verdict = results[0].verdict
    assert verdict.status == "refuted"
    assert not rows_named(results)
    assert len(set(model.predict(verdict.counterexample))) == 2


def test_text_that_the_user_permits_is_a_change(fitted):
    model, explainer = fitted
    angry, calm = (X[(mood == MOOD) & (X.debt < 0.5)].iloc[0] for mood in ("angry", "calm"))
    change = explainer.counterfactual(
        angry, permitted={"note": [angry.note, calm.note]}, fixed="debt"
    )
    assert change.row.note[0] == calm.note
    assert model.predict(change.row)[0] != change.original_prediction
