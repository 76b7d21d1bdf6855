# Every target sets up what it needs in .venv. Choose the interpreter with `make PYTHON=python3.13`.
PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin
# Tests run side by side, so each holds its BLAS to one thread.
PARALLEL = -n auto --maxprocesses 8 --dist loadfile
SERIAL = OPENBLAS_NUM_THREADS=1 OMP_NUM_THREADS=1

.PHONY: demo test test-oldest lint docs install bench-install

demo: $(VENV)/installed-base
	$(BIN)/convcode demo

test: $(VENV)/installed-dev
	$(SERIAL) $(BIN)/pytest $(PARALLEL)

# The same tests on the oldest release of each dependency that pyproject.toml allows.
test-oldest: $(VENV)/installed-base
	$(BIN)/pip install --quiet --disable-pip-version-check uv
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python build/oldest
	$(BIN)/uv pip install --quiet --python build/oldest --resolution lowest-direct --editable '.[cluster]'
	$(BIN)/uv pip install --quiet --python build/oldest --editable '.[dev]'
	$(SERIAL) build/oldest/bin/pytest $(PARALLEL) -W ignore::DeprecationWarning

lint: $(VENV)/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

docs: $(VENV)/installed-base
	$(BIN)/python -m docs.make_api

install: $(VENV)/installed-base

bench-install: $(VENV)/installed-bench

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("convcode needs Python 3.11 or newer; name one with make PYTHON=...")'
	$(PYTHON) -m venv $(VENV)

$(VENV)/installed-%: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check --editable '.$(if $(filter base,$*),,[$*])'
	@touch $@
