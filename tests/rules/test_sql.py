"""Each dialect's SQL selects the rows that `covers` does.

SQLite and DuckDB run it. sqlglot parses the other four as their databases would.
"""

import sqlite3
from contextlib import closing

import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import sqlglot

import whytree
from whytree import Condition
from whytree._columns.columns import Dummy
from whytree._statements.assumptions import Assumption
from whytree._statements.claims import Claim

N = 300
NAME = 'it\'s "a" `b` \\ c'
WORDS = ["red", "Red", "red ", "it's", "a\\", "a\nb", "é", "e", "NaN", "nan", "${x}", "1", ""]
FLOATS = [0.1, -0.1, 0.3, 0.1 + 0.2, 1.0, 0.0, 2.5, 1e-30, 1e30, np.nan, None]
ASSUMPTIONS = (
    Assumption((NAME,), (0,), ("red", "e", "nan"), ()),
    Assumption((NAME,), (0,), ("red", "it's"), ("None",)),
    Assumption(("truth",), (0,), (False, True), ()),
    Assumption(("double", "single"), (0, 1), None, ()),
    Assumption(("is_a", "is_b", "is_c"), (0, 1, 2), (0, 1), (), one_hot=True),
)
BARE = [
    (Condition(NAME),),
    *((Condition(name, categories=(), missing=True),) for name in ("double", "single")),
]


def awkward_table():
    rng = np.random.default_rng(0)
    pools = {
        "double": (FLOATS, pa.float64()),
        "single": (FLOATS, pa.float32()),
        "whole": ([-1, 0, 1, 2, 2**53 + 1, None], pa.int64()),
        "truth": ([True, False, None], pa.bool_()),
        NAME: ([*WORDS, None], pa.string()),
        "is_a": ([True, False, False, None], pa.bool_()),
        "is_b": ([0, 0, 0, 1, 2], pa.int8()),
        "is_c": ([0.0, 0.0, 0.0, 1.0, 0.4, np.nan], pa.float64()),
    }
    columns = {
        name: pa.array([pool[i] for i in rng.integers(len(pool), size=N)], kind)
        for name, (pool, kind) in pools.items()
    }
    return pa.table({"id": range(N), **columns})


def conditions():
    dummies = tuple(Dummy(name, f"is_{name}", i) for i, name in enumerate("abc"))
    for missing in (False, True):
        for name in ("double", "single", "whole"):
            for bound in (0.1, 0.3, 0.1 + 0.2, -0.1, 1.0, 1e-30, 1e30, 2.0**53):
                for closed in (False, True):
                    yield Condition(name, lower=bound, lower_inclusive=closed, missing=missing)
                    yield Condition(name, upper=bound, upper_inclusive=closed, missing=missing)
            yield Condition(name, lower=-1.0, upper=3.0, excluded=(0.0, 0.1), missing=missing)
            yield Condition(name, excluded=(1, 0.1), missing=missing)
            yield Condition(name, categories=(2, 0.1, 2.5), missing=missing)
        yield Condition("whole", categories=(2**53,), missing=missing)
        for name in ("double", "single", "whole", "truth", NAME):
            yield Condition(name, categories=(), missing=missing)
            yield Condition(name, missing=missing)
        for name, value in [("truth", True), ("truth", False), *((NAME, word) for word in WORDS)]:
            yield Condition(name, categories=(value,), missing=missing)
            yield Condition(name, excluded=(value,), missing=missing)
    yield Condition("group", categories=("a", "c"), dummies=dummies)
    yield Condition("group", excluded=("c",), dummies=dummies)
    yield Condition("group", excluded=("a", "b", "c"), dummies=dummies)


def rule_of(*conditions, assumptions=(), caveats=()):
    unused = {"prediction": 0, "claim": Claim(()), "coverage": 0, "fingerprint": "", "n_inputs": 0}
    return whytree.Rule(
        conditions=conditions, status="proved", _assumptions=assumptions, caveats=caveats, **unused
    )


def assert_selects_as_covers(dialect, table, run):
    frame = pd.DataFrame(table.to_pydict(), dtype=object)
    listed = list(conditions())
    rules = [rule_of(), rule_of(listed[0], listed[-1]), *map(rule_of, listed)]
    rules += [rule_of(*own, assumptions=(one,)) for one in ASSUMPTIONS for own in ([], listed[:1])]
    rules.append(
        rule_of(Condition(NAME, excluded=("e",), missing=True), assumptions=ASSUMPTIONS[:1])
    )
    texts = [rule.to_sql(dialect=dialect) for rule in rules]
    columns = zip(*run(f"SELECT {', '.join(texts)} FROM t ORDER BY id"), strict=True)
    for rule, text, found in zip(rules, texts, columns, strict=True):
        expected = rule.covers(frame)
        if dialect is None and rule.conditions in BARE:  # it cannot tell NaN from the word "NaN"
            assert (np.array(found) <= expected).all(), text
        else:
            assert list(found) == expected.tolist(), text


def test_duckdb():
    table = awkward_table()
    with duckdb.connect(config={"threads": 1}) as database:
        database.from_arrow(table).create("t")
        quoted = NAME.replace('"', '""')
        database.execute(f'ALTER TABLE t ALTER "{quoted}" TYPE VARCHAR COLLATE NOCASE.NOACCENT')
        assert_selects_as_covers("duckdb", table, lambda sql: database.sql(sql).fetchall())


def test_sqlite():
    table, quoted = awkward_table(), NAME.replace("`", "``")
    names = [f"`{quoted}` COLLATE NOCASE" if x == NAME else x for x in table.column_names]
    with closing(sqlite3.connect(":memory:")) as database:
        database.execute(f"CREATE TABLE t ({', '.join(names)})")
        rows = [tuple(row.values()) for row in table.to_pylist()]
        database.executemany(f"INSERT INTO t VALUES ({', '.join('?' * len(names))})", rows)
        for word in ("true", "false"):
            database.execute(f"ALTER TABLE t ADD `{word}` DEFAULT 7")
        assert_selects_as_covers("sqlite", table, database.execute)
        with pytest.raises(sqlite3.OperationalError, match="no such column"):
            database.execute(f"SELECT {rule_of(Condition('typo', 1.0)).to_sql(dialect='sqlite')}")


def test_the_default_runs_on_duckdb_and_sqlite():
    table = awkward_table()
    with duckdb.connect(config={"threads": 1}) as database:
        database.from_arrow(table).create("t")
        assert_selects_as_covers(None, table, lambda sql: database.sql(sql).fetchall())
    with closing(sqlite3.connect(":memory:")) as database:
        pd.DataFrame(table.to_pydict(), dtype=object).to_sql(
            "t", database, dtype=dict.fromkeys(table.column_names, "BLOB")
        )
        assert_selects_as_covers(None, table, database.execute)
        young = rule_of(Condition("age", upper=30.0)).to_sql()
        assert database.execute(f"SELECT {young} FROM (SELECT '' AS age)").fetchone() == (0,)


def test_a_wide_rule_and_an_awkward_caveat_still_run():
    names = tuple(f"d{i}" for i in range(1200))
    group = Assumption(names, tuple(range(1200)), (0, 1), (), one_hot=True)
    rule = rule_of(assumptions=(group,), caveats=("It holds where */*/ OR 1 = 1 /* is so.",))
    with closing(sqlite3.connect(":memory:")) as database:
        pd.DataFrame(np.tri(3, 1200, -1), columns=names).to_sql("t", database)
        assert database.execute(f"SELECT {rule.to_sql()} FROM t").fetchall() == [(1,), (1,), (0,)]
    assert "It holds where" in rule.to_sql()


@pytest.mark.parametrize("dialect", ["sqlite", None])
def test_sqlite_gets_every_bit_of_a_bound(dialect):
    rng = np.random.default_rng(0)
    numbers = rng.normal(size=1500) * 10.0 ** rng.choice([-320, -200, -9, 0, 3, 17, 300], 1500)
    with closing(sqlite3.connect(":memory:")) as database:
        for x in [*numbers.tolist(), *(float(f"{x:.7g}") for x in numbers)]:
            sql = rule_of(Condition("x", x, x)).to_sql(dialect=dialect)
            assert database.execute(f"SELECT {sql} FROM (SELECT ? AS x)", [x]).fetchone() == (1,)


@pytest.mark.parametrize("dialect", ["postgresql", "mysql", "bigquery", "spark"])
def test_names_stay_columns_and_text_stays_text(dialect):
    def parsed(condition):
        return sqlglot.parse_one(rule_of(condition).to_sql(dialect=dialect), read=known_as)

    known_as = dialect.replace("postgresql", "postgres")
    for condition in conditions():
        if (tree := parsed(condition)).sql() not in ("(1 = 1)", "(1 = 0)"):
            names = {column.name for column in tree.find_all(sqlglot.exp.Column)}
            assert names == ({dummy.name for dummy in condition.dummies} or {condition.feature})
    for word in WORDS:
        (value,) = parsed(Condition("c", categories=(word,))).find(sqlglot.exp.In).expressions
        is_hex = isinstance(value, sqlglot.exp.HexString)
        assert (bytes.fromhex(value.this).decode() if is_hex else value.this) == word


def test_an_unknown_dialect_is_refused():
    with pytest.raises(whytree.WhytreeError, match="'postgresql'"):
        rule_of().to_sql(dialect="oracle")
