"""The boundary between Python and the kernels: stubs, struct types, and checks of arguments."""

import ast
import re
from dataclasses import replace
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist

from clusterval._kernels import arguments
from clusterval._kernels.arguments import (
    BLOCK,
    NORMALIZER,
    SPAN,
    CandidateMask,
    Cells,
    FeatureTables,
    Groups,
    MeanArrays,
    MixedRows,
    Pairs,
    RareValues,
    Rows,
    SortedFeatures,
    TargetClusters,
)
from clusterval._kernels.assignment import Assign, Peel
from clusterval._kernels.counting import Column, FirstRows, Pack, Renumber, Tally
from clusterval._kernels.hashing import NumberBytes
from clusterval._kernels.jobs import Job
from clusterval._kernels.plan import KeepNearer, Plan
from clusterval._kernels.sparse_centroids import SparseCentroids
from clusterval._runtime.machine import dense_kernels, kernels
from clusterval._runtime.threads import one_thread
from clusterval._stats.distances.pruning import Bounds
from clusterval._stats.moments import Moments

STUBS = Path(arguments.__file__).parent
SOURCES = Path(__file__).parents[1] / "src"


def stubbed_modules():
    """Each compiled module, with the statements of its stub."""
    trees = {path.stem: ast.parse(path.read_text()).body for path in STUBS.glob("*.pyi")}
    classes = {node.name: node for node in trees.pop("vectorised") if hasattr(node, "bases")}
    for name, body in trees.items():
        yield pytest.param(import_module(f"clusterval._kernels.{name}"), body, id=name)
    for title in sorted(classes.keys() - {"PairModule"}):
        name = re.sub("(?<=.)(?=[A-Z])", "_", title.removesuffix("Module")).lower()
        body = [node for base in classes[title].bases for node in classes[base.id].body]
        module = dense_kernels() if name == "dense" else kernels(name)
        yield pytest.param(module, body + classes[title].body, id=name)


def check_signature(function, stub):
    """Cython writes each signature into the docstring, but may misplace its `*`."""
    written = re.match(r"[\w.]+\((.*?)\)", function.__doc__)[1].split(", ")
    compiled = [
        re.search(r"(\w+)(=.*)?$", text)[0] for text in written if text not in ("", "*", "self")
    ]
    defaults = [None] * (len(stub.args) - len(stub.defaults)) + stub.defaults + stub.kw_defaults
    assert compiled == [
        argument.arg + (f"={ast.unparse(default)}" if default else "")
        for argument, default in zip(stub.args + stub.kwonlyargs, defaults, strict=True)
        if argument.arg != "self"
    ]
    if isinstance(function, type):
        with pytest.raises(TypeError, match=f" {len(stub.args) - 1} positional"):
            function(*[None] * 20)


def check_members(owner, body):
    for node in body:
        if isinstance(node, ast.AnnAssign):
            assert hasattr(owner, node.target.id)
        elif isinstance(node, ast.ClassDef):
            assert issubclass(getattr(owner, node.name), Job if node.bases else object)
            check_members(getattr(owner, node.name), node.body)
        elif isinstance(node, ast.FunctionDef):
            check_signature(
                owner if node.name == "__init__" else getattr(owner, node.name), node.args
            )


@pytest.mark.parametrize(("module", "body"), list(stubbed_modules()))
def test_stubs_match_the_kernels(module, body):
    check_members(module, body)
    callable_names = {
        name
        for name, value in vars(module).items()
        if callable(value) and (value.__doc__ or "").startswith(f"{name}(")
    }
    assert callable_names <= {getattr(node, "name", None) for node in body}


@pytest.mark.parametrize(
    "name", [name for name, value in vars(arguments).items() if isinstance(value, np.dtype)]
)
def test_dtypes_match_the_structs(name):
    code = "\n".join(path.read_text() for path in SOURCES.rglob("*.p[xy]?"))
    [body] = re.findall(rf"cdef struct {name.title().replace('_', '')}:\n((?:    .*\n)+)", code)
    fields = [line.partition("#")[0].split() for line in body.splitlines()]
    kinds = {"double": "float64", "int64_t": "int64"}
    expected = np.dtype(
        [
            (name.removesuffix("[AXES]"), kinds[kind], (3,) * name.endswith("[AXES]"))
            for kind, name in filter(None, fields)
        ],
        align=True,
    )
    assert getattr(arguments, name) == expected


# Six rows of two features, in two clusters.
ROWS, IDS, CODES = Rows(np.ones((6, 2))), np.arange(6), np.int32([0, 0, 0, 1, 1, 1])
GROUPS, COUNTS = Groups(IDS, np.array([0, 3, 6])), np.full(2, 3.0)
RARE = RareValues(np.arange(7), CODES, np.ones(6), 2, np.zeros(6))
MIXED = MixedRows(common=ROWS, rare=RARE, width=4, drifts=np.zeros(6))
PAIRS = Pairs(ROWS, ROWS, "euclidean", weights=np.ones(6))
MIXED_PAIRS = Pairs(MIXED, MIXED, "minkowski", 3, np.ones(6), np.ones(4))
MEANS = MeanArrays(np.zeros(6), np.zeros(6), np.zeros(6, np.int64), 0)
CLUSTERS = TargetClusters(IDS, GROUPS.starts[1:], COUNTS, COUNTS)
BOUNDS = Bounds(Moments(COUNTS, np.ones((2, 2, 2)), COUNTS, COUNTS, COUNTS, np.ones((2, 2)), 1))
BOUNDS.covariances = np.zeros((2, dense_kernels().triangle_size(2)))
BOUNDS.covariance_of = np.arange(2)
MASK = np.ones((2, 6), bool)

BLOCKS = {"row_ids": IDS, "blocks": np.array([(0, 3, 3, 6, 1)], BLOCK), "sums": np.zeros(6)}
SPANS = {"pairs": PAIRS, "row_ids": IDS, "spans": np.array([(0, 3, 0, 6)], SPAN)}
NEAREST = {"queries": IDS, "codes": CODES, "clusters": CLUSTERS, "means": MEANS}
PASS = {"rows": ROWS, "weights": np.ones(6), "codes": CODES}
PRUNING = {"rows": ROWS, "bounds": BOUNDS, "queries": IDS, "clusters": range(2), "ceilings": MEANS}
TABLES = {"tables": FeatureTables(np.zeros((1, 1, 7, 2)), 0, CODES, COUNTS)}
IN_MEANS = "!means.own !means.nearest !means.neighbor"
IN_NEAREST = f"codes clusters.rows clusters.stops clusters.counts clusters.extras {IN_MEANS}"
IN_BOUNDS = "bounds.centroids bounds.skews bounds.covariance_of"
IN_MIXED = " ".join(
    f"pairs.{side}.{part}"
    for side in ("queries", "targets")
    for part in ("drifts", "rare.starts", "rare.features", "rare.values", "rare.rests")
)
moments, dense, general = kernels("moments"), dense_kernels(), kernels("general")
extremes, by_feature = kernels("extremes"), kernels("sorted_features")

# A kernel, arguments that it accepts, and the arrays among them that may be no shorter. Those that
# it writes to are marked with "!".
CALLS = [
    (
        moments.Gather,
        {"rows": replace(ROWS, normalizers=np.ones(6, NORMALIZER)), "row_ids": IDS},
        "rows.normalizers",
    ),
    (
        moments.Offsets,
        PASS | {"pivots": np.ones((2, 2)), "out": np.zeros((1, 2, 2))},
        "weights codes pivots !out",
    ),
    (
        moments.Radii,
        PASS
        | {
            "centroids": np.ones((2, 2, 2)),
            "squares_only": False,
            "out": np.zeros((1, 2, 3)),
            "skews": np.zeros((1, 2, 2)),
            "radii": np.zeros(6),
        },
        "weights codes centroids !out !skews !radii",
    ),
    (
        dense.BlockSums,
        BLOCKS | {"pairs": PAIRS},
        "row_ids !sums pairs.weights pairs.targets.stored",
    ),
    (general.BlockSums, BLOCKS | {"pairs": MIXED_PAIRS}, f"row_ids !sums pairs.factors {IN_MIXED}"),
    (dense.Nearest, NEAREST | {"pairs": PAIRS}, IN_NEAREST),
    (general.Nearest, NEAREST | {"pairs": MIXED_PAIRS}, f"{IN_NEAREST} pairs.weights"),
    (dense.Rivals, {"centroids": ROWS, "scatters": np.ones(6)}, "scatters"),
    (dense.Products, {"left": ROWS, "right": ROWS}, "left.stored right.stored"),
    (dense.Candidates, PRUNING | {"codes": CODES}, "codes ceilings.nearest bounds.shapes"),
    (dense.Refine, PRUNING | {"candidates": MASK}, f"!candidates ceilings.neighbor {IN_BOUNDS}"),
    (
        dense.Covariances,
        {
            "rows": ROWS,
            "bounds": BOUNDS,
            "weights": np.ones(6),
            "members": GROUPS,
            "clusters": IDS[:2],
            "n_queries": 6,
        },
        f"weights members.rows members.starts !bounds.shapes !bounds.covariances {IN_BOUNDS}",
    ),
    (extremes.Sort, {"rows": ROWS, "groups": GROUPS, "keys": np.ones(6)}, "keys groups.rows"),
    (extremes.Balls, {"rows": ROWS, "groups": GROUPS}, "groups.rows"),
    (extremes.Farthest, SPANS, "row_ids"),
    (extremes.CoreDistances, SPANS | {"zero": 0, "dimension": 2}, "row_ids"),
    (extremes.Farthest, SPANS | {"pairs": PAIRS._replace(matrix=np.ones(15))}, "pairs.matrix"),
    (
        extremes.SpanningTrees,
        {"pairs": Pairs(ROWS, ROWS, "manhattan"), "groups": GROUPS, "core_distances": np.ones(6)},
        "core_distances groups.rows",
    ),
    (
        extremes.Separations,
        {
            "pairs": PAIRS,
            "cells": Cells(GROUPS, CODES[2:4], np.ones((2, 2)), COUNTS),
            "codes": CODES,
            "core_distances": np.ones(6),
            "least": np.ones(6),
            "overall": False,
            "guess": False,
        },
        "cells.owners cells.centres cells.radii codes core_distances !least",
    ),
    (
        by_feature.AddFeatures,
        TABLES
        | {
            "weights": np.ones(6),
            "features": SortedFeatures(GROUPS.starts, IDS, np.ones(6), True),
            "hamming": False,
        },
        "tables.codes weights features.rows features.values",
    ),
    (by_feature.ReadTables, TABLES | {"means": MEANS}, IN_MEANS),
    (
        kernels("precomputed").ReadMatrix,
        {
            "matrix": np.ones(15),
            "row_ids": IDS,
            "codes": CODES,
            "weights": np.ones(6),
            "counts": COUNTS,
            "tolerance": 0,
            "floor": 0,
            "n_groups": 1,
            "means": MEANS,
        },
        f"matrix codes weights {IN_MEANS}",
    ),
    (
        Plan,
        {
            "masks": [CandidateMask(MASK, range(2), range(2))],
            "members": GROUPS,
            "queries": GROUPS,
            "share": True,
            "row_ids": np.zeros(19, np.int64),
        },
        "!row_ids members.rows queries.rows",
    ),
    (
        KeepNearer,
        {"means": MEANS, "rows": IDS, "clusters": IDS, "distances": np.ones(6)},
        "clusters distances !means.nearest",
    ),
    (
        SparseCentroids,
        {"rare": RARE, "weights": np.ones(6), "counts": COUNTS, "members": GROUPS},
        "rare.features rare.values weights counts members.rows",
    ),
    (Peel, {"partners": CODES, "rows": CODES, "columns": CODES, "n_columns": 2}, "columns"),
    (
        Assign,
        {
            "partners": CODES,
            "starts": np.arange(7),
            "columns": CODES,
            "weights": np.ones(6),
            "prices": np.ones(6),
            "n_columns": 2,
        },
        "starts columns weights !prices",
    ),
    (Renumber, {"column": Column(CODES, 0, 2), "lookup": CODES[2:4]}, "lookup"),
    (NumberBytes, {"data": np.zeros(6, np.uint8), "offsets": GROUPS.starts}, "data"),
]


def changed(value, path, change):
    """A copy of the value, in which `change` has been applied at the end of a path of fields."""
    if not path:
        return change(value)
    if isinstance(value, dict):
        return value | {path[0]: changed(value[path[0]], path[1:], change)}
    field = {path[0]: changed(getattr(value, path[0]), path[1:], change)}
    if isinstance(value, tuple):
        return value._replace(**field)
    copy = object.__new__(type(value))
    vars(copy).update(vars(value) | field)
    return copy


def read_only(array):
    view = array.view()
    view.flags.writeable = False
    return view


@pytest.mark.parametrize(
    ("kernel", "keywords", "arrays"), CALLS, ids=[call[0].__name__ for call in CALLS]
)
def test_short_arrays_and_read_only_outputs_are_refused(kernel, keywords, arrays):
    kernel(**keywords)
    for name in arrays.split():
        path = name.lstrip("!").split(".")
        with pytest.raises(ValueError, match="a kernel expected"):
            kernel(**changed(keywords, path, lambda array: array[..., :-1].copy()))
        if name.startswith("!"):
            with pytest.raises(ValueError, match="writable"):
                kernel(**changed(keywords, path, read_only))
        else:
            kernel(**changed(keywords, path, read_only))


@pytest.mark.parametrize("kernel", [Tally, Pack])
def test_columns_of_unequal_lengths_are_refused(kernel):
    with pytest.raises(ValueError, match="same length"):
        kernel(Column(CODES, 0, 2), Column(CODES[:-1], 0, 2))


def test_arrays_of_the_wrong_kind_are_refused():
    for codes in np.zeros(4), None:
        with pytest.raises(TypeError, match="expected int32"):
            FirstRows(codes, 1)
    with pytest.raises(ValueError, match="contiguous"):
        FirstRows(np.zeros(4, np.int32)[::2], 1)


def test_unaligned_arrays_are_read():
    codes = np.frombuffer(b"x" + np.int32([1, 1, 0]).tobytes(), np.int32, offset=1)
    assert one_thread().run(FirstRows(codes, 2)).first_rows.tolist() == [2, 0]


@pytest.mark.parametrize("kind", ["dense", "general"])
def test_blocks_cut_into_many_pieces_and_waves(kind, isa):
    rng = np.random.default_rng(0)
    X, weights = rng.normal(size=(60, 3)), rng.integers(1, 4, size=60).astype(float)
    row_ids = rng.integers(60, size=9000)
    large = [(0, 700, 0, 700, 1), (0, 300, 300, 9000, 1), (650, 1300, 0, 8500, 0)]
    blocks = np.array(large + [(5, 7, 20, 23, 1)] * 40_000, BLOCK)
    terms, expected = cdist(X, X) * weights, np.zeros(9000)
    for (a, b, c, d, shared), repeats in zip(blocks[:4].tolist(), [1, 1, 1, 40_000], strict=True):
        expected[a:b] += repeats * terms[:, row_ids[c:d]].sum(axis=1)[row_ids[a:b]]
        if shared and a != c:
            expected[c:d] += repeats * terms[:, row_ids[a:b]].sum(axis=1)[row_ids[c:d]]
    rows = Rows(X) if kind == "dense" else MixedRows(common=Rows(X), width=3)
    module, sums, n_waves = dense_kernels() if kind == "dense" else kernels(kind), np.zeros(9000), 0
    pairs = Pairs(rows, rows, "euclidean", weights=weights)
    job = module.BlockSums(pairs, row_ids=row_ids, blocks=blocks, sums=sums)
    while job.next_wave():
        one_thread().run(job)
        n_waves += 1
    assert n_waves > 1
    assert_allclose(sums, expected, rtol=1e-10)
