"""The benchmarks leave no public function out."""

import inspect
import itertools
from importlib import import_module
from pathlib import Path
from unittest.mock import Mock

import pytest

import clusterval

pytest.importorskip("pandas")
pytest.importorskip("sklearn")

PUBLIC = [name for name in clusterval.__all__ if inspect.isfunction(getattr(clusterval, name))]


def timed_calls():
    """Set up each benchmark that times one call, with each of its parameters. Yield that call."""
    measured = import_module("benchmarks.cases")._Measured
    for module in "density", "external", "internal", "selection", "tables":
        for kind in vars(import_module(f"benchmarks.{module}")).values():
            if isinstance(kind, type) and measured in kind.__bases__:
                grid = kind.params if len(kind.param_names) > 1 else [kind.params]
                for parameters in itertools.product(*grid):
                    benchmark = kind()
                    benchmark.setup(*parameters)
                    yield benchmark.time_call
    yield import_module("benchmarks.hardware").time_show_config


def test_every_public_function_is_called_while_timed(monkeypatch):
    monkeypatch.setenv("BENCHMARK_SIZES", "smallest")
    monkeypatch.setenv("BENCHMARK_PEERS", "none")
    monkeypatch.syspath_prepend(Path(__file__).resolve().parents[1])
    stand_ins, timed = Mock(), set()
    for name in PUBLIC:
        monkeypatch.setattr(clusterval, name, getattr(stand_ins, name))
    for call in timed_calls():
        stand_ins.reset_mock()
        call()
        timed |= {name.removesuffix("()") for name, _, _ in stand_ins.mock_calls}
    assert timed == set(PUBLIC)
