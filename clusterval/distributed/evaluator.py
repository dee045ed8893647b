"""Reports on data in chunks."""

from functools import partial
from typing import Any, Self

from clusterval.distributed.geometry import ChunkedGeometry, ChunkedSpace, refuse_weights
from clusterval.distributed.labels import ChunkedPartition
from clusterval.distributed.tables import chunked_table
from clusterval.distributed.tasks import Scheduler
from clusterval.indices.external.crosstab import Contingency
from clusterval.inputs.labels import encode_reference
from clusterval.inputs.lazy import unsupported
from clusterval.inputs.partition import Partition
from clusterval.inputs.space import Space
from clusterval.runtime.runner import Runner
from clusterval.selection.evaluator import DEFAULT_INTERNAL, Evaluator, choose_indices
from clusterval.selection.notes import sample_positions


class ChunkedEvaluator(Evaluator):
    """An `Evaluator` that reads its inputs, and makes its statistics, a chunk at a time."""

    read_space = staticmethod(ChunkedSpace.of)
    read_labels = staticmethod(ChunkedPartition.of)
    read_reference = staticmethod(partial(ChunkedPartition.of, encode=encode_reference))
    geometry_type = ChunkedGeometry

    @classmethod
    def of(cls, X: Any, reference: Any, indices: Any, runner: Runner, **options: Any) -> Self:
        """Refuse what has no chunked form before any work is done."""
        refuse_weights(options.get("sample_weight"))
        for index in choose_indices(indices, X is not None, reference is not None):
            if index.kind == "internal" and index.name not in DEFAULT_INTERNAL:
                usable = f"the internal indices that are: {', '.join(DEFAULT_INTERNAL)}"
                raise unsupported(f"the index {index.name!r}", usable)
        return super().of(X, reference, indices, runner, **options)

    def table(self, first: Partition, second: Partition) -> Contingency:
        """See `Evaluator`."""
        first, second = map(self.noise.for_external, (first, second))
        return chunked_table(first, second, self.runner)

    def sample_of(self, space: Space) -> Any:
        """See `Evaluator`."""
        assert isinstance(space, ChunkedSpace)
        return space.take(sample_positions(space.n, space.d), Scheduler(self.runner.n_jobs))
