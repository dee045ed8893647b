"""AnnData's .h5ad files. Only `obs` and the one matrix that holds the points are read."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clusterval._cli.sheets import Features
from clusterval._cli.tables import ArrowSheet, pa
from clusterval._inputs.annotated import choose_representation
from clusterval._runtime.messages import require


class CellSheet(ArrowSheet):
    """The cells' names, the columns of `obs`, and a last column that stands for the points."""

    def __init__(self, path: str, use_rep: str | None) -> None:
        with _opened(path) as (file, read):
            self.key = choose_representation(use_rep, file.get("obsm", ()), "--use-rep")
            obs = read(file["obs"])
        columns = [obs.index, *(obs[name] for name in obs.columns)]
        cells = [pa.chunked_array([pa.array(each, from_pandas=True)]) for each in columns]
        names = ["obs_names", *map(str, obs.columns), self.key]
        super().__init__(path, [*cells, pa.chunked_array([pa.nulls(len(obs))])], names)
        self.row_names, self.usual_features = [0], [len(cells)]

    def features(self, columns: Sequence[int]) -> Features:
        if list(columns) != self.usual_features:
            return super().features(columns)
        points = self._points()
        return Features(points, [columns[0]] * points.shape[1], {})

    def numbers(self, column: int) -> NDArray[Any] | str:
        if [column] != self.usual_features:
            return super().numbers(column)
        return points if isinstance(points := self._points(), np.ndarray) else "is sparse"

    def _points(self) -> Any:
        with _opened(self.path) as (file, read):
            if (place := "X" if self.key == "X" else f"obsm/{self.key}") not in file:
                keys = ", ".join(file.get("obsm", ())) or "none"
                raise ValueError(f"{self.path} has no X; give --use-rep a key of its obsm ({keys})")
            matrix = read(file[place])
        if hasattr(matrix, "tocsr"):
            matrix.check_format()  # Converting trusts the indices.
            return matrix.tocsr()
        if (points := np.asarray(matrix)).dtype.kind not in "biuf":
            raise ValueError(f"{self.path}: {place} must hold real numbers, not {points.dtype}")
        return points.reshape(len(self), -1)


@contextmanager
def _opened(path: str) -> Iterator[tuple[Any, Any]]:
    """The file, read-only, and AnnData's function that reads one of its elements."""
    read, h5py = require("anndata.io", "anndata").read_elem, require("h5py", "anndata")
    with open(path, "rb") as source:
        try:
            with h5py.File(source, "r") as file:
                if not isinstance(file.get("obs"), h5py.Group):
                    raise OSError("it has no obs table of AnnData 0.7 or later")
                yield file, read
        except (OSError, KeyError) as error:
            raise ValueError(f"{path} is not a whole .h5ad file ({error})") from error
