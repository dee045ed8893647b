"""Rows at unit length. Half their squared distance is the cosine distance, without cancelling."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from clusterval._inputs.points import Points
from clusterval._runtime.machine import kernels
from clusterval._runtime.messages import RowError
from clusterval._runtime.threads import Runner
from clusterval._stats.distances.means import MeanDistances
from clusterval._stats.sparse_rows import SplitRows, split_rows, with_values
from clusterval.typing import Codes, Integers, Mask

# Unit rows within this squared distance differ by the rounding of their lengths alone.
PARALLEL = 2.0**-96


def unit_rows(points: Points, runner: Runner, *, centre: bool) -> Points:
    """The same array, read at unit length. Centred first, rows give the correlation distance."""
    normalizers = runner.run(kernels("moments").Normalizers(points, centre=centre)).normalizers
    return replace(points, scale=1.0, precision="float64", normalizers=normalizers)


def check_unit_rows(points: Points, codes: Codes, *, centre: bool) -> Points:
    """Refuse rows that are to be scored, but have no direction."""
    assert points.normalizers is not None
    refuse_undefined(np.isinf(points.normalizers["inverse_norm"]) & (codes >= 0), centre)
    return points


def as_angular(means: MeanDistances) -> MeanDistances:
    """Turn mean squared distances between unit rows into angular distances."""
    for squares in means.own, means.nearest:
        squares[squares < PARALLEL] = 0
    return replace(means, scales=(2.0,))


def sparse_unit_rows(matrix: Any, codes: Codes, *, centre: bool) -> SplitRows:
    """The rows of an (n, d) CSR array at unit length, centred first if asked.

    Centring would make the rows dense, so their means are kept as `drifts` for the kernel instead.
    """
    n, d = matrix.shape
    if centre:
        matrix = _about_medians(matrix)
    lengths = np.diff(matrix.indptr)
    refuse_undefined((lengths == 0) & (codes >= 0), centre)
    starts, lengths = matrix.indptr[:-1][codes >= 0], lengths[codes >= 0]
    values = matrix.data / np.maximum.reduceat(np.abs(matrix.data), starts).repeat(lengths)
    drifts = np.add.reduceat(values, starts) / math.sqrt(d) if centre else 0
    norms = np.sqrt(np.add.reduceat(values * values, starts) - drifts**2)
    values /= norms.repeat(lengths)
    rows = split_rows(with_values(matrix, values), None)
    if not centre:
        return rows
    unit_drifts = np.zeros(n)
    unit_drifts[codes >= 0] = drifts / norms
    return replace(rows, drifts=unit_drifts)


def _about_medians(matrix: Any) -> Any:
    """Subtract each row's median, which is 0 for most, so that removing its mean cannot cancel."""
    from scipy.sparse import vstack

    d = matrix.shape[1]
    is_full = 2 * np.diff(matrix.indptr) >= d
    if not is_full.any():
        return matrix
    full = matrix[is_full].toarray() / 2  # So that no difference overflows.
    full -= np.partition(full, d // 2)[:, [d // 2]]
    stacked = vstack([matrix[~is_full], type(matrix)(full)], format="csr")
    return stacked[is_full.argsort(kind="stable").argsort()]


def refuse_undefined(undefined: Mask, centre: bool) -> None:
    """Raise if the mask, of shape (n,), marks a row as having no direction."""
    fault, metric = ("is constant", "correlation") if centre else ("is all zero", "cosine")
    refuse_rows(np.flatnonzero(undefined), fault, metric)


def refuse_rows(rows: Integers, fault: str, metric: str) -> None:
    """Raise if there are any of these rows, for which the metric is undefined."""
    if len(rows):
        raise RowError.at(
            rows[0],
            f"row {{row}} of X {fault}, so its {metric} distance is undefined "
            "({count:,} such row{s} in all); drop them or use another metric",
            len(rows),
        )
