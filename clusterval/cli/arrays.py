"""numpy's .npy and scipy's sparse .npz. Neither is ever unpickled."""

import zlib
from collections.abc import Sequence
from tokenize import TokenError
from typing import Any
from zipfile import BadZipFile

import numpy as np
from numpy.typing import NDArray

from clusterval.cli.sheet import Coded, Features, Sheet, numbered


class ArraySheet(Sheet):
    """A dense or CSR matrix. It is not copied unless columns are left out."""

    def __init__(self, path: str, matrix: Any) -> None:
        if matrix.ndim not in (1, 2) or 0 in matrix.shape:
            raise ValueError(f"{path} has shape {matrix.shape}, but must have a row for each point")
        if matrix.dtype.kind not in "biufSU":
            raise ValueError(f"{path} holds {matrix.dtype}, but must hold real numbers or text")
        self.is_vector = matrix.ndim == 1
        self.matrix = matrix.reshape(-1, 1) if self.is_vector else matrix
        n_rows, n_columns = self.matrix.shape
        super().__init__(path, n_rows, numbered(n_columns), is_numbered=True)

    def cells(self, column: int, n_rows: int | None = None) -> NDArray[Any] | Coded:
        cells = self.matrix[:n_rows, column : column + 1]
        cells = (cells if isinstance(cells, np.ndarray) else cells.toarray())[:, 0]
        if cells.dtype.kind not in "SU":
            return cells
        texts, codes = np.unique(cells, return_inverse=True)
        if cells.dtype.kind == "S":
            texts = np.char.decode(texts, "utf-8", "backslashreplace")
        return Coded(codes, texts.tolist())

    def features(self, columns: Sequence[int]) -> Features:
        if self.matrix.dtype.kind in "SU":
            return Features(None, [], dict.fromkeys(columns, "holds text"))
        if len(columns) == len(self.names):
            return Features(self.matrix, columns, {})
        if isinstance(self.matrix, np.ndarray):
            return Features(self.matrix.take(columns, axis=1), columns, {})
        return Features(self.matrix[:, columns], columns, {})


def read_npy(path: str) -> Sheet:
    """Map an array into memory, read-only."""
    try:
        array = np.lib.format.open_memmap(path, mode="r")
    except (ValueError, EOFError, TokenError) as error:
        if "Python objects" in str(error):
            raise ValueError(
                f"{path} holds pickled Python objects, which are never loaded; save the array "
                "again after .astype(float) or, for text, .astype(str)"
            ) from error
        raise ValueError(f"{path} is not a whole .npy file ({error})") from error
    return ArraySheet(path, np.asarray(array))


def read_npz(path: str) -> Sheet:
    """Read what `scipy.sparse.save_npz` wrote."""
    from scipy import sparse

    with open(path, "rb") as file:
        try:
            matrix = sparse.load_npz(file)
            if hasattr(matrix, "check_format"):
                matrix.check_format()  # Converting trusts the indices.
        except (ValueError, TypeError, KeyError, EOFError, BadZipFile, zlib.error) as error:
            raise ValueError(
                f"{path} is not a whole sparse matrix from scipy.sparse.save_npz; "
                "save a dense array with numpy.save, as .npy"
            ) from error
    return ArraySheet(path, sparse.csr_array(matrix))
