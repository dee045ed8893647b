"""The external indices, with scikit-learn and genieclust beside them."""

from functools import partial
from importlib import import_module
from typing import Any

import numpy as np

import clusterval
from clusterval._indices.registry import INDICES

from .cases import OURS, _Measured, function_of, libraries, sizes, skip_if
from .data import similar_labels

SMALL = (1000, 10)
# Beyond this many groups, a dense table or a sum over every pair of groups is out of reach.
DENSE_GROUPS = 1000


class AdjustedRand(_Measured):
    params = (
        sizes(SMALL, (10**6, 10), (10**6, 1000), (10**6, 10**5), (10**7, 10**6)),
        libraries("scikit-learn", "genieclust"),
    )
    param_names = ("n, k", "library")

    def setup(self, size: tuple[int, int], library: str) -> None:
        skip_if(library == "genieclust" and size[1] > DENSE_GROUPS, "its table is dense")
        self.call = partial(function_of(library, "adjusted_rand_score"), *similar_labels(*size))


class AdjustedMutualInformation(_Measured):
    params = (
        sizes(SMALL, (10**6, 10), (10**6, 100), (10**5, 1000), (10**7, 10**6)),
        libraries("scikit-learn", "genieclust"),
    )
    param_names = ("n, k", "library")

    def setup(self, size: tuple[int, int], library: str) -> None:
        skip_if(library != OURS and size[1] > DENSE_GROUPS, "it sums over every pair of groups")
        function = function_of(library, "adjusted_mutual_info_score")
        self.call = partial(function, *similar_labels(*size))


class OtherFunctions(_Measured):
    params = (
        sizes(SMALL, (10**6, 100)),
        [
            "bcubed_score",
            "completeness_score",
            "contingency",
            "contingency_matrix",
            "expected_mutual_information",
            "fowlkes_mallows_score",
            "homogeneity_completeness_v_measure",
            "homogeneity_score",
            "matched_accuracy_score",
            "mutual_info_score",
            "normalized_mutual_info_score",
            "pair_confusion_matrix",
            "purity_score",
            "rand_score",
            "v_measure_score",
            "variation_of_information",
        ],
        libraries("scikit-learn"),
    )
    param_names = ("n, k", "function", "library")

    def setup(self, size: tuple[int, int], name: str, library: str) -> None:
        function, arguments = function_of(library, name), similar_labels(*size)
        if name == "expected_mutual_information":
            arguments = clusterval.contingency_matrix(*arguments), size[0]
        self.call = partial(function, *arguments)


class LabelForms(_Measured):
    """The adjusted Rand index of labels in 30 groups."""

    params = (
        sizes(1000, 10**6),
        ["large ids", "list", "object", "fixed width", "pandas str", "pandas category"],
        libraries("scikit-learn"),
    )
    param_names = ("n", "form", "library")

    def setup(self, n: int, form: str, library: str) -> None:
        labels = [self.converted(codes, form) for codes in similar_labels(n, 30)]
        self.call = partial(function_of(library, "adjusted_rand_score"), *labels)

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


class OneTable:
    """Every index from one table, to set against one AMI; and the matching."""

    params = (sizes(SMALL, (10**6, 10), (10**6, 1000), (10**6, 10**5)),)
    param_names = ("n, k",)

    def setup(self, size: tuple[int, int]) -> None:
        self.labels = similar_labels(*size)

    def time_ami_alone(self, *_: Any) -> None:
        clusterval.adjusted_mutual_info_score(*self.labels)

    def time_every_index(self, *_: Any) -> None:
        table = clusterval.contingency(*self.labels)
        for index in INDICES.values():
            if index.kind == "external" and index.name != "matched_accuracy":
                index.compute(table)

    def time_matching(self, *_: Any) -> None:
        clusterval.contingency(*self.labels).matching()

    def peakmem_matching(self, *_: Any) -> None:
        clusterval.contingency(*self.labels).matching()
