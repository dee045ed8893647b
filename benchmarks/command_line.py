"""The whole command, start-up included, beside the library call that it makes."""

import subprocess
import sys

import numpy as np

import clusterval as cv

from .cases import sizes
from .data import gaussians

N, D, K = sizes(1000, 1_000_000)[-1], 16, 10
# The same in both, and quick, so that the difference is not lost in the silhouette's time.
INDICES = ["calinski_harabasz", "davies_bouldin"]
LABELS = {"X.npy": "labels.npy", "X.parquet": "cluster", "X.csv": "cluster"}


def run(*arguments: str) -> None:
    command = [sys.executable, "-P", "-m", "clusterval", *arguments]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)


def time_help() -> None:
    run("--help")


class Score:
    """A million rows of 16 float64 features. In the CSV they have all of their digits."""

    params = ("library", *LABELS)
    param_names = ("source",)
    number = 1
    timeout = 300

    def setup_cache(self) -> None:
        import pyarrow as pa
        from pyarrow import csv, parquet

        X, labels = gaussians(N, D, K)
        np.save("X.npy", X)
        np.save("labels.npy", labels)
        table = pa.table([*X.T, labels], [*(f"x{j}" for j in range(D)), "cluster"])
        parquet.write_table(table, "X.parquet")
        csv.write_csv(table, "X.csv")

    def setup(self, source: str) -> None:
        if source == "library":
            self.X, self.labels = np.load("X.npy"), np.load("labels.npy")

    def time_score(self, source: str) -> None:
        if source == "library":
            cv.evaluate(self.X, self.labels, indices=INDICES)
        else:
            run("score", source, "--labels", LABELS[source], "--indices", *INDICES)


class Join:
    """A million points with text ids, and their labels in a shuffled CSV."""

    number = 1
    timeout = 300

    def setup_cache(self) -> None:
        import pyarrow as pa
        from pyarrow import csv, parquet

        X, labels = gaussians(N, D, K)
        ids = pa.array([f"cell{i}" for i in range(N)])
        names = ["id", *(f"x{j}" for j in range(D))]
        parquet.write_table(pa.table([ids, *X.T], names), "points.parquet")
        order = np.random.default_rng(0).permutation(N)
        csv.write_csv(pa.table({"id": ids, "cluster": labels}).take(order), "labels.csv")

    def time_join(self) -> None:
        run(
            "score", "points.parquet", "--labels", "labels.csv", "--id", "id", "--indices", *INDICES
        )
