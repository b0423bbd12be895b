"""`whytree difference` gives what Python gives."""

import json
from pathlib import Path

import numpy as np
import pytest

from tests.cli import loans
from tests.cli.loans import MODEL, TABLE, X, refusal, succeed

COMMAND = ("difference", "data.csv", *MODEL)


def test_two_files():
    TABLE[:50].to_csv("may.csv", index=False)
    text = succeed(*COMMAND, "may.csv", "--plot", "gap.png").stdout
    assert text == f"{loans.explainer().difference(X, X[:50], names=('data.csv', 'may.csv'))}\n"
    assert Path("gap.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("cells", "first", "second"),
    [(["North", "South", "East", "north "], "North", "south"), ([1, 0, None, 1], "1", "0")],
)
def test_two_groups_by_a_column_that_the_model_lacks(cells, first, second):
    place = np.arange(len(X)) % 4
    loans.save(TABLE.assign(branch=[cells[i] for i in place]))
    groups = ("--group", "branch", "--first", first, "--second", second)
    printed = succeed(*COMMAND, *groups, "--names", "A,B", "--json").stdout
    expected = loans.explainer().difference(X[place % 3 == 0], X[place == 1], names=("A", "B"))
    assert json.loads(printed) == expected.to_dict()


def test_two_ranges():
    groups = ("--group", "age", "--first", "50..", "--second", "20..49")
    printed = succeed(*COMMAND, *groups, "--names", "A,B", "--json").stdout
    tables = (X[X.age >= 50], X[X.age.between(20, 49)])
    assert json.loads(printed) == loans.explainer().difference(*tables, names=("A", "B")).to_dict()


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("", "Give either two files"),
        ("data.csv --group city --first NA --second Zürich", "Give either two files"),
        ("--group city --first NA", "Give either two files"),
        ("--group town --first a --second b", "lacks the column 'town'"),
        ("--group city --first NA --second Rome", "No row has 'Rome' in the column 'city'"),
        (f"--group age --first {X.age[0]} --second {X.age[0]}.0", "the same group"),
        ("--group age --first ..50 --second 40..", "overlap"),
        ("--group city --first A..Z --second NA", "No row has 'A..Z'"),
        ("absent.csv", "absent.csv does not exist"),
    ],
)
def test_refusals(flags, message):
    assert message in refusal(*COMMAND, *flags.split())
