"""Time and peak memory of the external indices, with scikit-learn and genieclust beside them."""

from importlib import import_module
from typing import Any

import numpy as np

import clusterval
from clusterval.indices.table import INDICES

MODULES = {
    "clusterval": "clusterval",
    "scikit-learn": "sklearn.metrics",
    "genieclust": "genieclust.compare_partitions",
}


def similar_labels(n: int, k: int) -> tuple[np.ndarray, np.ndarray]:
    """A labeling, and a copy with a quarter of its rows drawn again."""
    rng = np.random.default_rng(0)
    reference = rng.integers(k, size=n)
    labels = reference.copy()
    redrawn = rng.permutation(n)[: n // 4]
    labels[redrawn] = rng.integers(k, size=len(redrawn))
    return reference, labels


def function_of(library: str, name: str) -> Any:
    try:
        return getattr(import_module(MODULES[library]), name)
    except ImportError as error:
        raise NotImplementedError(f"{library} is not installed") from error


class AdjustedRand:
    params = (
        [(1000, 10), (10**6, 10), (10**6, 1000), (10**6, 10**5), (10**7, 10**6)],
        list(MODULES),
    )
    param_names = ("n, k", "library")

    def setup(self, size: tuple[int, int], library: str) -> None:
        if library == "genieclust" and size[1] > 1000:
            raise NotImplementedError("its table is dense")
        self.score = function_of(library, "adjusted_rand_score")
        self.labels = similar_labels(*size)

    def time_score(self, *_: Any) -> None:
        self.score(*self.labels)

    def peakmem_score(self, *_: Any) -> None:
        self.score(*self.labels)


class AdjustedMutualInformation:
    params = ([(1000, 10), (10**6, 10), (10**6, 100), (10**5, 1000), (10**7, 10**6)], list(MODULES))
    param_names = ("n, k", "library")
    timeout = 300

    def setup(self, size: tuple[int, int], library: str) -> None:
        if library != "clusterval" and size[1] > 1000:
            raise NotImplementedError("it sums over every pair of groups")
        name = "adjusted_mi_score" if library == "genieclust" else "adjusted_mutual_info_score"
        self.score = function_of(library, name)
        self.labels = similar_labels(*size)

    def time_score(self, *_: Any) -> None:
        self.score(*self.labels)

    def peakmem_score(self, *_: Any) -> None:
        self.score(*self.labels)


class LabelForms:
    """The adjusted Rand index of a million labels in 30 groups."""

    params = (
        ["large ids", "list", "object", "fixed width", "pandas str", "pandas category"],
        ["clusterval", "scikit-learn"],
    )
    param_names = ("form", "library")
    timeout = 300

    def setup(self, form: str, library: str) -> None:
        self.score = function_of(library, "adjusted_rand_score")
        self.labels = [self.converted(codes, form) for codes in similar_labels(10**6, 30)]

    @staticmethod
    def converted(codes: np.ndarray, form: str) -> Any:
        if form == "large ids":
            return codes * 1_000_000_007
        if form == "list":
            return codes.tolist()
        words = np.array([f"population {code}" for code in range(30)], object)[codes]
        if form.startswith("pandas"):
            return import_module("pandas").Series(words, dtype=form.split()[1])
        return words if form == "object" else words.astype(str)

    def time_score(self, *_: Any) -> None:
        self.score(*self.labels)


class OneTable:
    """Every index from one table, to set against one AMI; and the matching."""

    params = ([10, 1000, 100_000],)
    param_names = ("k",)

    def setup(self, k: int) -> None:
        self.labels = similar_labels(10**6, k)

    def time_ami_alone(self, k: int) -> None:
        clusterval.adjusted_mutual_info_score(*self.labels)

    def time_every_index(self, k: int) -> None:
        table = clusterval.contingency(*self.labels)
        for index in INDICES.values():
            if index.kind == "external" and index.name != "matched_accuracy":
                index.compute(table)

    def time_matching(self, k: int) -> None:
        clusterval.contingency(*self.labels).matching()

    def peakmem_matching(self, k: int) -> None:
        clusterval.contingency(*self.labels).matching()
