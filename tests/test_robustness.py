"""Valid input of any shape, stride, type or scale gives the right value, and is left unchanged."""

import copy
import math
from collections import Counter

import numpy as np
import odd_inputs as odd
import plain
import pytest
from scipy import sparse
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist, squareform
from scipy.stats import hypergeom

import clusterval as cv
from clusterval._runtime.machine import SUPPORTED

pytestmark = pytest.mark.filterwarnings(
    "ignore::clusterval.ConventionWarning", "ignore:X is square:UserWarning"
)

METRICS = ["sqeuclidean", "cityblock", "chebyshev", "minkowski", "canberra", "hamming"]


@pytest.fixture(params=odd.SEEDS)
def rng(request, monkeypatch):
    """A generator for each seed. The seeds take turns at each instruction set and path."""
    seed = request.param
    monkeypatch.setenv("CLUSTERVAL_ISA", SUPPORTED[seed % len(SUPPORTED)])
    if seed % 2:
        request.getfixturevalue("always_plan")
    if seed % 5 == 0:
        request.getfixturevalue("many_cores")
    return np.random.default_rng(seed)


class Case:
    """Odd points and labels, and the plain float64 values and codes that they stand for."""

    def __init__(self, rng):
        n = odd.pick(rng, odd.ROWS)
        self.codes = odd.codes(rng, n)
        while not 1 <= self.codes.max() < n - 1:
            self.codes = odd.codes(rng, n)
        stored = odd.points(rng, self.codes)
        self.values = odd.at_unit_scale(stored)
        self.given = odd.laid_out(rng, stored), odd.named(rng, self.codes)
        self.before = copy.deepcopy(self.given)
        self.tolerance = plain.TOLERANCE["float32" if stored.dtype in ("f2", "f4") else "float64"]

    def close_to(self, expected):
        return pytest.approx(expected, rel=self.tolerance, abs=self.tolerance, nan_ok=True)


@pytest.fixture
def case(rng):
    case = Case(rng)
    yield case
    for now, before in zip(case.given, case.before, strict=True):
        assert np.array_equal(now, before)


def test_silhouette(case):
    expected = plain.silhouettes(case.values, case.codes)
    assert cv.silhouette(*case.given).values == case.close_to(expected)
    assert cv.silhouette_samples(*case.given) == case.close_to(expected)
    assert cv.silhouette_score(*case.given) == case.close_to(expected.mean())
    estimate = cv.estimate_silhouette(*case.given, rng=0)
    assert (estimate.score, estimate.exact) == (case.close_to(expected.mean()), True)


@pytest.mark.parametrize("seed", odd.SEEDS[::4])
def test_an_estimate_that_samples(seed):
    rng, X = np.random.default_rng(seed), np.empty((0, 1))
    while X.shape[1] == 1:  # On a line, the exact score needs no pairs and is never estimated.
        codes = np.unique(odd.codes(rng, 4000) % 7, return_inverse=True)[1]
        X = odd.points(rng, codes)
    exact = cv.silhouette_score(odd.at_unit_scale(X), codes)
    given = odd.laid_out(rng, X), odd.named(rng, codes)
    estimate = cv.estimate_silhouette(*given, tol=0.1, confidence=1 - 1e-6, rng=seed)
    assert estimate.n_scored < len(codes)
    assert estimate.low <= exact <= estimate.high <= estimate.low + 0.2


def test_silhouette_with_other_distances(case, rng):
    metric = odd.pick(rng, METRICS)
    options = {"p": odd.pick(rng, [1.5, 3])} if metric == "minkowski" else {}
    expected = plain.silhouettes(case.values, case.codes, metric, **options)
    assert cv.silhouette_samples(*case.given, metric=metric, **options) == case.close_to(expected)


def test_silhouette_of_angles(case):
    lengths = np.linalg.norm(case.values, axis=1, keepdims=True)
    if not lengths.all():
        with pytest.raises(ValueError, match="all zero"):
            cv.silhouette(*case.given, metric="cosine")
        return
    directions = case.values / lengths
    distances = cdist(directions, directions, "sqeuclidean")
    found = cv.silhouette_samples(*case.given, metric="cosine")
    assert (np.abs(found) <= 1).all()
    # Accuracy is promised down to angles of 1e-5.
    expected, a, b, _ = plain.silhouette_parts(distances, case.codes)
    promised = np.maximum(a, b) > 1e-10
    assert found[promised] == case.close_to(expected[promised])


def test_silhouette_of_sparse_rows_and_given_distances(case, rng):
    expected, labels = plain.silhouettes(case.values, case.codes), case.given[1]
    form = odd.pick(rng, [sparse.csr_array, sparse.csc_matrix, sparse.coo_array, sparse.lil_array])
    assert cv.silhouette_samples(form(case.values), labels) == case.close_to(expected)
    distances = cdist(case.values, case.values)
    given = odd.laid_out(rng, odd.pick(rng, [distances, squareform(distances)]))
    assert cv.silhouette_samples(given, labels, metric="precomputed") == case.close_to(expected)


def test_weights_are_repeats(case, rng):
    weights = rng.integers(1, 4, size=len(case.codes)).astype(odd.pick(rng, [*odd.INTEGERS, "f4"]))
    rows = np.arange(len(weights)).repeat(weights.astype(int))
    expected = plain.silhouettes(case.values[rows], case.codes[rows]).mean()
    found = cv.silhouette_score(*case.given, sample_weight=odd.laid_out(rng, weights))
    assert found == case.close_to(expected)


def test_indices_of_centroids(case):
    centred = case.values - case.values[0]
    clusters = plain.clusters_of(centred, case.codes)
    assert cv.dispersion(*case.given).sizes.tolist() == [len(cluster) for cluster in clusters]
    found = cv.calinski_harabasz_score(*case.given), cv.davies_bouldin_score(*case.given)
    centroids = np.array([cluster.mean(axis=0) for cluster in clusters])
    gaps = squareform(cdist(centroids, centroids))
    # Where an index divides by 0, or nearly, the plain formula gives only its own rounding error.
    if any(np.ptp(cluster, axis=0).any() for cluster in clusters):
        assert found[0] == case.close_to(plain.calinski_harabasz(centred, case.codes))
    else:
        assert found[0] == case.close_to(np.inf if centred.any() else np.nan)
    if gaps.min() > 1e-4 * np.abs(centred).max():
        assert found[1] == case.close_to(plain.davies_bouldin(centred, case.codes))


def test_dunn(case):
    distances, together = cdist(case.values, case.values), case.codes == case.codes[:, None]
    with np.errstate(divide="ignore", invalid="ignore"):
        expected = distances[~together].min() / distances[together].max()
    assert cv.dunn_score(*case.given) == case.close_to(expected)


def test_dbcv(case):
    sizes = np.bincount(case.codes)
    if (sizes > 1).sum() < 2:
        with pytest.raises(ValueError, match="needs two"):
            cv.dbcv(*case.given)
        return
    codes = np.where(sizes[case.codes] > 1, case.codes, -1)
    with np.errstate(invalid="ignore"):
        expected = np.nan_to_num(plain.validities(case.values, codes))
    assert cv.dbcv(*case.given).values == case.close_to(expected)
    assert cv.dbcv_score(*case.given) == case.close_to(expected @ sizes[sizes > 1] / len(codes))


def test_reports(case):
    X, labels = case.given
    expected = plain.silhouettes(case.values, case.codes).mean()
    for report in (
        cv.evaluate(X, labels, reference=case.codes),
        cv.compare(X, {"odd": labels, "plain": case.codes}, reference=case.codes).reports["odd"],
    ):
        assert report.scores["silhouette"] == case.close_to(expected)
        assert report.scores["ari"] == 1
        assert "silhouette" in repr(report)


def plain_external(first, second):
    """Each function's value by its definition, for labelings in which no index is 0/0."""
    n, table = len(first), np.zeros((first.max() + 1, second.max() + 1), int)
    np.add.at(table, (first, second), 1)
    kinds = 2 * (first == first[:, None]) + (second == second[:, None])
    pairs = np.bincount(kinds[~np.eye(n, dtype=bool)], minlength=4)
    apart, merged, split, together = pairs.tolist()
    classes, clusters = plain.entropy(first), plain.entropy(second)
    mutual, chance, mean = plain.mutual_info(first, second), 0, (classes + clusters) / 2
    for a, times_a in Counter(table.sum(axis=1)).items():
        for b, times_b in Counter(table.sum(axis=0)).items():
            x = np.arange(1, min(a, b) + 1)
            terms = hypergeom.pmf(x, n, a, b) * x / n * np.log(x * n / (a * b))
            chance += times_a * times_b * terms.sum()
    by_chance = (together + split) * (together + merged) / pairs.sum()
    at_best = together + (split + merged) / 2
    return table, chance, {
        cv.contingency_matrix: table,
        cv.pair_confusion_matrix: pairs.reshape(2, 2),
        cv.rand_score: (together + apart) / pairs.sum(),
        cv.adjusted_rand_score: (together - by_chance) / (at_best - by_chance),
        cv.fowlkes_mallows_score: together / math.sqrt((together + split) * (together + merged)),
        cv.mutual_info_score: mutual,
        cv.normalized_mutual_info_score: mutual / mean,
        cv.adjusted_mutual_info_score: (mutual - chance) / (mean - chance),
        cv.homogeneity_score: mutual / classes,
        cv.completeness_score: mutual / clusters,
        cv.v_measure_score: mutual / mean,
        cv.homogeneity_completeness_v_measure: mutual / np.array([classes, clusters, mean]),
        cv.variation_of_information: 2 * (mean - mutual),
        cv.purity_score: table.max(axis=0).sum() / n,
        cv.matched_accuracy_score: table[linear_sum_assignment(-table)].sum() / n,
    }  # fmt: skip


def test_external_indices(case, rng):
    n, other = len(case.codes), np.zeros(1, int)
    while not 1 <= other.max() < n - 1:
        other = rng.permutation(odd.codes(rng, n))
    table, chance, expected = plain_external(case.codes, other)
    given = case.given[1], odd.named(rng, other)
    for function, value in expected.items():
        assert function(*given) == pytest.approx(value, abs=1e-9), function.__name__
    assert np.array_equal(cv.contingency(*given).to_numpy(), table)
    counts = odd.laid_out(rng, table.astype(odd.pick(rng, [*odd.INTEGERS[2:], "f4", "f8"])))
    assert np.array_equal(cv.Contingency.from_counts(counts).to_numpy(), table)
    assert cv.expected_mutual_information(counts, n) == pytest.approx(chance, abs=1e-9)
