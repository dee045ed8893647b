"""What this installation is, and what it will use."""

import numpy as np

from clusterval._kernels.jobs import openmp_version
from clusterval.runtime.cores import thread_count
from clusterval.runtime.dispatch import SUPPORTED, instruction_set


def version() -> str:
    """The installed version."""
    from importlib import metadata

    return metadata.version("fast-clusterval")


def show_config() -> None:
    """Print the version, OpenMP, the default thread count and the instruction set in use.

    The environment variable `CLUSTERVAL_ISA` (`baseline`, `avx2` or `avx512`) caps the
    instruction set.

    Examples
    --------
    >>> import clusterval as cv
    >>> cv.show_config()  # doctest: +ELLIPSIS
    clusterval: ...
    instruction set: ...
    """
    print(f"clusterval: {version()}")
    print(f"numpy: {np.__version__}")
    print(f"OpenMP: {openmp_version() or 'not built in'}")
    print(f"threads: {thread_count(None)}")
    print(f"instruction set: {instruction_set()}")
    print(f"this CPU supports: {', '.join(SUPPORTED)}")
