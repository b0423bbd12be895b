import numpy as np
import pandas as pd
import pytest

from whytree._columns.concepts import resolve_concepts
from whytree._errors import InputError

FRAME = pd.DataFrame({"a": [1.0, 2, 4], "b": [3.0, 1, 2], "c": list("xyx")})


def members(concepts):
    return [list(columns) for _, columns in concepts.groups]


def test_unlisted_columns_get_their_own_concept_and_a_free_name():
    concepts = resolve_concepts({"c": ["b", "a"]}, FRAME)
    assert concepts.groups == (("c", ("b", "a")), ("c (other)", ("c",)))
    assert concepts.of("a") == "c"


def test_a_table_a_dict_and_a_value_say_the_same():
    table = pd.DataFrame({"series": ["a", "c", "b"], "group": ["P", "Q", "P"], "note": 0})
    concepts = resolve_concepts(table, FRAME)
    assert concepts == resolve_concepts({"P": ["a", "b"], "Q": "c"}, FRAME)
    assert concepts == resolve_concepts(concepts, FRAME)


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ({"P": ["a"], "Q": ["a", "b"]}, "'a' is listed more than once, under 'P', 'Q'"),
        ({"P": ["a", "zz"]}, "unknown column 'zz'"),
        ({"P": []}, "'P' has no columns"),
        ({"P": 3}, "must list its columns"),
        ("corelation", "or 'correlation'"),
        (pd.DataFrame({"series": ["a"]}), "needs two columns"),
        (pd.DataFrame({"series": ["a"], "group": [None]}), "has a gap"),
    ],
)
def test_bad_concepts_are_named(spec, message):
    with pytest.raises(InputError, match=message):
        resolve_concepts(spec, FRAME)


def test_a_column_must_be_correlated_with_every_member():
    wanted = np.array([[1, 0.95, -0.80], [0.95, 1, -0.92], [-0.80, -0.92, 1]])
    noise = np.random.default_rng(0).normal(size=(50, 3))
    white = np.linalg.qr(noise - noise.mean(axis=0))[0]
    frame = pd.DataFrame(white @ np.linalg.cholesky(wanted).T, columns=list("abc"))
    np.testing.assert_allclose(np.corrcoef(frame.T), wanted)
    assert resolve_concepts("correlation", frame).groups == (("a and b", ("a", "b")), ("c", ("c",)))
    loose = resolve_concepts("correlation", frame, threshold=0.75)
    assert loose.groups == (("b and 2 related", ("a", "b", "c")),)


def test_measures_and_undefined_correlations():
    x = np.linspace(0, 20, 40)
    frame = pd.DataFrame({"x": x, "flat": 1.0, "exp": np.exp(x), "text": "t", "gaps": x})
    frame.loc[::3, "gaps"] = np.nan
    pearson = resolve_concepts("correlation", frame, columns=[*frame, "group"])
    assert members(pearson) == [["x", "gaps"], ["flat"], ["exp"], ["text"], ["group"]]
    spearman = resolve_concepts("correlation", frame, measure="spearman")
    assert members(spearman) == [["x", "exp", "gaps"], ["flat"], ["text"]]
    always = resolve_concepts("correlation", frame, measure=lambda a, b: -1.0)
    assert members(always) == [["x", "flat", "exp", "gaps"], ["text"]]
