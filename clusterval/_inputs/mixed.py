"""A table of numbers and categories as one matrix, for the distances that take both."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from clusterval._inputs.columns import infinite_feature, read_features
from clusterval._inputs.metrics import check_feature_options
from clusterval._inputs.partition import Partition
from clusterval._inputs.points import is_sparse
from clusterval._kernels.arguments import CHUNK
from clusterval._runtime.messages import first_few
from clusterval._runtime.threads import Runner
from clusterval.typing import Floats, Mask

# Each column's largest magnitude is brought near 2 ** this. Its range, and the reciprocal of that,
# are then finite even if the largest value is in a row that is left out.
TOP_EXPONENT = 500


class CodedTable(NamedTuple):
    """X with each category as its rank, from 0 for the commonest. NaN marks a missing value."""

    values: Floats
    """Shape (n, d), and always a copy."""
    is_category: Mask
    names: list[Any]


def encode_table(X: Any, runner: Runner) -> CodedTable:
    """Read any dense X."""
    if is_sparse(X):
        raise ValueError("this distance needs a dense X or a data frame; pass X.toarray()")
    features = list(read_features(X, runner))
    values = np.empty((features[0].n, len(features)))
    ranks = {
        j: _ranks(each.values)
        for j, each in enumerate(features)
        if isinstance(each.values, Partition)
    }
    step = max(CHUNK // len(features), 1024)
    for start in range(0, len(values), step):
        rows = slice(start, start + step)
        for j, (_, column) in enumerate(features):
            if isinstance(column, Partition):
                values[rows, j] = ranks[j][column.codes[rows]]
            else:
                values[rows, j] = column[rows]
    is_category = np.array([isinstance(each.values, Partition) for each in features])
    return CodedTable(values, is_category, [each.name for each in features])


def _ranks(categories: Partition) -> Floats:
    """Each code's rank by size, and so not by how it is spelt. The last entry, NaN, is for -1."""
    return np.append(np.argsort(-categories.sizes, kind="stable").argsort(), np.nan)


@dataclass(frozen=True, eq=False)
class MixedPoints:
    """Rows under Gower's distance."""

    values: Floats
    """As in `CodedTable`, but with each column of numbers in a unit of its own."""
    is_category: Mask
    weights: Floats
    """Shape (d,), at most 1. A column of weight 0, as an empty one is, holds only zeros."""

    def ranges(self, is_scored: Mask | bool = True) -> Floats:
        """Shape (d,): what a difference is divided by. It is 1 for categories and constants."""
        where = np.reshape(is_scored, (-1, 1)) if not np.all(is_scored) else True
        low = np.fmin.reduce(self.values, where=where, initial=np.inf)
        high = np.fmax.reduce(self.values, where=where, initial=-np.inf)
        return np.where(self.is_category | (high <= low), 1, high - low)


def check_mixed(table: CodedTable, w: Any = None) -> MixedPoints:
    """Check the values and their weights. The table's memory is taken over."""
    values, is_category, names = table
    largest = np.fmax(np.fmax.reduce(values), -np.fmin.reduce(values))
    if np.isinf(largest).any():
        raise infinite_feature(names[np.isinf(largest).argmax()])
    weights = np.where(np.isnan(largest), 0, _weights(w, names))
    if not weights.any():
        raise ValueError("X has only missing values, in every feature of any weight")
    exponents = np.where(is_category, 0, TOP_EXPONENT - np.frexp(np.nan_to_num(largest))[1])
    np.ldexp(values, exponents, out=values)
    values[:, weights == 0] = 0
    return MixedPoints(values, is_category, weights / weights.max())


def _weights(w: Any, names: list[Any]) -> Floats:
    """A weight for each feature, from a list of them, or from some by name and 1 for the rest."""
    if w is None:
        return np.ones(len(names))
    if isinstance(w, Mapping) or (hasattr(w, "keys") and set(w.keys()) & set(names)):
        if unknown := [name for name, _ in w.items() if name not in names]:
            raise ValueError(f"w names {unknown[0]!r}, but the features are {first_few(names)}")
        w = [w.get(name, 1) for name in names]
    weights: Floats = check_feature_options("gower", {"w": w}, len(names))["w"]
    return weights
