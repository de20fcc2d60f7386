# Each target makes its own virtual environment. For another interpreter: make test PYTHON=python3.13 VENV=.venv-3.13
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
# Two test processes on one BLAS thread each are quicker than one on two.
PYTEST := OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -q -n 2 --dist loadgroup

.PHONY: demo test test-slow lint notebooks bench bench-accuracy

demo: $(VENV)/.core
	$(BIN)/bayeselm demo

test: $(VENV)/.dev
	$(PYTEST)

test-slow: $(VENV)/.dev
	$(PYTEST) -m slow
	$(PYTEST) --nbmake notebooks

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

notebooks: $(VENV)/.dev
	$(BIN)/pytest -q --nbmake --overwrite notebooks

bench: $(VENV)/.bench
	$(BIN)/python benchmarks/speed.py
	$(BIN)/python benchmarks/sampling.py
	$(BIN)/python benchmarks/scaling.py
	$(BIN)/python benchmarks/context_scaling.py

bench-accuracy: $(VENV)/.bench
	$(BIN)/python benchmarks/regression.py
	$(BIN)/python benchmarks/classification.py

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.core: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable .
	touch $@

$(VENV)/.dev $(VENV)/.bench: $(VENV)/.%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable '.[audio,dask,$*]'
	touch $@
