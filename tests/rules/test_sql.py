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
from whytree._results.claim import Claim
from whytree._space.columns import Dummy

N = 300
NAME = 'it\'s "a" `b` \\ c'
WORDS = ["red", "Red", "red ", "it's", "a\\", "a\nb", "é", "e", "NaN", "nan", "${x}", "1", ""]
FLOATS = [0.1, -0.1, 0.3, 0.1 + 0.2, 1.0, 0.0, 2.5, 1e-30, 1e30, np.nan, None]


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


def rule_of(*conditions):
    unused = {"prediction": 0, "claim": Claim(()), "coverage": 0, "fingerprint": "", "n_inputs": 0}
    return whytree.Rule(conditions=conditions, status="proved", **unused)


def assert_selects_as_covers(dialect, table, run):
    frame = pd.DataFrame(table.to_pydict(), dtype=object)
    listed = list(conditions())
    rules = [rule_of(), rule_of(listed[0], listed[-1]), *map(rule_of, listed)]
    texts = [rule.to_sql(dialect=dialect) for rule in rules]
    columns = zip(*run(f"SELECT {', '.join(texts)} FROM t ORDER BY id"), strict=True)
    for rule, text, found in zip(rules, texts, columns, strict=True):
        assert list(found) == rule.covers(frame).tolist(), text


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


def test_sqlite_gets_every_bit_of_a_bound():
    rng = np.random.default_rng(0)
    numbers = rng.normal(size=1500) * 10.0 ** rng.choice([-320, -200, -9, 0, 3, 17, 300], 1500)
    with closing(sqlite3.connect(":memory:")) as database:
        for x in [*numbers.tolist(), *(float(f"{x:.7g}") for x in numbers)]:
            sql = rule_of(Condition("x", x, x)).to_sql(dialect="sqlite")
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


def test_without_a_dialect_the_text_is_standard_sql():
    dummies = (Dummy("a", "is_a", 0), Dummy("b", "is_b", 1))
    rule = rule_of(
        Condition("age", lower=30.0, upper=40.5, upper_inclusive=False),
        Condition("job", excluded=("it's",), missing=True),
        Condition("group", categories=("a",), dummies=dummies),
    )
    assert rule.to_sql() == (
        '("age" IS NOT NULL AND "age" >= 30.0 AND "age" < 40.5) AND '
        "(\"job\" IS NULL OR (\"job\" NOT IN ('it''s'))) AND "
        '("is_a" IS NOT NULL AND "is_a" IN (0, 1) AND "is_b" IS NOT NULL AND "is_b" = 0 '
        'AND "is_a" = 1)'
    )
    with pytest.raises(whytree.WhytreeError, match="'postgresql'"):
        rule.to_sql(dialect="oracle")
