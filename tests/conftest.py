import os
from importlib import import_module

import pytest

from clusterval._runtime import machine, threads
from clusterval._runtime.machine import SUPPORTED
from clusterval._stats.distances import measurers, planner, pruning


def pytest_configure():
    """With TEST_ALL_EXTRAS set, a missing optional package is a failure, and never a skip."""
    if os.environ.get("TEST_ALL_EXTRAS"):
        pytest.importorskip = lambda name, **_: import_module(name)


@pytest.fixture(params=SUPPORTED)
def isa(request, monkeypatch):
    """Runs a test on each instruction set that this CPU has."""
    monkeypatch.setenv("CLUSTERVAL_ISA", request.param)
    return request.param


@pytest.fixture
def always_plan(monkeypatch):
    """Makes small inputs take the path of large ones: bounds, blocks and many batches."""
    monkeypatch.setattr(measurers, "PLANNING_COST", 0)
    monkeypatch.setattr(pruning, "BOUND_OVERHEAD", 0)
    monkeypatch.setattr(planner, "BATCH_ROWS", 1)


@pytest.fixture
def many_cores(monkeypatch):
    """Lets `n_jobs` exceed this machine's cores, and runs even the smallest job on threads."""
    monkeypatch.setattr(machine, "usable_cores", lambda: 8)
    monkeypatch.setattr(threads, "INLINE_COST", 0)
    monkeypatch.setattr(threads, "PLAIN_THREAD_COST", 1)
