# Each target makes the environment that it needs, in .venv.
PYTHON ?= python3
BIN = .venv/bin
PYTEST = $(BIN)/pytest -q --numprocesses 2 --dist loadfile
SHARED ?= ../shared

.PHONY: app demo test test-all test-slow test-targets test-install test-lowest test-wine lint bench

app: .venv/app
	$(BIN)/vecinos app

demo: .venv/plain
	$(BIN)/vecinos train examples/penguins.csv --target species -o penguins.vecinos
	$(BIN)/vecinos predict penguins.vecinos examples/new_penguins.csv --keep island

test: .venv/dev
	$(PYTEST) -m "not slow"

test-all: test test-slow test-targets test-install test-lowest

# Browsers, every example in the manual, scikit-learn's own suite, and the long property runs.
test-slow: .venv/dev
	$(PYTEST) -m slow

# The engine as it is compiled for other processors. The AVX2 run needs one that has AVX2.
test-targets: .venv/dev
	NUMBA_CPU_NAME=generic $(BIN)/pytest -q tests/engine
	if grep -qs avx2 /proc/cpuinfo; then \
		NUMBA_CPU_NAME=haswell NUMBA_CPU_FEATURES=+sse2,+avx,+avx2,+fma $(BIN)/pytest -q tests/engine; fi

test-install: .venv/dev
	$(BIN)/python .ci/check_install.py

# These tests lean most on other packages. The engine is compiled again, apart, by the oldest Numba.
LOWEST = tests/io tests/cli tests/server/test_service.py tests/plots/test_every_plot.py \
	tests/persistence/test_older_formats.py tests/model/test_limits.py tests/model/test_rejections.py \
	tests/data/test_units.py tests/estimators/test_familiar_forms.py \
	tests/engine/test_numba_internals.py tests/engine/test_methods.py
test-lowest: .venv-lowest/ready
	PYTHONPATH=$(CURDIR)/src NUMBA_CACHE_DIR=$(CURDIR)/.venv-lowest/cache \
		.venv-lowest/bin/pytest -q -m "not slow" -W ignore::DeprecationWarning $(LOWEST) \
		-k "not test_the_documents_list"  # Its oracle is a newer FastAPI's model of OpenAPI.

# The README's examples with Windows' Python and wheels. CI does not run this.
test-wine:
	.ci/wine.sh

lint: .venv/dev .venv/typescript/ready
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	.venv/typescript/node_modules/.bin/tsc --project tsconfig.json
	.venv/typescript/node_modules/.bin/tsc --project tsconfig.report.json

bench: .venv/bench
	$(BIN)/python benchmarks/speed.py --shared $(SHARED)
	$(BIN)/python benchmarks/jobs.py --shared $(SHARED)
	$(BIN)/python benchmarks/features.py
	$(BIN)/python benchmarks/updating.py --shared $(SHARED)
	$(BIN)/python benchmarks/reading.py
	$(BIN)/python benchmarks/family.py

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/plain: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

.venv/app .venv/dev .venv/bench: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[$(@F)]"
	touch $@

# Only the check of the app's types needs Node. Nothing is built with it.
.venv/typescript/ready: | $(BIN)/python
	npm install --silent --no-save --no-package-lock --prefix $(@D) typescript@7
	touch $@

# pandas and pyarrow are Google Colab's. Some of the lowest versions have no wheel after Python 3.12.
.venv-lowest/ready: pyproject.toml .ci/lowest.py
	$(PYTHON) -m venv --clear .venv-lowest
	$(PYTHON) .ci/lowest.py > .venv-lowest/requirements.txt
	.venv-lowest/bin/pip install --quiet --no-compile --requirement .venv-lowest/requirements.txt \
		pandas==2.2.2 pyarrow==18.1.0 httpx openpyxl pytest xlwt
	touch $@
