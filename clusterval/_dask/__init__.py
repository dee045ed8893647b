"""The back end for data that Dask holds in chunks. It is imported only once such data is passed.

A task runs the in-memory code on one chunk, on one thread. Tasks' results are merged in a tree of
fixed shape, so no bit depends on the workers. Dask does all the scheduling, moving and retrying.

    backend              the way in, and contingency tables, which add up over chunks
    pairing, keys        decide whether the inputs' rows are the same rows
    chunks, labels       the user's collections as checked chunks of rows and of codes
    statistics, moments  what the internal indices read
    shuffle, blocks      the exact Euclidean silhouette: rows sorted by cluster, in pairs of blocks
    row_scores, estimate results for each row, and a sample of them
    tasks                making tasks
    internals, history   all that is read of Dask beyond its documented interface
"""

import dask
from packaging.version import Version  # Dask requires it.

from clusterval._runtime.messages import install_command
from clusterval.exceptions import MissingExtraError

# The same as in pyproject.toml, whose bound does not bind someone who already has Dask.
OLDEST_DASK = "2025.4"

INSTALLED: str = vars(dask)["__version__"]

if Version(INSTALLED).release < Version(OLDEST_DASK).release:
    raise MissingExtraError(
        f"Dask input needs Dask {OLDEST_DASK} or later, and this is {INSTALLED}: "
        f"{install_command('dask')}"
    )
