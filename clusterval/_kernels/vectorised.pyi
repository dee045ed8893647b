"""The modules that are built once for each instruction set, as `machine.kernels` returns them."""

from typing import Any

from numpy.typing import NDArray

from clusterval._kernels.arguments import (
    Cells,
    ClusterShapes,
    FeatureTables,
    Groups,
    MeanArrays,
    MixedRows,
    Pairs,
    Rows,
    SortedFeatures,
    Structs,
    TargetClusters,
)
from clusterval._kernels.jobs import Job
from clusterval.typing import Codes, Floats, Integers, Mask

class MomentsModule:
    class Magnitudes(Job):
        magnitudes: Floats
        def __init__(self, rows: Rows) -> None: ...

    class Normalizers(Job):
        normalizers: Structs
        def __init__(self, rows: Rows, *, centre: bool) -> None: ...

    class Gather(Job):
        values: Floats
        def __init__(self, rows: Rows, row_ids: Integers) -> None: ...

    class Halve(Job):
        halves: Structs
        def __init__(
            self, rows: Rows, *, weights: Floats | None, row_ids: Integers, cells: Structs
        ) -> None: ...

    class Offsets(Job):
        def __init__(
            self, rows: Rows, *, weights: Floats | None, codes: Codes, pivots: Floats, out: Floats
        ) -> None: ...

    class Radii(Job):
        def __init__(
            self,
            rows: Rows,
            *,
            weights: Floats | None,
            codes: Codes,
            centroids: Floats,
            out: Floats,
            skews: Floats | None,
            radii: Floats | None,
            squares_only: bool,
        ) -> None: ...

class PairModule:
    """What the dense and the general kernel both have."""

    def nanoseconds_per_pair(self, pairs: Pairs[Any]) -> float: ...

    class BlockSums(Job):
        undefined: tuple[int, int] | None
        def __init__(
            self, pairs: Pairs[Any], *, row_ids: Integers, blocks: Structs, sums: Floats
        ) -> None: ...
        def next_wave(self) -> bool: ...

    class Nearest(Job):
        undefined: tuple[int, int] | None
        def __init__(
            self,
            pairs: Pairs[Any],
            *,
            queries: Integers,
            codes: Codes,
            clusters: TargetClusters,
            means: MeanArrays,
        ) -> None: ...

class GeneralModule(PairModule):
    class Distances(Job):
        distances: Floats
        def __init__(
            self, pairs: Pairs[MixedRows], *, queries: Integers, targets: Integers
        ) -> None: ...

class DenseModule(PairModule):
    COVARIANCE_LIMIT: int
    def triangle_size(self, side: int) -> int: ...

    class AtomMeans(Job):
        def __init__(
            self,
            pairs: Pairs[Rows],
            *,
            atoms: Groups,
            columns: Codes,
            firsts: Integers,
            counts: Floats,
            needs: Mask,
            height: int,
            means: MeanArrays,
            cost: float,
        ) -> None: ...

    class Forest(Job):
        tree_boxes: Structs
        def __init__(
            self,
            rows: Rows,
            *,
            weights: Floats | None,
            row_ids: Integers,
            stems: Structs,
            frames: Structs,
            is_of_targets: bool,
        ) -> None: ...

    class Grids(Job):
        def __init__(self, targets: Job) -> None: ...

    class FarSums(Job):
        def __init__(
            self,
            queries: Job,
            grids: Job,
            *,
            branches: Integers,
            roots: Integers,
            sums: Floats,
            cost: float,
        ) -> None: ...

    class MutualNearest(Job):
        def __init__(
            self,
            pairs: Pairs[Rows],
            *,
            codes: Codes,
            clusters: TargetClusters,
            firsts: Integers,
            means: MeanArrays,
        ) -> None: ...
        def next_round(self) -> bool: ...

    class Products(Job):
        products: Floats
        def __init__(self, left: Rows, right: Rows) -> None: ...

    class Rivals(Job):
        rivals: Integers
        def __init__(self, centroids: Rows, scatters: Floats) -> None: ...

    class Candidates(Job):
        candidates: Mask
        def __init__(
            self,
            rows: Rows,
            bounds: ClusterShapes,
            *,
            queries: Integers,
            clusters: range,
            ceilings: MeanArrays,
            codes: Codes,
        ) -> None: ...

    class Refine(Job):
        def __init__(
            self,
            rows: Rows,
            bounds: ClusterShapes,
            *,
            queries: Integers,
            clusters: range,
            ceilings: MeanArrays,
            candidates: Mask,
        ) -> None: ...

    class Covariances(Job):
        def __init__(
            self,
            rows: Rows,
            bounds: ClusterShapes,
            *,
            weights: Floats | None,
            members: Groups,
            clusters: Integers,
            n_queries: int,
        ) -> None: ...

class ExtremesModule:
    class Sort(Job):
        order: Integers
        def __init__(self, rows: Rows, groups: Groups, *, keys: Floats | None = None) -> None: ...

    class Cut(Job):
        order: Integers
        is_start: Mask
        def __init__(self, rows: Rows, groups: Groups, *, max_size: int) -> None: ...

    class Farthest(Job):
        largest: Floats
        def __init__(self, pairs: Pairs[Rows], *, row_ids: Integers, spans: Structs) -> None: ...

    class Balls(Job):
        radii: Floats
        centres: Floats
        def __init__(self, rows: Rows, groups: Groups, *, keep_centres: bool = False) -> None: ...

    class Separations(Job):
        def __init__(
            self,
            pairs: Pairs[Rows],
            *,
            cells: Cells,
            codes: Codes,
            core_distances: Floats | None,
            least: Floats,
            overall: bool,
            guess: bool,
        ) -> None: ...

    class CoreDistances(Job):
        core_distances: Floats
        def __init__(
            self,
            pairs: Pairs[Rows],
            *,
            row_ids: Integers,
            spans: Structs,
            zero: float,
            dimension: int,
        ) -> None: ...

    class SpanningTrees(Job):
        sparseness: Floats
        internal: Mask
        out_of_memory: bool
        def __init__(
            self, pairs: Pairs[Rows], groups: Groups, *, core_distances: Floats
        ) -> None: ...

class SortedFeaturesModule:
    GROUP_WIDTH: int
    class AddFeatures(Job):
        def __init__(
            self,
            tables: FeatureTables,
            *,
            features: SortedFeatures,
            weights: Floats | None,
            hamming: bool,
        ) -> None: ...

    class ReadTables(Job):
        def __init__(self, tables: FeatureTables, means: MeanArrays) -> None: ...

class PrecomputedModule:
    class ReadMatrix(Job):
        flaw: tuple[int, int] | None
        def __init__(
            self,
            matrix: NDArray[Any],
            *,
            row_ids: Integers,
            codes: Codes,
            weights: Floats,
            counts: Floats,
            tolerance: float,
            floor: float,
            n_groups: int,
            means: MeanArrays,
        ) -> None: ...
        def next_round(self) -> bool: ...
