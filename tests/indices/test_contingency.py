"""The table: how it is counted, made from counts, printed and exported."""

import json
import pickle
from collections import Counter
from dataclasses import FrozenInstanceError

import numpy as np
import pytest
from scipy import sparse

import clusterval as cv

PETS = ["dog", "cat", "cat", "cat", "dog"], [7, 3, 3, 7, 7]


@pytest.mark.parametrize(
    ("n", "k1", "k2"),
    [
        (1, 1, 1),
        (513, 3, 5),
        (3000, 2, 2000),
        (3000, 900, 700),
        (140_001, 9, 9),
        (140_001, 70_000, 90_000),
    ],
)
@pytest.mark.parametrize("dtype", ["i4", "i8"])
def test_cells_match_a_counter(n, k1, k2, dtype):
    rng = np.random.default_rng(0)
    first, second = rng.integers(k1, size=n, dtype=dtype) - 1, 2 * rng.integers(k2, size=n)
    table = cv.contingency(first, second)
    places = table.class_names[table.rows].tolist(), table.cluster_names[table.columns].tolist()
    cells = list(zip(zip(*places, strict=True), table.counts.tolist(), strict=True))
    assert cells == sorted(Counter(zip(first.tolist(), second.tolist(), strict=True)).items())
    assert table.class_sizes.tolist() == np.unique(first, return_counts=True)[1].tolist()
    assert table.cluster_sizes.tolist() == np.unique(second, return_counts=True)[1].tolist()


def test_excluding_noise_drops_the_groups_it_empties():
    table = cv.contingency(list("aabbc"), [0, 0, 1, 1, -1], noise="exclude")
    assert (table.n, table.class_names.tolist(), table.shape) == (4, ["a", "b"], (2, 2))


@pytest.mark.parametrize(
    "form", [list, np.array, np.float32, np.uint8, sparse.csr_matrix, sparse.csc_array]
)
def test_from_counts_drops_empty_groups(form):
    table = cv.Contingency.from_counts(form([[3, 0, 1], [0, 0, 0], [1, 0, 3]]))
    assert table.to_numpy().tolist() == [[3, 1], [1, 3]]
    assert table.class_names.tolist() == table.cluster_names.tolist() == [0, 2]
    assert table.ari() == 0.125


def test_repeated_and_zero_sparse_entries():
    given = sparse.coo_array((np.int8([100, 100, 0, 4]), ([0, 0, 0, 1], [0, 0, 1, 1])))
    assert cv.Contingency.from_counts(given).counts.tolist() == [200, 4]
    assert given.nnz == 4


@pytest.mark.parametrize("large", [2 * 10**9, 2**62, 2**63 - 1, 2**63])
def test_huge_counts_stay_exact(large):
    table = cv.Contingency.from_counts([[large, 1], [0, large]])
    assert table.n == 2 * large + 1
    assert table.pairs == (large * (large - 1), large, large, large**2)
    for name in [
        "ari",
        "ami",
        "nmi",
        "rand",
        "fowlkes_mallows",
        "v_measure",
        "matched_accuracy",
        "purity",
    ]:
        assert getattr(table, name)() == pytest.approx(1, abs=1e-7)
    distance = 2 * (np.log(float(large)) + 1) / table.n
    assert table.variation_of_information() == pytest.approx(distance, rel=1e-9, abs=0)
    assert table.matching().mapping == {0: 0, 1: 1}
    assert table.best_clusters().shared.tolist() == [large, large]
    assert json.loads(json.dumps(table.to_dict()))["counts"] == [large, 1, large]
    assert str(table.n) in repr(table)


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ([[1, -2]], "-2 at row 0, column 1"),
        ([[1, 0.5]], "0.5 at row 0, column 1"),
        (np.array([[1], [np.nan]]), "nan at row 1"),
        (np.array([[1], [np.inf]]), "inf at row 1"),
        ([[1, None]], "row 0, column 1"),
        (np.ma.array([[1, 1]], mask=[[0, 1]]), "row 0, column 1"),
        ([[2**63 + 1]], "whole numbers from 0 to 2"),
        (np.uint64([[2**63 + 1]]), "whole numbers from 0 to 2"),
        ([[0, 0]], "is empty"),
        ([1, 2], "2-D"),
        ([[1, 2], [3]], "2-D"),
        (np.array([["1"]]), "of numbers"),
    ],
)
def test_bad_counts(table, message):
    with pytest.raises(ValueError, match=message):
        cv.Contingency.from_counts(table)


@pytest.mark.parametrize("scale", [1e-310, 0.1, 1, 5e307])
def test_fractional_cells_are_weights(scale):
    weights = np.array([[3, 1], [1, 3]]) * scale
    expected = 0.75 * np.log(1.5) + 0.25 * np.log(0.5)
    assert cv.mutual_info_score(None, None, contingency=weights) == pytest.approx(expected)


def test_matrices_that_cannot_be_made_are_refused():
    rows = np.arange(2_000_000)
    with pytest.raises(ValueError, match="sparse=True"):
        cv.contingency_matrix(rows, rows)
    assert cv.contingency_matrix(rows, rows, sparse=True).nnz == len(rows)
    for dtype in np.int8, np.float16, bool:
        with pytest.raises(ValueError, match=r"2,049 is too large.*dtype=np.int64"):
            cv.contingency_matrix([0] * 2049, [0] * 2049, dtype=dtype)
    with pytest.raises(ValueError, match="eps"):
        cv.contingency_matrix([0], [0], eps=1, sparse=True)


def test_printout_stays_short():
    names = [f"{'long ' * 20}\n{row}" for row in range(5000)]
    lines = repr(cv.contingency(names, names)).splitlines()
    assert lines[0] == "Contingency of 5,000 rows: 5,000 x 5,000 (classes x clusters)"
    assert len(lines) < 20
    assert max(map(len, lines)) <= 100
    assert lines[-1].split()[-1] == "5000"


def test_exports():
    table = cv.contingency(*PETS)
    assert table.to_sparse().toarray().tolist() == table.to_numpy().tolist() == [[2, 1], [0, 2]]
    assert table.to_dict() == {
        "n": 5,
        "class_names": ["cat", "dog"],
        "cluster_names": [3, 7],
        "class_sizes": [3, 2],
        "cluster_sizes": [2, 3],
        "rows": [0, 0, 1],
        "columns": [0, 1, 1],
        "counts": [2, 1, 2],
        "pairs": {"together": 2, "split": 2, "merged": 2, "apart": 4},
    }
    assert pickle.loads(pickle.dumps(table)).to_dict() == table.to_dict()
    with pytest.raises(FrozenInstanceError):
        table.n = 6


def test_frames_round_trip():
    pytest.importorskip("pandas")
    table = cv.contingency(*PETS)
    assert table.to_frame().loc["cat", 7] == 1
    assert cv.Contingency.from_counts(table.to_frame()).to_dict() == table.to_dict()
    cells = table.to_frame(long=True).to_numpy().tolist()
    assert cells == [["cat", 3, 2], ["cat", 7, 1], ["dog", 7, 2]]
