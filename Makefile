# Each target makes the environment that it needs, in .venv.
PYTHON ?= python3
BIN = .venv/bin
PYTEST = $(BIN)/pytest -q --numprocesses 2 --dist loadfile
SHARED ?= ../shared

.PHONY: demo test test-all test-slow test-targets test-install lint bench

demo: .venv/plain
	$(BIN)/vecinos train examples/penguins.csv --target species -o penguins.vecinos
	$(BIN)/vecinos predict penguins.vecinos examples/new_penguins.csv --keep island

test: .venv/dev
	$(PYTEST) -m "not slow"

test-all: test test-slow test-targets test-install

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

lint: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/bench
	$(BIN)/python benchmarks/speed.py --shared $(SHARED)
	$(BIN)/python benchmarks/jobs.py --shared $(SHARED)
	$(BIN)/python benchmarks/updating.py --shared $(SHARED)
	$(BIN)/python benchmarks/reading.py
	$(BIN)/python benchmarks/family.py

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/plain: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

.venv/dev .venv/bench: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[$(@F)]"
	touch $@
