"""AnnData as X: which of its matrices holds the points, and labels as names of `obs` columns."""

import warnings
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from difflib import get_close_matches
from typing import Any, Self

from clusterval._runtime.messages import first_few
from clusterval.typing import Integers

# The arguments with a value for each row, which may name a column of `obs` instead.
PER_ROW = "labels", "reference", "sample_weight"


@dataclass(frozen=True, eq=False)
class Cells:
    """An AnnData, and the key of its points: "X", "raw", or a key of `obsm` or `layers`."""

    adata: Any
    key: str

    @classmethod
    def of(cls, adata: Any, use_rep: Any) -> Self:
        """Check `use_rep`."""
        key = choose_representation(
            use_rep, [*adata.obsm, *filter(None, adata.layers), *["raw"] * (adata.raw is not None)]
        )
        if key == "X" and adata.X is None:
            keys = first_few(list(adata.obsm)) or "none"
            raise ValueError(f"this AnnData has no .X; pass use_rep= a key of its obsm ({keys})")
        return cls(adata, key)

    @property
    def matrix(self) -> Any:
        """The points, of shape (n, d). They are copied only if they are still on disk."""
        matrix = self.stored
        return matrix.to_memory() if hasattr(matrix, "to_memory") else matrix

    @property
    def shape(self) -> tuple[int, ...]:
        """That of the matrix."""
        return tuple(self.stored.shape)

    @property
    def index(self) -> Any:
        """The names of the rows, which per-row results carry."""
        return self.adata.obs_names

    @property
    def columns(self) -> Any:
        """The names of the features. Those of an array in `obsm` are its key and a position."""
        if self._place != "obsm":
            return (self.adata.raw if self._place == "raw" else self.adata).var_names
        width = self.shape[1] if len(self.shape) > 1 else 1
        return getattr(self.stored, "columns", [f"{self.key}[{j}]" for j in range(width)])

    @property
    def note(self) -> str:
        """Say which matrix was used."""
        place = self.key if self._place == self.key else f"{self._place}[{self.key!r}]"
        return f"The points are the AnnData's .{place}; use_rep= chooses others."

    @property
    def stored(self) -> Any:
        """The matrix as the AnnData holds it."""
        if self._place == self.key:
            return (self.adata.raw if self.key == "raw" else self.adata).X
        return getattr(self.adata, self._place)[self.key]

    @property
    def _place(self) -> str:
        """The attribute of the AnnData that the key belongs to."""
        places = (name for name in ("obsm", "layers") if self.key in getattr(self.adata, name))
        return "X" if self.key == "X" else next(places, "raw")

    def take(self, positions: Integers) -> Self:
        """Some of the cells, as a view."""
        return replace(self, adata=self.adata[positions])

    def like(self, points: Any) -> Self:
        """An AnnData that holds only other points, of shape (m, d), under the same key."""
        if self.key == "X":
            return replace(self, adata=type(self.adata)(points, var=self.adata.var))
        adata = type(self.adata)(shape=(len(points), 0))
        adata.obsm[self.key] = points
        return replace(self, adata=adata)

    def copy(self) -> Any:
        """An AnnData that the user's function may change."""
        with warnings.catch_warnings():
            # A bootstrap resample repeats cells.
            warnings.filterwarnings("ignore", "Observation names are not unique")
            # anndata 0.11.0 says this of one that has no genes.
            warnings.filterwarnings("ignore", "Transforming to str index")
            return self.adata.copy()

    def with_obs_columns(self, arguments: Mapping[str, Any]) -> dict[str, Any]:
        """A call's arguments, with the columns of `obs` in the place of their names."""
        found = dict(arguments)
        for name in set(PER_ROW) & set(found):
            found[name] = self._column(found[name], name)
        labelings = found.get("labelings")
        if isinstance(labelings, str):
            labelings = [labelings]
        if getattr(labelings, "ndim", 1) == 1 and isinstance(labelings, Iterable):
            if not isinstance(labelings, Mapping):
                names = list(labelings)
                if not all(isinstance(name, str) for name in names):
                    return found
                labelings = dict(zip(names, names, strict=True))
            found["labelings"] = {
                name: self._column(labels, "each labeling") for name, labels in labelings.items()
            }
        return found

    def _column(self, value: Any, argument: str) -> Any:
        if not isinstance(value, str):
            return value
        if value not in (obs := self.adata.obs).columns:
            raise ValueError(f"{argument} must name a column of obs, {_hint(value, obs.columns)}")
        return obs[value]


def points_in(X: Any) -> Any:
    """The matrix of `Cells`; any other X as it is."""
    return X.matrix if isinstance(X, Cells) else X


def choose_representation(use_rep: Any, keys: Iterable[str], argument: str = "use_rep") -> str:
    """The key of the points: "X", or one of these. The default is "X_pca" if there is one."""
    choices = [*keys, "X"]
    if use_rep is None:
        return "X_pca" if "X_pca" in choices else "X"
    if not isinstance(use_rep, str) or use_rep not in choices:
        raise ValueError(
            f"{argument} must be 'X' or the key of another matrix, {_hint(use_rep, choices)}"
        )
    return use_rep


def _hint(given: Any, choices: Iterable[Any]) -> str:
    names = list(map(str, choices))
    if close := get_close_matches(str(given), names, 1):
        return f"not {given!r}; did you mean {close[0]!r}?"
    return f"not {given!r}; the choices are {first_few(names) or 'none'}"
