"""Refuses an old Dask on import. The extra's bound does not bind someone who already has Dask."""

import dask
from packaging.version import Version  # Dask requires it.

from clusterval.runtime.extras import MissingExtraError

# The same as in pyproject.toml.
OLDEST_DASK = "2025.4"

INSTALLED: str = vars(dask)["__version__"]

if Version(INSTALLED).release < Version(OLDEST_DASK).release:
    raise MissingExtraError(
        f"Dask input needs Dask {OLDEST_DASK} or later, and this is {INSTALLED}: "
        "pip install --upgrade 'fast-clusterval[dask]'"
    )
