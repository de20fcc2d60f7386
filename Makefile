# Each target makes its own virtual environment. For another interpreter: make test PYTHON=python3.13 VENV=.venv-3.13
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
# Two test processes on one BLAS thread each are quicker than one on two.
WORKERS ?= 2
pytest_in = OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(1)/bin/python -m pytest -q -n $(WORKERS) --dist loadgroup
PYTEST := $(call pytest_in,$(VENV))

.PHONY: demo test test-slow test-long test-lowest test-mixed lint docs notebooks bench bench-accuracy

demo: $(VENV)/.core
	$(BIN)/bayeselm demo

test: $(VENV)/.dev
	$(PYTEST) $(TESTS)

test-slow: $(VENV)/.dev
	$(PYTEST) -m 'slow and not long'
	$(PYTEST) --nbmake notebooks

# Not part of .ci/run, which would then pass an hour.
test-long: $(VENV)/.dev
	$(PYTEST) -m long

# These two fill environments of their own with uv, and are not part of .ci/run. TESTS narrows them.
UV = $(BIN)/uv
LOWEST_PYTHON ?= python3.11
LOWEST_VENV ?= .venv-lowest
MIXED_PYTHON ?= python3.12
MIXED_VENV ?= .venv-mixed

# The quick tests with every dependency at the lowest version that pyproject.toml allows.
test-lowest: $(UV)
	$(UV) venv --quiet --clear --python $(LOWEST_PYTHON) $(LOWEST_VENV)
	$(UV) pip install --quiet --python $(LOWEST_VENV) --resolution lowest-direct --editable '.[audio,dask]'
	$(UV) pip install --quiet --python $(LOWEST_VENV) hypothesis pytest pytest-xdist
	$(call pytest_in,$(LOWEST_VENV)) $(TESTS)

# Comparisons and reports on two mixes that pip may choose: new PyMC with an earlier ArviZ 1, and ArviZ 0.23 with new parts.
test-mixed: TESTS ?= tests/test_versions.py tests/analysis tests/reporting
test-mixed: $(UV)
	set -e; for mix in 'pymc>=6.5 arviz==1.2.0 arviz-stats==1.2.0' 'pymc<6 arviz<1 arviz-stats>=1.3.3 numba>=0.65'; do \
		$(UV) venv --quiet --clear --python $(MIXED_PYTHON) $(MIXED_VENV); \
		$(UV) pip install --quiet --python $(MIXED_VENV) --editable . $$mix hypothesis pytest pytest-xdist; \
		$(call pytest_in,$(MIXED_VENV)) $(TESTS); \
	done

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: $(VENV)/.docs
	NO_MKDOCS_2_WARNING=1 $(BIN)/mkdocs build --strict --config-file docs/site/mkdocs.yml
	@echo "Open build/site/index.html"

# PyTensor's warning would put local paths into the stored outputs.
notebooks: $(VENV)/.dev
	PYTHONWARNINGS='ignore:PyTensor could not link' $(BIN)/pytest -q --nbmake --overwrite notebooks

bench: $(VENV)/.bench build/release-0.2
	$(BIN)/python benchmarks/speed.py
	$(BIN)/python benchmarks/sampling.py
	OMP_NUM_THREADS=1 $(BIN)/python benchmarks/draws.py nuts
	OMP_NUM_THREADS=1 $(BIN)/python benchmarks/draws.py loo
	OMP_NUM_THREADS=1 $(BIN)/python benchmarks/draws.py cost
	$(BIN)/python benchmarks/latent.py
	$(BIN)/python benchmarks/scaling.py build/release-0.2
	$(BIN)/python benchmarks/reports.py build/release-0.2
	$(BIN)/python benchmarks/context_scaling.py

bench-accuracy: $(VENV)/.bench
	OMP_NUM_THREADS=1 $(BIN)/python benchmarks/wide.py
	OMP_NUM_THREADS=1 $(BIN)/python benchmarks/studies.py
	for part in levels trials totals ratings; do OMP_NUM_THREADS=1 $(BIN)/python benchmarks/intervals.py $$part || exit; done
	OMP_NUM_THREADS=1 $(BIN)/python benchmarks/arena.py --timed
	$(BIN)/python benchmarks/field.py
	$(BIN)/python benchmarks/knowledge.py
	$(BIN)/python benchmarks/regression.py
	$(BIN)/python benchmarks/classification.py
	$(BIN)/python benchmarks/optimisation.py

build/release-0.2:
	mkdir -p $@
	git archive 5b0b876 bayeselm | tar -x -C $@

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(BIN)/uv: | $(BIN)/python
	$(BIN)/python -m pip install --quiet --disable-pip-version-check uv

$(VENV)/.core: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable .
	touch $@

$(VENV)/.dev $(VENV)/.docs $(VENV)/.bench: $(VENV)/.%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable '.[audio,dask,$*]'
	touch $@
