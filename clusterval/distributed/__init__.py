"""The same kernels and formulas, on data that Dask holds in chunks.

A task runs the in-memory code on one chunk, on one thread. Tasks' results are merged in a tree of
fixed shape, so no bit depends on the workers. Dask does all the scheduling, moving and retrying.

    chunks, labels      the user's collections as checked chunks of rows and of codes
    pairing             decides whether the inputs' rows are the same rows, by `order` and `keys`
    rows                results for each row, laid out like the input
    internals           all that is read of Dask beyond its documented interface
    tables, moments     statistics that add up over chunks
    geometry            what the internal indices read
    sorting, blocks     the exact Euclidean silhouette: rows sorted by cluster, and pairs of blocks
    silhouette, estimate, evaluator

This package is imported only once a Dask collection has been passed.
"""

from clusterval.distributed import version as version  # First, to refuse an old Dask.

# isort: split
from clusterval.distributed import estimate as estimate  # These register their methods.
from clusterval.distributed import silhouette as silhouette
