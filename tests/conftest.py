import pytest

from clusterval.runtime import cores, runner
from clusterval.runtime.dispatch import SUPPORTED
from clusterval.statistics.distances import planner


@pytest.fixture(params=SUPPORTED)
def isa(request, monkeypatch):
    """Runs a test on each instruction set that this CPU has."""
    monkeypatch.setenv("CLUSTERVAL_ISA", request.param)
    return request.param


@pytest.fixture
def always_plan(monkeypatch):
    """Makes small inputs take the path of large ones: bounds, blocks and many batches."""
    monkeypatch.setattr(planner, "PLANNING_COST", 0)
    monkeypatch.setattr(planner, "BOUND_OVERHEAD", 0)
    monkeypatch.setattr(planner, "BATCH_ROWS", 1)


@pytest.fixture
def many_cores(monkeypatch):
    """Lets `n_jobs` exceed this machine's cores, and runs even the smallest job on threads."""
    monkeypatch.setattr(cores, "usable_cores", lambda: 8)
    monkeypatch.setattr(runner, "INLINE_COST", 0)
