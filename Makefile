# Needs only make and Python 3.11 or later. Another Python: make test PYTHON=python3.13 VENV=.venv313
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
LOWEST := .venv-lowest

.PHONY: demo test test-long lint lowest figures calibrate bench

demo: $(VENV)/has-package
	$(BIN)/python models/demo.py

test: $(VENV)/has-test
	$(BIN)/python -m pytest -n 2 --dist worksteal -m "not long"

test-long: $(VENV)/has-test
	$(BIN)/python -m pytest -n 2 --dist worksteal -m long

lint: $(VENV)/has-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# The lowest versions that pyproject.toml allows. Some have wheels only for the oldest Python.
lowest:
	$(PYTHON) -m venv --clear $(LOWEST)
	$(LOWEST)/bin/python -m pip install --quiet uv
	$(LOWEST)/bin/uv pip install --quiet --python $(LOWEST) --resolution lowest-direct .
	$(LOWEST)/bin/python -I tests/lowest.py

# For slides that scale: make figures FORMAT=pdf
FORMAT = png
figures: $(VENV)/has-package
	for script in models/[a-z0-9]*.py; do $(BIN)/python $$script --format $(FORMAT) || exit; done

calibrate: $(VENV)/has-package
	$(BIN)/python -m benchmarks.calibration

bench: $(VENV)/has-dask
	$(BIN)/python -m pip install --quiet -r benchmarks/requirements.txt
	$(BIN)/python -m benchmarks

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/has-package: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

$(VENV)/has-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable '.[$*]'
	touch $@ $(VENV)/has-package
