PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/python -m pip install --quiet --disable-pip-version-check

# The pins are for Python 3.11, on which CI runs. Other versions take what pip finds for them.
PINS := $(shell $(PYTHON) -c 'import sys; print("-c constraints.txt" * (sys.version_info[:2] == (3, 11)))')

.PHONY: demo test lint wheel-check

demo: .venv/demo.stamp
	$(BIN)/whytree demo --report whytree-report.html

test: .venv/dev.stamp
	OMP_NUM_THREADS=1 $(BIN)/python -m pytest -q -n 2 --dist loadfile

lint: .venv/dev.stamp
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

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
