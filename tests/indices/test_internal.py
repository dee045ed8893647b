"""The range, direction and invariances of every internal index in the table."""

import numpy as np
import plain
import pytest

import clusterval as cv
from clusterval._indices.registry import INDICES

INTERNAL = [name for name, index in INDICES.items() if index.kind == "internal" and index.is_exact]
X, LABELS = plain.gaussians(60, 3, 4)
WHOLE = np.round(X * 5) + 40


@pytest.fixture(params=INTERNAL)
def score(request):
    return getattr(cv, f"{request.param}_score")


@pytest.mark.parametrize("name", INTERNAL)
def test_range_row_order_and_relabeling(name):
    score, index = getattr(cv, f"{name}_score"), INDICES[name]
    for seed in range(10):
        points, labels = plain.gaussians(80, 4, 5, seed, gap=seed)
        order = np.random.default_rng(seed).permutation(80)
        value = score(points, labels)
        assert index.low <= value <= index.high
        assert score(points[order], (labels[order] * 3 % 5).astype(str)) == pytest.approx(value)


@pytest.mark.parametrize("name", INTERNAL)
def test_direction(name):
    apart, mixed = (getattr(cv, f"{name}_score")(*plain.gaussians(90, 4, 3, gap=g)) for g in (9, 0))
    assert (apart > mixed) == INDICES[name].larger_is_better


@pytest.mark.parametrize("factor", [2.0**-1060, 1e-200, 1e200, 2.0**1010])
def test_scale_changes_nothing(score, factor):
    assert score(WHOLE * factor, LABELS) == pytest.approx(score(WHOLE, LABELS), rel=1e-9)


@pytest.mark.parametrize("factor", [2.0**-140, 2.0**115])
def test_scale_changes_nothing_in_float32(score, factor):
    assert score(np.float32(WHOLE * factor), LABELS) == score(np.float32(WHOLE), LABELS)


def test_shift_changes_nothing(score):
    assert score(WHOLE + 2.0**50, LABELS) == pytest.approx(score(WHOLE, LABELS), rel=1e-12)
