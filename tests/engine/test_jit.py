"""How kernels are compiled and cached."""

import importlib
import sys
import tempfile
from typing import NamedTuple

import numpy as np
import pytest

from whytree._engine import jit
from whytree._engine.jit import allocating_kernel, kernel, step
from whytree._engine.records import by_address
from whytree._engine.tuning import _digest

IMPORTS = "from whytree._engine.jit import kernel, step\n"
SOURCES = {
    "__init__.py": "",
    "limits.py": "EXTRA = 100\n",
    "deep/__init__.py": "",
    "deep/inner.py": IMPORTS + "@step\ndef inner(x):\n    return x + 1\n",
    "middle.py": IMPORTS
    + "from kit.deep import inner\nfrom kit.limits import EXTRA\n"
    + "@step\ndef middle(x):\n    return inner.inner(x) + EXTRA\n",
    "outer.py": IMPORTS
    + "from kit.middle import middle\n@kernel\ndef outer(x):\n    return middle(x)\n",
}


def run():
    """Import the package as a new process would."""
    _digest.cache_clear()
    outer = importlib.import_module("kit.outer").outer
    found = outer(0), sum(outer.stats.cache_hits.values())
    for name in [name for name in sys.modules if name.partition(".")[0] == "kit"]:
        del sys.modules[name]
    return found


@pytest.fixture
def _kit(tmp_path, monkeypatch):
    (tmp_path / "kit/deep").mkdir(parents=True)
    for name, text in SOURCES.items():
        (tmp_path / "kit" / name).write_text(text)
    monkeypatch.syspath_prepend(tmp_path)


@pytest.mark.usefixtures("_kit")
@pytest.mark.parametrize("another_folder", [False, True])
def test_a_cache_that_cannot_be_written_to_is_read(tmp_path, monkeypatch, another_folder):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "home"))
    monkeypatch.setattr("numba.core.config.CACHE_DIR", str(tmp_path / "image"))
    assert run() == (101, 0)
    create = tempfile.TemporaryFile

    def refuse(dir):  # permissions would not stop root
        if another_folder and "image" not in str(dir):
            return create(dir=dir)
        raise OSError("Read-only file system")

    monkeypatch.setattr(tempfile, "TemporaryFile", refuse)
    assert run() == (101, 1)
    (tmp_path / "kit/limits.py").write_text("EXTRA = 5000\n")
    assert [run(), run()] == [(5001, 0), (5001, int(another_folder))]


@pytest.mark.usefixtures("_kit")
@pytest.mark.parametrize(
    ("file", "old", "new", "expected"),
    [("deep/inner.py", "+ 1", "+ 20", 120), ("limits.py", "100", "5000", 5001)],
)
def test_a_cached_kernel_follows_what_it_uses(tmp_path, file, old, new, expected):
    assert [run(), run()] == [(101, 0), (101, 1)]
    (tmp_path / "kit" / file).write_text(SOURCES[file].replace(old, new))
    assert run() == (expected, 0)


@by_address
class Inner(NamedTuple):
    table: np.ndarray
    flag: bool


@by_address
class Outer(NamedTuple):
    factor: float
    inner: Inner
    out: np.ndarray


def last(inner, row):
    return inner.table[row, -1] if inner.flag else 0


@pytest.mark.parametrize("compiled", [kernel, allocating_kernel])
@pytest.mark.parametrize("tuned", [True, False])
def test_tuples_pass_by_address(compiled, tuned, monkeypatch):
    if not tuned:
        monkeypatch.setattr(jit, "tuning", None)
    part = step(last)

    def fill(outer):
        for row in range(len(outer.out)):
            outer.out[row] = outer.factor * part(outer.inner, row)

    function = compiled(fill)
    function._cache.disable()  # all cases are the same function to the cache
    for table in (np.arange(6).reshape(2, 3), np.arange(12, dtype=np.int32).reshape(2, 6)[:, ::2]):
        outer = Outer(0.5, Inner(table, True), np.zeros(2))
        references = sys.getrefcount(table)
        function(outer)
        assert outer.out.tolist() == (table[:, -1] / 2).tolist()
        assert sys.getrefcount(table) == references
