"""Products and factors of matrices, without BLAS, whose threads change bits and ignore `n_jobs`."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from clusterval.inputs.points import Points
from clusterval.runtime.dispatch import pair_kernels
from clusterval.runtime.runner import Runner

Floats = NDArray[np.float64]


def row_products(left: Floats, right: Floats, runner: Runner) -> Floats:
    """`left @ right.T`."""
    operands = (Points(np.ascontiguousarray(matrix)) for matrix in (left, right))
    return runner.run(pair_kernels().Products(*operands)).found


class Cholesky(NamedTuple):
    """A factor F with F.T @ F equal to the matrix, triangular in the order of its `pivots`."""

    factor: Floats
    pivots: list[int]
    """As many as the matrix's rank. The factor's later rows are 0."""

    @classmethod
    def of(cls, matrix: Floats, negligible: float) -> "Cholesky":
        """Factor a symmetric matrix until what is left of its diagonal is negligible."""
        factor, left, pivots = np.zeros_like(matrix), matrix.diagonal().copy(), list[int]()
        while len(pivots) < len(matrix) and left[pivot := int(left.argmax())] > negligible:
            earlier, row = factor[: len(pivots)], factor[len(pivots)]
            row[:] = matrix[pivot] - np.einsum("k,kf->f", earlier[:, pivot].copy(), earlier)
            row /= np.sqrt(left[pivot])
            row[pivots] = 0
            pivots.append(pivot)
            left -= row * row
            left[pivot] = 0
        return cls(factor, pivots)

    def whitening(self) -> Floats:
        """The inverse of F.T. Its rows turn features of this covariance into uncorrelated ones."""
        inverse = np.zeros_like(self.factor)
        for j, pivot in enumerate(self.pivots):
            inverse[j] = -np.einsum("k,kf->f", self.factor[:j, pivot].copy(), inverse[:j])
            inverse[j, pivot] += 1
            inverse[j] /= self.factor[j, pivot]
        return inverse
