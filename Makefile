# Each target sets up what it needs in .venv, where the package is installed in editable mode.
PYTHON ?= python3
BIN := $(CURDIR)/.venv/bin
export PATH := $(BIN):$(PATH)

.PHONY: demo test lint docs bench bench-check bench-compare install

demo: install
	$(BIN)/python benchmarks/demo.py

# Every extra is installed here, so a test that would be skipped for want of one fails.
test: .venv/with-test
	TEST_ALL_EXTRAS=1 $(BIN)/python -m pytest

lint: .venv/with-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/cython-lint $(shell find src clusterval -name '*.pyx' -o -name '*.px[di]')
	$(BIN)/mypy

# Built afresh, since Sphinx checks the links only of pages that it reads. Any warning fails it.
docs: .venv/with-docs
	rm -rf build/docs docs/reference
	$(BIN)/python -m sphinx --quiet --fail-on-warning docs build/docs
	@echo Open build/docs/index.html

# BENCH is a regular expression that picks benchmarks, and BASE the commit to compare HEAD with.
BENCH ?= .
BASE ?= HEAD~1

bench: .venv/with-asv
	$(BIN)/asv run --python=same --show-stderr --bench '$(BENCH)'

# The Dask benchmarks have no small size.
bench-check: .venv/with-asv
	BENCHMARK_SIZES=smallest $(BIN)/asv run --python=same --quick --show-stderr \
		--launch-method forkserver

bench-compare: .venv/with-asv
	BENCHMARK_PEERS=none $(BIN)/asv continuous --factor 1.25 --split --bench '$(BENCH)' $(BASE) HEAD

install: .venv/installed

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet meson-python meson ninja Cython
	$(BIN)/python -m pip install --quiet --no-build-isolation --editable .
	touch $@

.venv/with-asv: .venv/with-bench
	$(BIN)/asv machine --yes >/dev/null
	touch $@

.venv/with-%: .venv/installed
	$(BIN)/python -m pip install --quiet --no-build-isolation --editable '.[$*]'
	touch $@
