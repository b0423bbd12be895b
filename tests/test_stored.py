"""Every result loads from its dictionary, and what a release wrote loads whole."""

import json
import subprocess
import sys
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Annotated

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot

import whytree
from tests import snapshot
from tests.rules.test_errors import damaged
from whytree import results
from whytree._results.base import Result
from whytree._stored.codec import NOT_STORED, PERSONAL, Storable, Stored
from whytree.exceptions import InputError

SAMPLES = Path(__file__).parent / "samples"
MODELS = ["plain forest", "plain labels", "plain survival", "derived ratio", "combined vote"]
NAMED = {"plain forest": {0: "approve", 1: "refuse"}, "plain labels": {0: "no", 1: "yes"}}


def through_json(result, **options):
    return json.loads(json.dumps(result.to_dict(**options), allow_nan=False))


@cache
def results_of(kind):
    [(model, X, y)] = [rest for name, *rest in snapshot.models() if name == kind]
    explainer = whytree.Explainer(model.fit(X, y), X, class_names=NAMED.get(kind))
    found = {}
    for name, call in snapshot.calls(explainer, model, X, y, None).items():
        if name in ("fingerprint", "report"):
            continue
        try:
            result = call()
        except whytree.WhytreeError:  # the method is not for this model
            continue
        for i, one in enumerate(result if isinstance(result, list) else [result]):
            found[f"{name} {i}"] = one
    return found


def has_unstored_example(result):
    """A rule's format holds neither other classes' names nor a refutation's source row."""
    rules = result if isinstance(result, whytree.Batch) else [result]
    return any(
        isinstance(rule, whytree.Rule)
        and (rule.status == "refuted" or (rule.status == "estimated" and rule.claim._class_names))
        for rule in rules
    )


@pytest.mark.parametrize("kind", MODELS)
def test_a_loaded_result_equals_and_prints_as_the_original(kind):
    assert len(results_of(kind)) > 10
    for name, result in results_of(kind).items():
        stored = through_json(result, include_row=True)
        loaded = type(result).from_dict(stored)
        assert loaded == result, name
        assert through_json(loaded, include_row=True) == stored, name
        assert through_json(loaded) == through_json(result), name
        if not has_unstored_example(result):
            assert str(loaded) == str(result), name
            if hasattr(result, "to_frame"):
                table = result.to_frame().dropna(axis="columns", how="all")
                assert loaded.to_frame()[table.columns].equals(table), name


@pytest.mark.parametrize("kind", MODELS)
def test_without_the_row_it_says_the_same_but_for_the_row(kind):
    for name, result in results_of(kind).items():
        stored = through_json(result)
        loaded = type(result).from_dict(stored)
        assert through_json(loaded) == stored, name
        assert "not stored" not in str(loaded) + loaded._repr_html_(), name
        lines = str(loaded).splitlines()
        new = [line for line in lines if line not in str(result).splitlines()]
        # What differs is an example without its old values, or a test without the row's value.
        about_a_row = ("set to", "one such input", "for an input that", "[x]", "[ ]", "fewer than")
        about_a_row += ("row at position",)  # in place of its label
        assert all(any(words in line for words in about_a_row) for line in new), name


def types_in(data):
    if isinstance(data, dict | list):
        parts = [*data, *data.values()] if isinstance(data, dict) else data
        return {type(data)}.union(*map(types_in, parts))
    return {type(data)}


@pytest.mark.parametrize("kind", MODELS)
def test_a_dictionary_holds_no_numpy_values(kind):
    for name, result in results_of(kind).items():
        found = types_in(result.to_dict(include_row=True))
        assert found <= {dict, list, str, int, float, bool, type(None)}, name


def test_a_loaded_result_draws():
    for result in results_of("plain forest").values():
        type(result).from_dict(result.to_dict()).plot()
        pyplot.close("all")
    summary = results_of("plain forest")["path summary 0"]
    with pytest.raises(InputError, match="other trees"):
        whytree.PathSummary.from_dict(summary.to_dict()).plot_overview()


def stored_in(sample):
    """Yield the outermost stored results in a sample."""
    if isinstance(sample, dict) and sample.get("format") in Storable._formats:
        yield sample
    elif isinstance(sample, dict | list):
        for part in sample.values() if isinstance(sample, dict) else sample:
            yield from stored_in(part)


@pytest.mark.parametrize("path", sorted(SAMPLES.glob("*.json")), ids=lambda path: path.stem)
def test_a_sample_loads_whole_and_writes_back_equal(path):
    found = list(stored_in(json.loads(path.read_text())))
    assert found
    for stored in found:
        loaded = Storable._formats[stored["format"]].from_dict(stored)
        assert stored in (loaded.to_dict(include_row=True), loaded.to_dict())
        discreet = type(loaded).from_dict(loaded.to_dict())
        assert all(str(one) and one._repr_html_() for one in (loaded, discreet))


@pytest.mark.parametrize("name", ["verdict", "pair-verdict", "influence", "check-results"])
def test_an_old_file_gives_up_its_personal_data_only_on_request(name):
    stored = json.loads((SAMPLES / f"{name}-v1.json").read_text())
    again = Storable._formats[stored["format"]].from_dict(stored).to_dict()
    assert "shoe" in json.dumps(stored)
    assert "shoe" not in json.dumps(again)
    assert again["version"] == 3


def test_an_old_reason_claims_no_more_than_it_stored():
    stored = json.loads((SAMPLES / "reason-v1.json").read_text())
    assert "within the limits that the proof set" in str(whytree.Reason.from_dict(stored))
    bare = stored | {"sufficient": None, "decisive": [], "status": "neither"}
    assert "Proved" not in str(whytree.Reason.from_dict(bare))
    assert "would not change" not in str(whytree.Reason.from_dict(bare))


@pytest.mark.parametrize("path", sorted(SAMPLES.glob("*-v2.json")), ids=lambda path: path.stem)
def test_a_damaged_sample_is_refused_or_still_prints(path):
    stored = next(stored_in(json.loads(path.read_text())))
    refusals = []
    for copy in damaged(stored):
        try:
            str(Storable._formats[stored["format"]].from_dict(copy))
        except InputError as error:
            refusals.append(str(error))
    assert len(refusals) > 30
    assert all(refusal.startswith("Malformed stored") for refusal in refusals)


def test_a_loader_refuses_another_format():
    found = results_of("plain forest")
    with pytest.raises(InputError, match=r"'whytree\.rule', not 'whytree\.reason'"):
        whytree.Reason.from_dict(found["rule 0"].to_dict())
    batch = found["reasons 0"][:2].to_dict()
    for damage, message in [
        ({"index": [0]}, "index does not match"),
        ({"results": [batch["results"][0], found["rule 0"].to_dict()]}, "several kinds"),
        ({"results": [found["check 0"].to_dict()] * 2}, "not those of rows"),
        ({"results": [{"format": "whytree.later", "version": 1}] * 2}, "unknown"),
    ]:
        with pytest.raises(InputError, match=message):
            whytree.Batch.from_dict(batch | damage)
    with pytest.raises(InputError, match="rows of a stored result"):
        results.Influence.from_dict(found["influence 0"].to_dict() | {"n_rows": 10**12})


def test_the_limit_on_size_is_for_each_result_of_a_batch(monkeypatch):
    batch = results_of("plain forest")["rules fast 0"]
    monkeypatch.setattr(whytree._limits, "STORED_ITEMS", 150)
    assert whytree.Batch.from_dict(batch.to_dict()) == batch
    monkeypatch.setattr(whytree._limits, "STORED_ITEMS", 20)
    with pytest.raises(InputError, match="items in a stored rule"):
        whytree.Batch.from_dict(batch.to_dict())


def test_a_fresh_process_knows_every_kind_of_rule():
    code = "import json, sys, whytree; whytree.Rule.from_dict(json.load(sys.stdin)['stored'])"
    sample = (SAMPLES / "rule-v1-lionforests.json").read_bytes()
    subprocess.run([sys.executable, "-c", code], input=sample, check=True)


@dataclass(frozen=True, kw_only=True, eq=False)
class Tables(Result, format="test_tables"):
    frame: pd.DataFrame
    series: dict[str, pd.Series]
    arrays: tuple[np.ndarray, ...]
    labels: Annotated[pd.Index | None, PERSONAL] = None
    _size: Annotated[int, Stored("n")] = 0
    _cache: Annotated[list[object], NOT_STORED] = field(default_factory=list)


def tables():
    frame = pd.DataFrame(
        {
            "narrow": np.array([0.1, np.nan, -np.inf], np.float32),
            "whole": [1, 2, 2**60 + 1],
            "gaps": pd.array([1, None, 3], "Int64"),
            "flag": [True, False, True],
            "text": ["inf", None, "1"],
            "mixed": [1, "a", None],
            "grade": pd.Categorical(["b", None, "a"], ["b", "a", "c"], ordered=True),
            "band": pd.cut([1, 5, 9], [0, 4, np.inf]),
            "day": pd.to_datetime(["2020-01-01", None, "2021-02-03"], utc=True),
        },
        pd.MultiIndex.from_tuples([("a", 1), ("a", 1), ("b", 2)], names=["key", None]),
    )
    arrays = np.arange(6.0).reshape(2, 3), np.array([True]), np.empty((0, 2), np.int32)
    labels = pd.Index(["Ann", "Bo"], name="who")
    return Tables(frame=frame, series=dict(frame.items()), arrays=arrays, labels=labels, _size=3)


def test_a_new_result_needs_only_its_fields():
    original = tables()
    stored = through_json(original, include_row=True)
    assert list(stored) == ["format", "version", "frame", "series", "arrays", "labels", "n"]
    loaded = Tables.from_dict(stored)
    assert loaded == original
    pd.testing.assert_frame_equal(loaded.frame, original.frame, check_exact=True)
    pd.testing.assert_index_equal(loaded.labels, original.labels)
    for name, series in original.series.items():
        pd.testing.assert_series_equal(loaded.series[name], series, check_exact=True)
    for found, array in zip(loaded.arrays, original.arrays, strict=True):
        np.testing.assert_array_equal(found, array, strict=True)
    assert "Ann" not in json.dumps(original.to_dict())
    assert Tables.from_dict(stored | {"n": 4}) != original


@pytest.mark.parametrize(
    "damage", [{"dtype": "bool"}, {"dtype": "U999999999"}, {"dtype": "?!"}, {"values": [1.0]}]
)
def test_an_array_whose_parts_do_not_fit_is_refused(damage):
    stored = tables().to_dict()
    stored["arrays"][0]["flat"] |= damage
    with pytest.raises(InputError, match="do not fit together"):
        Tables.from_dict(stored)
