"""One call for each family of kernels, by threads and instruction set; and the cost of starting."""

import contextlib
import io
import os
from functools import partial

import clusterval
from clusterval._runtime.machine import INSTRUCTION_SETS, SUPPORTED, usable_cores

from .cases import _Measured, sizes, skip_if
from .data import gaussians, similar_labels

# Each call, and how many times the benchmark's rows it needs to run for long enough.
CALLS = {
    "silhouette": (clusterval.silhouette_score, 1),
    "chebyshev silhouette": (partial(clusterval.silhouette_score, metric="chebyshev"), 1),
    "dunn": (clusterval.dunn_score, 1),
    "dbcv": (clusterval.dbcv_score, 1),
    "calinski_harabasz": (clusterval.calinski_harabasz_score, 25),
}


class Threads(_Measured):
    params = (sizes(300, 20_000), [*CALLS, "ami"], [1, 2, 4, 16])
    param_names = ("n", "index", "threads")

    def setup(self, n: int, index: str, threads: int) -> None:
        skip_if(threads > usable_cores(), "too few cores")
        if index == "ami":
            function, data = clusterval.adjusted_mutual_info_score, similar_labels(200 * n, 100)
        else:
            function, data = CALLS[index][0], gaussians(CALLS[index][1] * n, 32, 10)
        self.call = partial(function, *data, n_jobs=threads)


class InstructionSets:
    params = (sizes(300, 20_000), list(CALLS), list(INSTRUCTION_SETS))
    param_names = ("n", "index", "instruction set")

    def setup(self, n: int, index: str, isa: str) -> None:
        skip_if(isa not in SUPPORTED, "this CPU lacks it")
        os.environ["CLUSTERVAL_ISA"] = isa  # asv gives each case a process of its own.
        function, factor = CALLS[index]
        self.call = partial(function, *gaussians(factor * n, 32, 10))

    def time_call(self, *_: object) -> None:
        self.call()


def timeraw_import() -> tuple[str, str]:
    return "import clusterval", "import numpy"


def time_show_config() -> None:
    with contextlib.redirect_stdout(io.StringIO()):
        clusterval.show_config()
