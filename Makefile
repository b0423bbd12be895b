PYTHON ?= python3
BIN := .venv/bin

# Bytecode is written for what is imported, and kept: pip would compile far more, and the tests start many processes.
INSTALL := -m pip install --quiet --disable-pip-version-check --no-compile
PIP := $(BIN)/python $(INSTALL)
unexport PYTHONDONTWRITEBYTECODE

# The pins are for Python 3.11, on which CI runs. Other versions take what pip finds for them.
PINS := $(shell $(PYTHON) -c 'import sys; print("-c constraints.txt" * (sys.version_info[:2] == (3, 11)))')

# A second environment has the newest releases of the models' libraries.
NEWEST_PYTHON ?= $(shell .ci/find-python 3.13)
NEWEST_PINS := -c constraints-newest.txt
NEWEST_TESTS := tests/models tests/rules/test_soundness.py tests/rules/test_cases.py
NEWEST_FUZZ := --cases 15 --seed 1
XGBOOST := $(if $(filter Linux,$(shell uname)),xgboost-cpu,xgboost)

FUZZ := --cases 24 --seed 0
CHECKED_TESTS := tests/rules/test_soundness.py $(wildcard tests/*/test_brute_force.py)

# `make quick` runs tests that fit few models, and start no process or browser.
QUICK_TESTS := tests/reasons tests/counterfactuals tests/segments tests/lionforests \
	tests/rules/test_soundness.py tests/rules/test_errors.py tests/rules/test_sql.py \
	tests/checks/test_written.py tests/contributions/test_interface.py \
	tests/display/test_wording.py tests/test_design.py tests/test_public.py
PYTEST := OMP_NUM_THREADS=1 $(BIN)/python -m pytest -q -n 2 --dist loadfile

.PHONY: demo docs quick test test-newest fuzz bounds-check lint wheel-check

demo: .venv/demo.stamp
	$(BIN)/whytree demo --report whytree-report.html

# The kernels are compiled first, or each of the tests' processes would compile them.
test: .venv/dev.stamp
	$(BIN)/whytree compile
	$(PYTEST)

quick: .venv/dev.stamp
	$(BIN)/whytree compile
	$(PYTEST) $(QUICK_TESTS)

test-newest: .venv-newest/stamp
	OMP_NUM_THREADS=1 .venv-newest/bin/python -m pytest -q -p no:cacheprovider $(NEWEST_TESTS)
	OMP_NUM_THREADS=1 .venv-newest/bin/python -m tests.fuzz $(NEWEST_FUZZ)

fuzz: .venv/dev.stamp
	OMP_NUM_THREADS=1 $(BIN)/python -m tests.fuzz $(FUZZ)

# Every index in a kernel is checked. Numba's cache does not tell such kernels from the usual ones.
bounds-check: export NUMBA_BOUNDSCHECK := 1
bounds-check: export NUMBA_CACHE_DIR := $(CURDIR)/.venv/checked-kernels
bounds-check: .venv/dev.stamp
	OMP_NUM_THREADS=1 $(BIN)/python -m pytest -q tests/engine/test_room.py $(CHECKED_TESTS)
	OMP_NUM_THREADS=1 $(BIN)/python -m tests.fuzz $(FUZZ)

lint: .venv/dev.stamp
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# A broken link, picture or anchor fails the build.
docs: .venv/docs.stamp
	rm -rf build/pages
	mkdir -p build/pages
	cp -R README.md CHANGELOG.md CONTRIBUTING.md docs build/pages
	$(BIN)/zensical build --clean --strict

wheel-check: | $(BIN)/python
	PYTHON=$(PYTHON) PINS="$(PINS)" .ci/check-wheel

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/demo.stamp: pyproject.toml constraints.txt | $(BIN)/python
	$(PIP) $(PINS) -e .
	touch $@

.venv/dev.stamp: pyproject.toml constraints.txt | $(BIN)/python
	$(PIP) $(PINS) -e '.[all,dev]'
	touch $@ .venv/demo.stamp

.venv/docs.stamp: pyproject.toml constraints.txt | $(BIN)/python
	$(PIP) $(PINS) -e '.[docs]'
	touch $@

.venv-newest/stamp: pyproject.toml constraints-newest.txt
	$(or $(NEWEST_PYTHON),$(error Python 3.13 was not found. Name it with NEWEST_PYTHON=)) -m venv .venv-newest
	.venv-newest/bin/python $(INSTALL) $(NEWEST_PINS) \
		-e . catboost 'dask[dataframe]' duckdb lightgbm polars pytest $(XGBOOST)
	touch $@
