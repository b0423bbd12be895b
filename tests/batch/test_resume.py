"""A run that is cut off loses only its unfinished part."""

import errno
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import RandomForestClassifier

import whytree
from tests.cli import loans
from tests.cli.loans import MODEL, TABLE, refusal, succeed
from whytree._cli import inputs
from whytree._runs.run import Run
from whytree._runs.staging import Staging
from whytree._tables import formats

EXPLAIN = ("explain", "data.csv", *MODEL, "--part-rows", "20", "--id", "customer")

# The real command on worker processes. As a terminal would, it signals them all in its third part.
SIGNALLED = """
import itertools, os, sys
from whytree._tables import formats
from whytree._cli import main, whole_table

def write_parquet(*arguments, write=formats.write_parquet, calls=itertools.count(1)):
    write(*arguments)
    if next(calls) == 3:
        os.killpg(0, SIGNAL)

SIGNAL, formats.write_parquet = int(sys.argv.pop()), write_parquet
whole_table._FEWEST_ROWS_FOR_PROCESSES = 0
main.main()
"""

# The real command, with Ctrl-C a second into its search.
INTERRUPTED = """
import os, signal, threading
from whytree._proofs import plan
from whytree._cli import main

def batch(*arguments, batch=plan.explain_table):
    threading.Timer(1, os.kill, (os.getpid(), signal.SIGINT)).start()
    return batch(*arguments)

plan.explain_table = batch
main.main()
"""


def start(script, *arguments):
    command = [sys.executable, "-c", script, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, start_new_session=True, timeout=300)


def fill_the_disk(monkeypatch, out="out"):
    def write_parquet(path, table, write=formats.write_parquet):
        write(path, table)
        if table["row"][0].as_py() == 60:
            path.write_bytes(b"PAR1")
            raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(formats, "write_parquet", write_parquet)
        return refusal(*EXPLAIN, "--out", out)


@pytest.mark.skipif(sys.platform == "win32", reason="needs process groups")
@pytest.mark.parametrize(("name", "n_jobs", "code"), [("SIGKILL", 1, -9), ("SIGINT", 2, 130)])
def test_a_killed_run_resumes_to_the_unbroken_result(name, n_jobs, code, folder):
    succeed(*EXPLAIN, "--out", "whole")
    number = int(getattr(signal, name))
    done = start(SIGNALLED, *EXPLAIN, "--out", "out", "--n-jobs", n_jobs, number)
    assert done.returncode == code, done.stderr
    if name == "SIGINT":
        assert done.stderr.splitlines()[-1].startswith(b"Interrupted. The finished parts are kept")
        assert b"Traceback" not in done.stderr
    assert not Path("out").exists()
    assert "Pass --resume" in refusal(*EXPLAIN, "--out", "out")
    assert "with 2 finished parts" in succeed(*EXPLAIN, "--out", "out", "--resume").stderr
    out, whole = ({x.name: x.read_bytes() for x in Path(p).iterdir()} for p in ("out", "whole"))
    assert out == whole
    assert [*folder.glob("out*")] == [folder / "out"]


def test_a_full_disk_keeps_the_finished_parts(monkeypatch):
    message = fill_the_disk(monkeypatch, "out.csv")
    assert "No space left" in message
    assert "--resume" in message
    assert not any(map(Path.is_file, Path("out.csv.whytree-partial").iterdir()))  # no draft
    written, write = [], Staging.write
    monkeypatch.setattr(Staging, "write", lambda *x: (written.append(x[1]), write(*x)))
    succeed(*EXPLAIN, "--out", "out.csv", "--resume", "--n-jobs", 1)
    assert written == [3, 4, 5]
    assert list(whytree.read_rules("out.csv")) == loans.rules()


def parts_written_by(monkeypatch, *flags):
    written, write = [], Staging.write
    with monkeypatch.context() as patch:
        patch.setattr(Staging, "write", lambda *x: (written.append(x[1]), write(*x)))
        succeed(*EXPLAIN, "--out", "out", "--n-jobs", 1, *flags)
    assert list(whytree.read_rules("out")) == loans.rules()
    return written


@pytest.mark.parametrize(
    "damage", [lambda x: x[:-50], lambda x: b"", lambda x: x[:90] + bytes(20) + x[110:]]
)
def test_a_damaged_part_is_done_again(damage, monkeypatch):
    fill_the_disk(monkeypatch)
    (part,) = Path().glob("out.whytree-partial/run-*/part-*1.parquet")
    part.write_bytes(damage(part.read_bytes()))
    assert parts_written_by(monkeypatch, "--resume") == [1, 3, 4, 5]


def test_parts_from_before_there_were_receipts_are_done_again(monkeypatch):
    fill_the_disk(monkeypatch)
    shutil.rmtree("out.whytree-partial/receipts")
    assert parts_written_by(monkeypatch, "--resume") == [0, 1, 2, 3, 4, 5]


def edit_during_the_run(monkeypatch, *, restore):
    """Change rows of the second part for as long as the run's first pass reads them."""

    def one_pass(*arguments, one_pass=Run._write_missing):
        monkeypatch.setattr(Run, "_write_missing", one_pass)
        edited = TABLE.copy()
        edited.loc[25:30, "age"] = 99
        loans.save(edited)
        one_pass(*arguments)
        if restore:
            loans.save()

    monkeypatch.setattr(Run, "_write_missing", one_pass)


def test_rows_that_were_edited_and_restored_are_done_again_on_resuming(monkeypatch):
    edit_during_the_run(monkeypatch, restore=False)
    assert "Restore it and pass --resume" in refusal(*EXPLAIN, "--out", "out")
    loans.save()
    assert parts_written_by(monkeypatch, "--resume") == [1]


def test_rows_that_were_edited_and_restored_are_done_again_within_the_run(monkeypatch):
    edit_during_the_run(monkeypatch, restore=True)
    assert parts_written_by(monkeypatch) == [0, 1, 2, 3, 4, 5, 1]


def stop_at_a_bad_cell(*flags):
    """Row 88 has no income, so a mark of no value can stand there."""
    table = TABLE.astype(object)
    table.loc[88, "income"] = "?"
    loans.save(table)
    assert "--resume goes on" in refusal(*EXPLAIN, "--out", "out", *flags)


@pytest.mark.parametrize(
    ("mend", "flags"),
    [
        (loans.save, ()),
        (lambda: None, ("--missing", "?")),
        (lambda: TABLE.iloc[:, ::-1].to_csv("data.csv", sep=";"), ()),
    ],
    ids=["edited", "flag", "saved in another form"],
)
def test_a_late_bad_cell_costs_only_its_own_part(mend, flags, monkeypatch):
    shutil.copy("data.csv", "typical.csv")
    background = ("--background", "typical.csv")
    stop_at_a_bad_cell(*background)
    (unfinished,) = Path().glob("out.whytree-partial/run-*")
    with pytest.raises(whytree.WhytreeError, match="unfinished"):
        whytree.read_rules(unfinished)
    mend()
    assert parts_written_by(monkeypatch, *background, *flags, "--resume") == [4, 5]


def test_a_mended_table_that_is_its_own_background_resumes(monkeypatch):
    monkeypatch.setattr(inputs, "BACKGROUND_ROWS", 10)
    stop_at_a_bad_cell()
    loans.save()
    assert "with 4 finished parts" in succeed(*EXPLAIN, "--out", "out", "--resume").stderr
    succeed(*EXPLAIN, "--out", "whole")
    assert Path("out/_whytree.json").read_text() == Path("whole/_whytree.json").read_text()


@pytest.mark.parametrize(
    "edit",
    [
        lambda table: table.drop(index=30),
        lambda table: table.rename(columns={"age": "income", "income": "age"}),
        lambda table: table.replace({"0030-A": "0030-B"}),
    ],
    ids=["row removed", "header swapped", "id edited"],
)
def test_resuming_uses_no_part_whose_rows_have_changed(edit):
    shutil.copy("data.csv", "typical.csv")
    background = ("--background", "typical.csv")
    stop_at_a_bad_cell(*background)
    loans.save(edit(TABLE))
    succeed(*EXPLAIN, *background, "--out", "out", "--resume")
    succeed(*EXPLAIN, *background, "--out", "whole")
    assert pd.read_parquet("out").equals(pd.read_parquet("whole"))


def test_a_run_that_stops_at_errors_takes_over_no_error_record(monkeypatch):
    shutil.copy("data.csv", "typical.csv")
    flags = ("--background", "typical.csv", "--out", "out")
    loans.save(TABLE.assign(age=["old", *TABLE["age"][1:]]))
    with monkeypatch.context() as patch:
        patch.setattr(Staging, "check_whole", lambda *_: open("no such file"))  # noqa: SIM115
        refusal(*EXPLAIN, *flags, "--on-error", "record")
    assert "Row 0 " in refusal(*EXPLAIN, *flags, "--resume")


def test_a_second_run_on_one_output_is_refused(monkeypatch, folder):
    def write(staging, number, *rest, write=Staging.write):
        write(staging, number, *rest)
        if number == 2:
            for flags in [(), ("--resume",), ("--overwrite",)]:
                messages.append(refusal(*EXPLAIN, "--out", folder / "out", *flags))

    messages = []
    monkeypatch.setattr(Staging, "write", write)
    assert parts_written_by(monkeypatch) == [0, 1, 2, 3, 4, 5]
    assert ["Another run is writing" in message for message in messages] == [True] * 3
    assert [*folder.glob("*out*")] == [folder / "out"]


def test_resuming_refuses_any_change(monkeypatch):
    fill_the_disk(monkeypatch)
    resume = (*EXPLAIN, "--out", "out", "--resume")
    assert "changed: --effort." in refusal(*resume, "--effort", "fast")
    loans.save(TABLE.assign(age=40))
    assert "changed: the background" in refusal(*resume)
    loans.save(model=loans.fit(RandomForestClassifier(3, random_state=1)))
    assert "changed: the model." in refusal(*resume)
    loans.save()
    assert "with 3 finished parts" in succeed(*resume).stderr


@pytest.mark.parametrize(
    ("meddle", "message"),
    [
        (lambda staging: loans.save(TABLE[::-1]), "changed while it was read"),
        (lambda staging: staging.parts()[0].unlink(), "were removed"),
        (lambda staging: staging.parts()[0].write_bytes(b"PAR1"), "or damaged"),
        (lambda staging: shutil.rmtree(staging.work), "were removed"),
        (lambda staging: Path("out").mkdir(), "has appeared meanwhile"),
    ],
)
def test_meddling_during_a_run_publishes_nothing(meddle, message, monkeypatch):
    def write(staging, number, *rest, write=Staging.write):
        write(staging, number, *rest)
        if number == 5:
            meddle(staging)

    monkeypatch.setattr(Staging, "write", write)
    assert message in refusal(*EXPLAIN, "--out", "out")
    assert not [*Path().glob("out/*")]


@pytest.mark.skipif(sys.platform == "win32", reason="needs signals")
@pytest.mark.parametrize("n_jobs", [1, 2])
def test_ctrl_c_stops_a_search_that_would_take_an_hour(n_jobs):
    random = np.random.default_rng(0)
    noise = pd.DataFrame(random.random((500, 60))).add_prefix("x")
    forest = RandomForestClassifier(60, random_state=0).fit(noise, random.integers(2, size=500))
    loans.save(noise, forest)
    flags = ("--effort", "shortest", "--time-limit", 3600, "--rows", "0-3", "--n-jobs", n_jobs)
    done = start(INTERRUPTED, "explain", "data.csv", *MODEL, *flags)
    assert (done.returncode, done.stdout) == (130, b"")
    assert b"Traceback" not in done.stderr
