"""The modules that are built once for each instruction set, as `runtime.dispatch` returns them."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from clusterval._inputs.points import Points
from clusterval._kernels.jobs import Job
from clusterval._stats.distances.means import MeanDistances
from clusterval._stats.groups import Groups

Floats: TypeAlias = NDArray[np.float64]
Indices: TypeAlias = NDArray[np.int64]
Codes: TypeAlias = NDArray[np.int32]

class MomentsModule:
    class Magnitudes(Job):
        found: NDArray[np.floating[Any]]
        def __init__(self, values: NDArray[np.floating[Any]]) -> None: ...

    class Normalizers(Job):
        def __init__(self, points: Points, centre: bool, out: Floats) -> None: ...

    class Gather(Job):
        def __init__(self, points: Points, chosen: Indices, out: Floats) -> None: ...

    class Offsets(Job):
        def __init__(
            self, points: Points, weights: Floats | None, codes: Codes, pivots: Floats, out: Floats
        ) -> None: ...

    class Radii(Job):
        def __init__(
            self,
            points: Points,
            weights: Floats | None,
            codes: Codes,
            centroids: Points,
            out: Floats,
            skews: Floats | None,
            radii: Floats | None,
        ) -> None: ...

class PairsModule:
    def nanoseconds_per_pair(self, form: str, d: int) -> float: ...
    def triangle_size(self, side: int) -> int: ...
    COVARIANCE_LIMIT: int
    class BlockSums(Job):
        def __init__(
            self,
            points: Points,
            weights: Floats | None,
            form: str,
            p: float,
            listed: Indices,
            blocks: Indices,
            sums: Floats,
        ) -> None: ...
        def next_wave(self) -> bool: ...

    class Nearest(Job):
        def __init__(
            self,
            points: Points,
            queries: Indices,
            codes: Codes,
            target_points: Points,
            target_rows: Indices,
            weights: Floats | None,
            form: str,
            p: float,
            first_cluster: int,
            stops: Indices,
            counts: Floats,
            extras: Floats | None,
            found: MeanDistances,
        ) -> None: ...

    class MutualNearest(PairsModule.Nearest):
        def __init__(
            self,
            points: Points,
            members: Groups,
            codes: Codes,
            weights: Floats | None,
            form: str,
            p: float,
            counts: Floats,
            firsts: Indices,
            found: MeanDistances,
        ) -> None: ...
        def next_round(self) -> bool: ...

    class Products(Job):
        found: Floats
        def __init__(self, left: Points, right: Points) -> None: ...

    class Rivals(Job):
        found: Indices
        def __init__(self, centroids: Points, scatters: Floats) -> None: ...

    class Candidates(Job):
        def __init__(
            self,
            points: Points,
            queries: Indices,
            codes: Codes,
            centroids: Points,
            clusters: Indices,
            shapes: Floats,
            ceilings: Floats,
            demand: NDArray[np.bool_],
        ) -> None: ...

    class Refine(Job):
        def __init__(
            self,
            points: Points,
            queries: Indices,
            centroids: Points,
            first_cluster: int,
            shapes: Floats,
            skews: Floats | None,
            slots: Indices,
            covariances: NDArray[np.floating[Any]] | None,
            ceilings: Floats,
            likeliest: Indices,
            demand: NDArray[np.bool_],
        ) -> None: ...

    class Covariances(Job):
        def __init__(
            self,
            points: Points,
            weights: Floats | None,
            groups: Groups,
            clusters: Indices,
            centroids: Points,
            counts: Floats,
            n_queries: int,
            shapes: Floats,
            slots: Indices,
            covariances: NDArray[np.floating[Any]] | None,
        ) -> None: ...

class ExtremesModule:
    class Rearrangement(Job):
        found: Indices

    class Sort(ExtremesModule.Rearrangement):
        def __init__(self, points: Points, groups: Groups, keys: Floats | None) -> None: ...

    class Cut(ExtremesModule.Rearrangement):
        def __init__(self, points: Points, groups: Groups, most: int, opens: Any) -> None: ...

    class Farthest(Job):
        found: Floats
        def __init__(
            self,
            points: Points,
            form: str,
            p: float,
            listed: Indices,
            spans: Indices,
            ends: Indices,
        ) -> None: ...

    class Balls(Job):
        def __init__(
            self,
            points: Points,
            groups: Groups,
            radii: Floats | None,
            centres: Floats | None = None,
        ) -> None: ...

    class Separations(Job):
        def __init__(
            self,
            points: Points,
            form: str,
            p: float,
            cells: Any,
            codes: Codes,
            cores: Floats | None,
            least: Floats,
            overall: Any,
            guess: Any,
        ) -> None: ...

    class Cores(Job):
        def __init__(
            self,
            points: Points,
            form: str,
            zero: float,
            listed: Indices,
            spans: Indices,
            out: Floats,
        ) -> None: ...

    class SpanningTrees(Job):
        sparseness: Floats
        internal: NDArray[np.bool_]
        out_of_memory: bool
        def __init__(self, points: Points, groups: Groups, cores: Floats) -> None: ...

class PanelsModule:
    class PanelJob(Job):
        undefined: Indices

    class PieceSums(PanelsModule.PanelJob):
        def __init__(self, pairs: Any, listed: Indices, pieces: Indices) -> None: ...
        def collect(self, sums: Floats) -> None: ...

    class Fill(PanelsModule.PanelJob):
        found: Floats
        def __init__(self, pairs: Any, queries: Indices, targets: Indices) -> None: ...

    class Nearest(PanelsModule.PanelJob):
        def __init__(
            self,
            pairs: Any,
            queries: Indices,
            codes: Codes,
            targets: Indices,
            first: int,
            stops: Indices,
            counts: Floats,
            extras: Floats | None,
            found: MeanDistances,
        ) -> None: ...

class SweepsModule:
    GROUP: int
    class Sweep(Job):
        def __init__(
            self,
            tables: Floats,
            first: int,
            codes: Codes,
            counts: Floats,
            weights: Floats | None,
            features: Any,
            hamming: bool,
        ) -> None: ...

    class Close(Job):
        def __init__(
            self, tables: Floats, first: int, codes: Codes, counts: Floats, found: MeanDistances
        ) -> None: ...

class GivenModule:
    class Pass(Job):
        flaws: Indices
        def __init__(
            self,
            matrix: Any,
            rows: Indices,
            codes: Codes,
            weights: Floats | None,
            counts: Floats,
            tolerance: float,
            floor: float,
            found: MeanDistances,
        ) -> None: ...

    class Waves(GivenModule.Pass):
        def prepare(self, max_blocks: int) -> None: ...
        def next_wave(self) -> bool: ...

    class Bands(GivenModule.Pass):
        def prepare(self) -> None: ...
