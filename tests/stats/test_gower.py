"""Mixed tables: Gower's distance against its definition, categories, and columns of lists."""

import numpy as np
import plain
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import clusterval as cv
from clusterval._stats.distances import select, sorted_features

pd = pytest.importorskip("pandas")


def mixed(n=150, k=4, missing=0.0, seed=0):
    """A frame of every kind of column, its labels, and the columns as the definition reads them."""
    rng = np.random.default_rng(seed)
    labels = rng.permutation(n) % k
    columns = {
        "spend": rng.normal(1e6 + 30 * labels, 10),
        "visits": rng.poisson(1 + labels).astype(float),
        "plan": np.array(["free", "basic", "gold"], object)[(labels + rng.poisson(0.3, n)) % 3],
        "zone": rng.choice([10, 20, 500], n).astype(object),
        "member": 1.0 * (rng.random(n) < 0.3),
        "same": np.full(n, 7.0),
    }
    for name in "visits", "plan", "zone", "member":
        columns[name][rng.random(n) < missing] = np.nan
    frame = pd.DataFrame(columns).astype({"zone": "category", "member": "boolean"})
    return frame, labels, list(columns.values())


def expected(columns, labels, w=None):
    return plain.silhouette_parts(plain.gower(columns, w), labels)


@pytest.mark.parametrize("cost", [0, np.inf], ids=["features", "pairs"])
@pytest.mark.parametrize("missing", [0, 0.2])
@pytest.mark.parametrize(("k", "w"), [(3, None), (40, [3, 0, 0.5, 1, 2, 1])])
def test_definition(k, w, missing, cost, isa, monkeypatch):
    monkeypatch.setattr(select, "scan_cost", lambda rows, k: cost)
    monkeypatch.setattr(sorted_features, "SCAN_VALUES", 1)  # Four features at a time.
    frame, labels, columns = mixed(k=k, missing=missing)
    before, found = frame.copy(), cv.silhouette(frame, labels, metric="gower", w=w)
    assert_allclose([found.values, found.a, found.b], expected(columns, labels, w)[:3], atol=1e-12)
    assert frame.equals(before)


@pytest.mark.parametrize("missing", [0, 0.2])
def test_every_container(missing):
    pyarrow, polars = pytest.importorskip("pyarrow"), pytest.importorskip("polars")
    frame, labels, columns = mixed(missing=missing)
    frame["zone"] = frame.zone.cat.rename_categories(str)
    table, objects = pyarrow.table(frame), frame.to_numpy(object)
    for X in table, polars.from_arrow(table), frame.convert_dtypes(), objects, objects.tolist():
        found = cv.silhouette_samples(X, labels, metric="gower")
        assert_allclose(found, expected(columns, labels)[0], atol=1e-12)


@pytest.mark.parametrize("missing", [0, 0.1])
def test_threads_change_no_bit_and_tol_holds(missing, many_cores):
    frame, labels, _ = mixed(3000, missing=missing)
    one, many = (cv.silhouette_samples(frame, labels, metric="gower", n_jobs=n) for n in (1, 4))
    assert_array_equal(one, many)
    near = cv.silhouette_samples(frame, labels, metric="gower", tol=0.05, rng=0)
    assert np.quantile(abs(near - one), 0.99) < 0.05


def test_complete_rows_need_no_pairs(monkeypatch):
    frame, labels, _ = mixed(5000)
    score = cv.silhouette_score(frame, labels, metric="gower")
    monkeypatch.setattr(select.ByPairs, "__call__", None)
    frame = frame.assign(empty=np.nan, unused=np.where(labels, 1, np.nan))
    assert cv.silhouette_score(frame, labels, metric="gower", w={"unused": 0}) == score


def test_weights_by_name_and_units():
    frame, labels, columns = mixed()
    frame = frame.assign(spend=np.ldexp(frame.spend, 1000), visits=np.ldexp(frame.visits, -1070))
    for w in {"plan": 3, "spend": 2}, pd.Series({"plan": 3, "spend": 2}):
        found = cv.silhouette_samples(frame, labels, metric="gower", w=w)
        assert_allclose(found, expected(columns, labels, [2, 1, 3, 1, 1, 1])[0], atol=1e-12)


def test_reports():
    frame, labels, columns = mixed(missing=0.1)
    labelings = {"fine": labels, "coarse": labels // 2, "noisy": np.where(labels, labels, -1)}
    for name, report in cv.compare(frame, labelings, metric="gower").reports.items():
        kept = labelings[name] >= 0
        score = expected([x[kept] for x in columns], labelings[name][kept])[0].mean()
        assert report.scores["silhouette"] == pytest.approx(score, abs=1e-12)
    report = cv.evaluate(frame, labels, indices="all", metric="gower")
    assert np.isnan(report.scores["calinski_harabasz"])
    assert "mixed table" in " ".join(report.notes)


@pytest.mark.parametrize(
    ("X", "options", "message"),
    [
        ([[1, None], [None, "a"], [2, "a"], [3, "b"]], {}, "row 0 and row 1 .* present in both"),
        ([[1], [np.inf], [2], [3]], {}, "infinity"),
        ([[np.nan]] * 4, {}, "only missing"),
        ([[1, "a"]] * 4, {"w": {"age": 2}}, "w names 'age'"),
        ([[1, "a"]] * 4, {"w": [1, -1]}, "0 or more"),
        (sparse.eye_array(4), {}, "toarray"),
        (1 - np.eye(4), {}, "holds distances"),
    ],
)
def test_refusals(X, options, message):
    with pytest.raises(ValueError, match=message):
        cv.silhouette_score(X, [0, 0, 1, 1], metric="gower", **options)


def test_hamming_takes_categories():
    frame, labels, columns = mixed()
    matrix = np.mean([x[:, None] != x for x in columns], axis=0)
    for X in frame, frame.to_numpy(str):
        found = cv.silhouette_samples(X, labels, metric="hamming")
        assert_allclose(found, plain.silhouette_parts(matrix, labels)[0], atol=1e-12)
    with pytest.raises(ValueError, match="NaN"):
        cv.silhouette_score(frame.assign(plan=frame.plan.shift()), labels, metric="hamming")


def test_other_distances_point_to_gower():
    frame, labels, _ = mixed()
    for X in frame, frame.convert_dtypes(), frame.to_numpy(object):
        with pytest.raises(ValueError, match="metric='gower'"):
            cv.silhouette_score(X, labels)


def test_a_column_of_lists_is_that_many_features():
    pyarrow, polars = pytest.importorskip("pyarrow"), pytest.importorskip("polars")
    X, labels = plain.gaussians(60, 4, 3)
    X[:, 2] *= 100
    frame = pd.DataFrame({"x": X[:, 0], "vector": list(X[:, 1:])})
    table, scores = pyarrow.table(frame), cv.evaluate(X, labels).scores
    fixed = polars.DataFrame({"x": X[:, 0], "vector": X[:, 1:]})
    for given in frame, table, polars.from_arrow(table), fixed, fixed.to_arrow():
        report = cv.evaluate(given, labels)
        assert report.scores == scores
        assert "feature vector[1] spreads" in " ".join(report.notes)
    for column in frame.vector, frame.vector.map(list), table["vector"], fixed["vector"]:
        assert cv.silhouette_score(column, labels) == cv.silhouette_score(X[:, 1:], labels)
    with pytest.raises(ValueError, match="list in row 59, column 'vector'"):
        cv.silhouette_score(frame.assign(vector=[*X[1:], None]), labels)
    with pytest.raises(ValueError, match="column 'name'"):
        cv.silhouette_score(frame.assign(name="a"), labels)
