"""The external indices against their plain definitions, and their invariances and conventions."""

import inspect
import math
from collections import Counter
from decimal import Decimal, localcontext
from itertools import combinations, permutations, product

import numpy as np
import plain
import pytest

import clusterval as cv
from clusterval._indices.registry import INDICES

EXTERNAL = [index for index in INDICES.values() if index.kind == "external"]
AVERAGES = ["arithmetic", "geometric", "min", "max"]
every_index = pytest.mark.parametrize("index", EXTERNAL, ids=lambda index: index.name)


def labelings(count=40):
    """Pairs of every density, from a few large groups to nearly all singletons."""
    rng = np.random.default_rng(0)
    for _ in range(count):
        n = rng.integers(2, 400)
        first, second = (rng.integers(math.ceil(n ** rng.random()), size=n) for _ in range(2))
        yield first, np.where(rng.random(n) < rng.random(), first, second)


def partitions(n):
    """Every partition of n rows."""
    for labels in product(range(n), repeat=n):
        if all(label <= max(labels[:row], default=-1) + 1 for row, label in enumerate(labels)):
            yield labels


def value(index, reference, labels):
    return index.compute(cv.contingency(reference, labels)).value


def exact_expectation(class_sizes, cluster_sizes):
    """The whole hypergeometric sum in 60 digits, drawing the least group or complement."""
    n, total = sum(class_sizes), Decimal(0)
    with localcontext(prec=60):
        for (a, b), repeats in Counter(product(class_sizes, cluster_sizes)).items():
            drawn = min(a, b, n - a, n - b)
            other = b if drawn in (a, n - a) else a
            for hits in range(drawn + 1):
                x = hits if drawn in (a, b) else other - hits
                ways = math.comb(other, hits) * math.comb(n - other, drawn - hits)
                if x > 0:
                    chance = Decimal(ways) / math.comb(n, drawn)
                    total += repeats * chance * x / n * (Decimal(x * n) / (a * b)).ln()
    return float(total)


@every_index
def test_names_and_row_order_change_no_bit(index):
    rng = np.random.default_rng(1)
    for first, second in labelings():
        expected, order = value(index, first, second), rng.permutation(len(first))
        assert value(index, first[order], second[order]) == expected
        assert value(index, rng.permutation(400)[first].astype(str), 10**12 * -second) == expected


@every_index
def test_symmetry_is_as_declared(index):
    symmetric = [value(index, a, b) == value(index, b, a) for a, b in labelings()]
    assert all(symmetric) == index.symmetric


@every_index
def test_range_and_direction(index):
    sign = 1 if index.larger_is_better else -1
    for first, second in [*labelings(), *product(partitions(4), repeat=2)]:
        score = value(index, first, second)
        assert type(score) is float
        assert index.low <= score <= index.high
        assert sign * score <= sign * value(index, first, first)


@every_index
def test_the_table_has_a_method_for_each_index(index):
    table = cv.contingency([0, 0, 0, 1, 1, 2], [0, 0, 1, 1, 1, 1])
    assert getattr(table, index.name)() == index.compute(table).value


def test_pair_indices_match_a_count_of_pairs():
    rng = np.random.default_rng(2)
    first, second = rng.integers(4, size=60), rng.integers(7, size=60)
    kinds = Counter(
        (first[i] == first[j], second[i] == second[j]) for i, j in combinations(range(60), 2)
    )
    together, split, merged, apart = kinds[1, 1], kinds[1, 0], kinds[0, 1], kinds[0, 0]
    assert cv.contingency(first, second).pairs == (together, split, merged, apart)
    confusion = [[2 * apart, 2 * merged], [2 * split, 2 * together]]
    assert cv.pair_confusion_matrix(first, second).tolist() == confusion
    assert cv.rand_score(first, second) == (together + apart) / 1770
    product_of_sides = (together + split) * (together + merged)
    assert cv.fowlkes_mallows_score(first, second) == pytest.approx(
        together / product_of_sides**0.5
    )
    chance, best = product_of_sides / 1770, together + (split + merged) / 2
    assert cv.adjusted_rand_score(first, second) == pytest.approx(
        (together - chance) / (best - chance)
    )


def test_bcubed_matches_a_mean_over_rows():
    for first, second in labelings():
        in_class, in_cluster = first == first[:, None], second == second[:, None]
        both = (in_class & in_cluster).sum(axis=1)
        p, r = (both / in_cluster.sum(axis=1)).mean(), (both / in_class.sum(axis=1)).mean()
        table = cv.contingency(first, second)
        assert (table.bcubed_precision(), table.bcubed_recall()) == pytest.approx((p, r), rel=1e-13)
        for beta, f in (0, p), (1, 2 * p * r / (p + r)), (2, 5 * p * r / (4 * p + r)), (1e200, r):
            assert cv.bcubed_score(first, second, beta=beta) == pytest.approx(f, rel=1e-13)


def test_bcubed_of_counts_beyond_64_bits():
    table = cv.Contingency.from_counts([[2**62, 2**62], [0, 2**62]])
    assert (table.bcubed_precision(), table.bcubed()) == pytest.approx((2 / 3, 2 / 3))


def test_information_matches_plain_entropies():
    for first, second in labelings():
        shared = plain.mutual_info(first, second)
        distance = plain.entropy(first) + plain.entropy(second) - 2 * shared
        assert cv.mutual_info_score(first, second) == pytest.approx(shared, abs=1e-12)
        assert cv.variation_of_information(first, second) == pytest.approx(distance, abs=1e-12)


def test_expectation_is_the_mean_over_shuffles():
    first, second = [0, 0, 0, 1, 1, 2], [0, 0, 0, 0, 1, 1]
    mean = np.mean([plain.mutual_info(first, order) for order in permutations(second)])
    table = cv.contingency_matrix(first, second)
    assert cv.expected_mutual_information(table, 6) == pytest.approx(mean, rel=1e-13)


@pytest.mark.parametrize(
    "table",
    [
        [[1, 0], [0, 1]],
        [[300, 200, 1], [100, 400, 7]],
        [[995, 2], [3, 0]],
        [[10**15, 3, 40], [5, 0, 1], [0, 2, 0]],
        np.eye(50, dtype=int) + np.eye(50, k=1, dtype=int),
    ],
)
def test_expectation_to_the_last_digits(table):
    table = cv.Contingency.from_counts(table)
    expected = exact_expectation(table.class_sizes.tolist(), table.cluster_sizes.tolist())
    assert table.expected_mutual_info() == pytest.approx(expected, rel=1e-13, abs=0)


@pytest.mark.parametrize("n", [4 * 10**6, 10**8, 13 * 10**7, 10**12, 2**64])
def test_expectation_of_large_even_tables(n):
    """Expanding in 1/n gives 1/(2n) + 3/(4n²), on both sides of the switch to moments."""
    expectation = cv.expected_mutual_information([[n // 4] * 2] * 2, n)
    assert expectation == pytest.approx((1 + 1.5 / n) / (2 * n), rel=1e-12, abs=0)


@pytest.mark.parametrize("average_method", AVERAGES)
def test_ami_among_near_singletons(average_method):
    """Each side joins one pair, and the two pairs coincide in 1 of n(n - 1)/2 shuffles."""
    n = 300_000
    first, second = np.maximum(np.arange(n), 1), np.minimum(np.arange(n), n - 2)
    score = cv.adjusted_mutual_info_score(first, second, average_method=average_method)
    assert score == pytest.approx(-1 / (n * (n - 1) / 2 - 1), abs=2e-15)


SHARED = {
    "rand_score": [{}],
    "adjusted_rand_score": [{}],
    "fowlkes_mallows_score": [{}],
    "mutual_info_score": [{}],
    "homogeneity_score": [{}],
    "completeness_score": [{}],
    "pair_confusion_matrix": [{}],
    "contingency_matrix": [{}, {"eps": 0.5}, {"dtype": np.float32}],
    "v_measure_score": [{}, {"beta": 0.3}],
    "homogeneity_completeness_v_measure": [{"beta": 2}],
    "normalized_mutual_info_score": [{"average_method": name} for name in AVERAGES],
    "adjusted_mutual_info_score": [{"average_method": name} for name in AVERAGES],
}


@pytest.mark.parametrize("name", SHARED)
def test_same_arguments_and_values_as_scikit_learn(name):
    ours, theirs = getattr(cv, name), getattr(pytest.importorskip("sklearn.metrics.cluster"), name)
    wanted = set(inspect.signature(theirs).parameters) - {"sparse"}
    assert wanted <= set(inspect.signature(ours).parameters)
    for (first, second), options in product(labelings(15), SHARED[name]):
        if all(1 < len(set(side)) < len(side) / 2 for side in (first, second)):
            expected = theirs(first, second, **options)
            assert ours(first, second, **options) == pytest.approx(expected, abs=1e-11)


ONE, SINGLES, HALVES = [0] * 4, [0, 1, 2, 3], [0, 0, 1, 1]


@pytest.mark.parametrize(
    ("method", "arguments", "first", "second", "expected"),
    [
        *[(name, (), ONE, ONE, 1) for name in ("ari", "nmi", "ami", "v_measure")],
        *[(name, (), SINGLES, SINGLES, 1) for name in ("ari", "ami", "fowlkes_mallows")],
        ("fowlkes_mallows", (), [0], [0], 1),
        ("fowlkes_mallows", (), HALVES, SINGLES, 0),
        *[(n, (a,), ONE, HALVES, 0) for n in ("nmi", "ami") for a in ("min", "geometric")],
        ("ami", ("min",), HALVES, SINGLES, 0),
        ("v_measure", (0,), ONE, HALVES, 0),
    ],
)
def test_zero_over_zero_is_announced(method, arguments, first, second, expected):
    with pytest.warns(cv.ConventionWarning, match="0/0"):
        assert getattr(cv.contingency(first, second), method)(*arguments) == expected


@pytest.mark.parametrize(
    ("method", "first", "second", "expected"),
    [
        ("homogeneity", ONE, HALVES, 1),
        ("completeness", HALVES, ONE, 1),
        ("rand", [0], [0], 1),
        ("fowlkes_mallows", ONE, ONE, 1),
        *[(name, SINGLES, SINGLES, 1) for name in ("nmi", "v_measure")],
        *[(name, ONE, SINGLES, 0) for name in ("ari", "nmi", "ami", "v_measure")],
        ("ami", HALVES, SINGLES, 0),
        ("v_measure", np.arange(21) % 3, np.arange(21) % 7, 0),
    ],
)
def test_exact_values_that_need_no_warning(method, first, second, expected):
    assert getattr(cv.contingency(first, second), method)() == expected


def test_thread_count_changes_no_bit():
    first, second = np.random.default_rng(0).zipf(1.5, size=(2, 1_500_000)) % 200
    scores = {cv.adjusted_mutual_info_score(first, second, n_jobs=count) for count in (1, 2)}
    assert len(scores) == 1


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: cv.rand_score([0, 1], [0]), "labels_true has 2 rows and labels_pred has 1"),
        (lambda: cv.rand_score([], []), "labels_true is empty"),
        (lambda: cv.rand_score(ONE, ONE, noise="drop"), "noise must be"),
        (lambda: cv.rand_score([1, 0], [-1, -1], noise="exclude"), "every row is left out"),
        (lambda: cv.rand_score(ONE, ONE, n_jobs=0), "n_jobs"),
        (lambda: cv.adjusted_mutual_info_score(ONE, ONE, average_method="x"), "average_method"),
        (lambda: cv.v_measure_score(ONE, ONE, beta=-1), "beta"),
        (lambda: cv.v_measure_score(ONE, ONE, beta=np.nan), "beta"),
        (lambda: cv.bcubed_score(ONE, ONE, beta=-1), "beta"),
        (lambda: cv.expected_mutual_information([[1, 2]], 4), "counts 3 rows"),
        (lambda: cv.mutual_info_score(None, None), "labels_true must be"),
    ],
)
def test_bad_arguments(call, message):
    with pytest.raises(ValueError, match=message):
        call()
