# Each target sets up what it needs in .venv, where the package is installed in editable mode.
PYTHON ?= python3
BIN := $(CURDIR)/.venv/bin
export PATH := $(BIN):$(PATH)

.PHONY: demo test lint install

demo: install
	$(BIN)/python benchmarks/demo.py

test: .venv/with-test
	$(BIN)/python -m pytest

lint: .venv/with-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/cython-lint $(shell find src clusterval -name '*.pyx' -o -name '*.px[di]')
	$(BIN)/mypy

install: .venv/installed

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet meson-python meson ninja Cython
	$(BIN)/python -m pip install --quiet --no-build-isolation --editable .
	touch $@

.venv/with-%: .venv/installed
	$(BIN)/python -m pip install --quiet --no-build-isolation --editable '.[$*]'
	touch $@
