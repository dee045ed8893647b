"""Subsets of the rows of X, in the form that the clusterer takes."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from clusterval.inputs.lazy import refuse_dask
from clusterval.inputs.space import check_space
from clusterval.inputs.tables import as_array, take_rows
from clusterval.runtime.runner import Runner
from clusterval.selection.clusterers import Clusterer, n_rows


@dataclass(frozen=True, eq=False)
class Rows:
    """Checked points, a square matrix of pairs, or a pipeline's raw input."""

    values: Any
    is_pairs: bool = False

    @classmethod
    def of(cls, X: Any, clusterer: Clusterer, precomputed: bool = False) -> Self:
        """Check X, unless it is for a pipeline, which may want text or named columns."""
        refuse_dask(X, "X")
        is_pairs = precomputed or clusterer.takes_pairs
        if not (is_pairs or clusterer.is_pipeline):
            with Runner(n_jobs=1, progress=False) as runner:
                return cls(check_space(X, runner).values)
        if not is_pairs:
            return cls(X)
        X = X.tocsr() if hasattr(X, "tocsr") else as_array(X, "X")
        if X.ndim != 2 or X.shape[0] != X.shape[1]:
            raise ValueError(f"a precomputed X must be a square matrix, not of shape {X.shape}")
        return cls(X, is_pairs)

    @property
    def n(self) -> int:
        """The number of rows."""
        return n_rows(self.values)

    def take(self, positions: NDArray[np.intp]) -> Any:
        """The rows at these positions; of a matrix of pairs, those columns too."""
        X = self.values
        if self.is_pairs:
            return X[np.ix_(positions, positions)]
        return take_rows(X, positions)
