"""Cluster profiles, against a weighted correlation taken one cluster and one feature at a time."""

import io
import json
from datetime import date
from decimal import Decimal

import numpy as np
import odd_inputs as odd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import clusterval as cv

pd = pytest.importorskip("pandas")


def plain_effect(values, inside):
    """Pearson's correlation with membership, each side having a total weight of 1."""
    values, inside = values[~np.isnan(values)], inside[~np.isnan(values)]
    if inside.all() or not inside.any():
        return np.nan
    if np.ptp(values) == 0:
        return 0.0
    weights = np.where(inside, 1 / inside.sum(), 1 / (~inside).sum())
    covariance = np.cov(values, inside, aweights=weights)
    return covariance[0, 1] / np.sqrt(covariance[0, 0] * covariance[1, 1])


def plain_effects(X, labels):
    return np.array([[plain_effect(x, labels == c) for x in X.T] for c in np.unique(labels)])


def customers(seed=0, n=200):
    rng = np.random.default_rng(seed)
    labels = rng.choice(4, n, p=[0.5, 0.3, 0.15, 0.05])
    frame = pd.DataFrame(
        {
            "spend": rng.normal(100 + 80 * (labels == 0), 10),
            "visits": rng.poisson(2 + 20 * (labels == 1)).astype(float),
            "plan": np.where(labels == 2, "gold", rng.choice(["free", "basic"], n)),
            "town": np.where(labels == 3, rng.integers(1, 30, n).astype(str), "0"),
        }
    )
    return frame.mask(rng.random(frame.shape) < 0.05), labels


@pytest.mark.parametrize("seed", range(8))
def test_numbers_in_any_layout(seed, many_cores):
    rng = np.random.default_rng(seed)
    n, d, k = rng.integers(30, 700), rng.integers(1, 40), rng.integers(2, 20)
    labels = rng.integers(k, size=n)
    X = (rng.normal(size=(n, d)) + labels[:, None] * rng.normal(size=d)).astype("efd"[seed % 3])
    X[rng.random(X.shape) < 0.3] = 0
    X[rng.random(X.shape) < 0.2] = np.nan
    values, found = X.astype(float), cv.cluster_profiles(X, labels)
    assert_allclose(found.effects, plain_effects(values, labels), atol=1e-12)
    groups = pd.DataFrame(values).groupby(labels)
    assert_allclose(found.means, groups.mean(), atol=1e-12)
    assert_array_equal(found.counts, groups.count())
    rest = [pd.DataFrame(values[labels != c]).mean() for c in found.names]
    assert_allclose(found.rest_means, rest, atol=1e-12)
    for layout in odd.LAYOUTS:
        assert_array_equal(cv.cluster_profiles(layout(X), labels).effects, found.effects)
    stored = cv.cluster_profiles(sparse.coo_array(values), labels)
    for name in "effects", "means", "rest_means", "counts":
        assert_allclose(getattr(stored, name), getattr(found, name), atol=1e-12)


def test_threads_change_no_bit(many_cores):
    X, labels = np.random.default_rng(0).normal(size=(3000, 300)), np.arange(3000) % 20
    for given in X, sparse.csr_array(X):
        one, many = (cv.cluster_profiles(given, labels, n_jobs=n).effects for n in (1, 4))
        assert_array_equal(one, many)
        assert_allclose(one[:, -3:], plain_effects(X[:, -3:], labels), atol=1e-12)


@pytest.mark.parametrize("seed", range(4))
def test_categories_are_features_of_zeros_and_ones(seed):
    frame, labels = customers(seed)
    found = cv.cluster_profiles(frame, labels)
    for j in 2, 3:
        column = frame.iloc[:, j]
        dummies = pd.get_dummies(column, dtype=float).mask(column.isna(), axis=0)
        effects = pd.DataFrame(plain_effects(dummies.to_numpy(), labels), columns=dummies.columns)
        assert_allclose(abs(found.effects[:, j]), effects.abs().max(axis=1))
        for c, category in enumerate(found.categories[:, j]):
            assert found.effects[c, j] == pytest.approx(effects[category][c])
            assert found.means[c, j] == pytest.approx(dummies[category][labels == c].mean())
            assert found.rest_means[c, j] == pytest.approx(dummies[category][labels != c].mean())
            assert found.commonest[c, j] == column[labels == c].mode()[0]
    assert [top[0] for top in found.top_features.values()] == list(frame.columns)
    assert (found.categories[3, 3], found.effects[3, 3]) == ("0", -1)


def test_a_yes_or_no_has_one_effect_however_it_is_written():
    labels, yes = np.arange(90) % 3, np.random.default_rng(0).random(90) < 0.4
    frame = pd.DataFrame({"flag": yes, "number": 7.0 * yes, "text": np.where(yes, "y", "n")})
    effects = cv.cluster_profiles(frame, labels).effects
    assert_allclose(effects[:, 1], effects[:, 0])
    assert_allclose(effects[:, 2], abs(effects[:, 0]))


@pytest.mark.parametrize("library", ["polars", "pyarrow", "nullable", "arrow types", "objects"])
def test_every_kind_of_table(library):
    pyarrow, polars = pytest.importorskip("pyarrow"), pytest.importorskip("polars")
    frame, labels = customers()
    frame["member"] = (frame.spend > 150).astype(object).mask(frame.spend.isna())
    frame["price"] = [Decimal(i % 7) for i in range(len(frame))]
    frame["vector"] = [[i % 5, i % 3] for i in range(len(frame))]
    frame["plan"] = frame.plan.astype("category")
    expected, table = cv.cluster_profiles(frame, labels), pyarrow.table(frame)
    assert expected.features.tolist()[-3:] == ["price", "vector[0]", "vector[1]"]
    given = {
        "polars": lambda: polars.from_arrow(table),
        "pyarrow": lambda: pyarrow.concat_tables([table[:50], table[50:]]),
        "nullable": frame.convert_dtypes,
        "arrow types": lambda: table.to_pandas(types_mapper=pd.ArrowDtype),
        "objects": lambda: frame.astype(object),
    }[library]()
    found = cv.cluster_profiles(given, labels)
    assert_allclose(found.effects, expected.effects)
    assert found.top_features == expected.top_features


@pytest.mark.parametrize(("scale", "shift"), [(2.0**900, 0), (2.0**-900, 0), (1, 2.0**45)])
def test_units_and_origin_do_not_matter(scale, shift):
    X, labels = np.random.default_rng(0).integers(50, size=(90, 3)), np.arange(90) % 3
    found, expected = (cv.cluster_profiles(x, labels) for x in (X * scale + shift, X))
    assert_allclose(found.effects, expected.effects, atol=1e-12)
    assert_allclose(found.means, expected.means * scale + shift)


def test_constant_empty_and_unique_features_do_not_lead():
    labels = np.arange(300) % 3
    frame = pd.DataFrame({"same": 0.1, "none": None, "id": map(str, range(300)), "x": labels**2})
    frame["partial"] = np.where(labels == 0, None, "a")
    found = cv.cluster_profiles(frame, labels)
    assert found.top_features[0] == ["x", "id", "same"]
    assert_array_equal(found.effects[:, 0], 0)
    assert found.notes == ("Skipped 400 missing values, in none, partial.",)


def test_noise_is_left_out_unless_asked_for():
    frame, labels = customers()
    noisy, kept = np.where(labels == 3, -1, labels), labels != 3
    found = cv.cluster_profiles(frame, noisy)
    assert_array_equal(found.effects, cv.cluster_profiles(frame[kept], labels[kept]).effects)
    assert found.coverage == kept.mean()
    assert "Noise is left out" in repr(found)
    assert_array_equal(cv.cluster_profiles(frame, labels, noise_label=3).effects, found.effects)
    assert list(cv.cluster_profiles(frame, noisy, noise="cluster").top_features) == [-1, 0, 1, 2]


def test_frame_text_and_json():
    found = cv.cluster_profiles(*customers())
    table = found.to_frame()
    assert table.loc[2].index.tolist() == found.top_features[2]
    assert table.loc[(2, "plan"), ["effect", "mean", "category"]].tolist() == [1, 1, "gold"]
    assert "plan = gold" in repr(found)
    assert json.loads(json.dumps(found.to_dict(), allow_nan=False))["features"][0] == "spend"


def test_feature_names():
    X, labels = sparse.csr_array(np.eye(3)[[0, 1, 2, 2]]), [0, 1, 2, 2]
    found = cv.cluster_profiles(X, labels, feature_names=pd.Index(["CD3", "CD4", "CD8"]))
    assert [top[0] for top in found.top_features.values()] == ["CD3", "CD4", "CD8"]
    with pytest.raises(ValueError, match="each of the 3 features"):
        cv.cluster_profiles(X, labels, feature_names=["CD3"])


@pytest.mark.parametrize(
    ("column", "message"),
    [
        ([1, 2, np.inf, 4], "'x' of X contains infinity"),
        ([1, "?", None, 4], "holds numbers, but row 1 is '\\?'"),
        (pd.date_range("2020", periods=4), "'x' of X is of type datetime"),
        ([date(2020, 1, 1)] * 4, "'x' of X is of type date"),
        ([[1, 2], [1, 2], [1], [1, 2]], "list in row 2, column 'x'"),
        ([["a"]] * 4, "list of text"),
        ([None] * 4, "every value of X is missing"),
    ],
)
def test_what_cannot_be_read_is_refused(column, message):
    with pytest.raises(ValueError, match=message):
        cv.cluster_profiles(pd.DataFrame({"x": column}), [0, 0, 1, 1])


def test_labels_must_pair_and_have_two_clusters():
    frame, labels = customers()
    with pytest.raises(ValueError, match="share keys"):
        cv.cluster_profiles(frame, pd.Series(labels)[::-1])
    with pytest.raises(ValueError, match="lengths"):
        cv.cluster_profiles(frame, labels[1:])
    with pytest.raises(cv.UndefinedScoreError, match="1 cluster;"):
        cv.cluster_profiles(frame, 0 * labels)


def test_the_heat_map_shows_the_effects_and_keeps_text_as_typed():
    pytest.importorskip("matplotlib").use("Agg")
    pyplot = pytest.importorskip("matplotlib.pyplot")
    frame, labels = customers()
    frame = frame.replace("gold", r"$\oops{$").rename(columns={"spend": r"$\bad{$"})
    found = cv.cluster_profiles(frame, labels)
    figure = found.plot()
    figure.savefig(io.BytesIO(), format="raw", dpi=30)
    ax = figure.axes[0]
    assert ax.get_title()
    assert [label.get_text() for label in ax.get_yticklabels()] == list(frame.columns)
    assert_array_equal(ax.images[0].get_array(), found.effects.T)
    wide = cv.cluster_profiles(np.eye(200), np.arange(200) // 2).plot().axes[0]
    assert "60 of 200 features; the largest 60 of 100 clusters" in wide.get_title()
    pyplot.close("all")
