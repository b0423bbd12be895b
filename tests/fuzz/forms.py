"""Attack a rule's other forms: stored, as SQL, and as the command writes it for a CSV file."""

import io
import json
import pickle
import runpy
import sqlite3
import tempfile
from contextlib import closing, redirect_stderr, redirect_stdout
from pathlib import Path
from unittest import mock

import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa

import whytree
from tests.fuzz.attack import Inputs, WrongAnswerError
from tests.fuzz.columns import encoded
from tests.fuzz.kinds import pick
from tests.fuzz.rows import measured

CSV_ROWS = 60


def stored_rules(rng, trial):
    """A rule and its copy from JSON are equal, and cover only rows that get their answer."""
    rules, inputs = rules_and_inputs(rng, trial)
    table = trial.explainer.with_derived(inputs.given) if trial.has_derived else inputs.given
    for rule in rules:
        loaded = whytree.Rule.from_dict(json.loads(json.dumps(rule.to_dict(), allow_nan=False)))
        inputs.attack(rule, rule.covers(inputs.given), "false cover")
        inputs.attack(loaded, loaded.covers(table), "false stored rule")
        if str(loaded.claim) != str(rule.claim) or len(loaded) != len(rule):
            raise WrongAnswerError("false stored rule", f"{rule}\nbecame\n{loaded}")
    return len(rules)


def sql(rng, trial):
    """Each row that a database selects gets the rule's answer."""
    if trial.has_derived:
        return 0
    rules, inputs = rules_and_inputs(rng, trial)
    rules = [rule for rule in rules if not any(x.missing_as for x in rule.conditions)]
    table = arrow_table(rng, encoded(trial.case.columns, inputs.frame))
    for dialect, connect in {"sqlite": in_sqlite, "duckdb": in_duckdb}.items():
        with closing(connect(table)) as database:
            for rule in rules:
                for where in (rule.to_sql(), rule.to_sql(dialect=dialect)):
                    found = database.execute(f"SELECT place FROM inputs WHERE {where}").fetchall()
                    selected = np.isin(np.arange(len(inputs)), found)
                    wrong = selected & ~inputs.keeping(rule.claim)
                    inputs.refute(wrong, "false SQL", f"{rule}\nOn {dialect}: {where}")
    return 4 * len(rules)


def rules_and_inputs(rng, trial):
    """Some rules, and inputs that meet all the conditions of one, or all but one."""
    rules = trial.some_rules(rng)
    conditions = [rule.conditions for rule in rules]
    near = [own[:i] + own[i + 1 :] for own in conditions for i in range(len(own) + 1)]
    pools = trial.pools_beside({x for own in conditions for x in own})
    return rules, Inputs.inside(rng, trial.case, pools, near)


def arrow_table(rng, frame):
    """Number the rows. A gap is NULL or, among floats, as often NaN."""
    columns = {"place": np.arange(len(frame))}
    for name, column in frame.items():
        values = pa.array([None if pd.isna(x) else x for x in column.tolist()])
        if pa.types.is_floating(values.type):
            narrow = "32" in str(column.dtype) or column.dtype == "float[pyarrow]"
            numbers = values.to_numpy(zero_copy_only=False).astype("f4" if narrow else "f8")
            values = pa.array(numbers, mask=np.isnan(numbers) & (rng.random(len(frame)) < 0.5))
        columns[name] = values
    return pa.table(columns)


def in_duckdb(table):
    database = duckdb.connect(config={"threads": 1})
    database.from_arrow(table).create("inputs")
    return database


def in_sqlite(table):
    database = sqlite3.connect(":memory:")
    table.to_pandas(integer_object_nulls=True).to_sql("inputs", database, index=False)
    return database


def command(rng, trial):
    """The command gives each row of a CSV file the model's answer, or refuses the file."""
    case = trial.case
    # A CSV file cannot tell words such as "" and "nan" from gaps.
    if case.container != "pandas" or any(x.kind == "odd words" for x in case.columns.values()):
        return 0
    rows = trial.training.take(np.arange(min(CSV_ROWS, len(trial.training))))
    numbers = {name: case.columns[name].values.dtype for name in measured(trial)}
    narrow = [name for name, dtype in numbers.items() if dtype.itemsize < 8]
    rows.given = rows.given.astype(dict.fromkeys(narrow, float))  # as a CSV file holds them
    separator, decimal = pick(rng, [",.", ";,", ";.", "\t."])
    with tempfile.TemporaryDirectory() as folder:
        data, model, out = (Path(folder, name) for name in ("X.csv", "model.pkl", "rules.jsonl"))
        cells = rows.given.astype(object).map(lambda x: cell(x, decimal))
        cells.to_csv(data, sep=separator, index=False)
        model.write_bytes(pickle.dumps(case.explained))
        flags = ["--model", model, "--trust-pickle", "--effort", "fast", "--decimal", decimal]
        run_command("explain", data, *flags, "--out", out)
        if not out.exists():
            return 0
        rules = whytree.read_rules(out)
    for place, rule in zip(rules.to_frame().index, rules, strict=True):
        rows.attack(rule, np.arange(len(rows)) == place, "false answer of the command")
    return len(rules)


def cell(value, decimal):
    if pd.isna(value):
        return ""
    is_float = isinstance(value, float | np.floating)
    return repr(float(value)).replace(".", decimal) if is_float else str(value)


def run_command(*arguments):
    """Run `python -m whytree` in this process, which has its kernels loaded."""
    output = io.TextIOWrapper(io.BytesIO())
    with mock.patch("sys.argv", ["whytree", *map(str, arguments)]):
        try:
            with redirect_stdout(output), redirect_stderr(output):
                runpy.run_module("whytree", run_name="__main__")
        except SystemExit as end:
            if end.code not in (None, 0, 1):
                raise WrongAnswerError("false exit code", str(end.code)) from end
