"""Input that is something else is refused, with advice that leads to the right answer."""

import numpy as np
import plain
import pytest
from scipy.spatial.distance import cdist

import clusterval as cv

X, LABELS = plain.gaussians(90, 3, 3)
RIGHT = cv.silhouette_score(X, LABELS)
DISTANCES = cdist(X, X)


@pytest.mark.parametrize("n_neighbors", [3, 20, 60])
@pytest.mark.parametrize("form", ["directed", "mean", "union", "connectivity"])
def test_a_dense_neighbour_graph(n_neighbors, form):
    graph = np.where(DISTANCES.argsort().argsort() <= n_neighbors, DISTANCES, 0)
    union = np.maximum(graph, graph.T)
    forms = {
        "directed": graph,
        "mean": (graph + graph.T) / 2,
        "union": union,
        "connectivity": union > 0,
    }
    with pytest.raises(ValueError, match="neighbour graph"):
        cv.silhouette_score(forms[form], LABELS, metric="precomputed")


def test_many_true_zeros_are_distances():
    coarse = np.sign(X[:, :2])
    found = cv.silhouette_score(cdist(coarse, coarse), LABELS, metric="precomputed")
    assert found == pytest.approx(cv.silhouette_score(coarse, LABELS))


@pytest.mark.parametrize("kind", [frozenset, set, tuple, list, np.array])
def test_lists_of_communities(kind):
    groups = [kind([0, 1, 2]), kind([3, 4, 5])]
    with pytest.raises(ValueError, match="label_of"):
        cv.normalized_mutual_info_score(groups, groups)


def test_tuples_are_still_labels():
    assert cv.rand_score([(0, "a"), (0, "b"), (1, "a")], [0, 1, 2]) == 1


@pytest.mark.parametrize("convert", [np.asarray, np.ndarray.tolist])
def test_label_images(convert):
    image = convert(LABELS.reshape(9, 10))
    with pytest.raises(ValueError, match="ravel"):
        cv.adjusted_rand_score(image, image)


@pytest.mark.parametrize("unit", ["M8[D]", "M8[ms]", "m8[ms]"])
@pytest.mark.parametrize("library", ["pandas", "polars", "pyarrow"])
def test_dates_are_not_features(library, unit):
    module = pytest.importorskip(library)
    columns = {"x": X[:, 0], "day": np.arange(90).astype(unit)}
    table = module.table(columns) if library == "pyarrow" else module.DataFrame(columns)
    with pytest.raises(ValueError, match="column 'day'"):
        cv.silhouette_score(table, LABELS)


@pytest.mark.parametrize("name", [None, "cell"])
def test_a_pandas_index_inside_an_arrow_table(name):
    pd, pa = pytest.importorskip("pandas"), pytest.importorskip("pyarrow")
    index = pd.Index(np.arange(90) ** 2, name=name)
    table = pa.table(pd.DataFrame(X, index, list("xyz")))
    labels = pa.table(pd.DataFrame({"cluster": LABELS}, index))
    for call in (
        lambda: cv.silhouette_score(table, LABELS),
        lambda: cv.silhouette_score(X, labels),
        lambda: cv.compare(X, labels),
    ):
        with pytest.raises(ValueError, match=r"index of the pandas frame.*drop_columns"):
            call()
    assert cv.silhouette_score(table.drop_columns([name or "__index_level_0__"]), LABELS) == RIGHT


class Endless:
    def __len__(self):
        return 3

    def __getitem__(self, position):
        raise AssertionError("walked")


@pytest.mark.parametrize(
    "call",
    [
        lambda value: cv.silhouette_score(value, [0, 0, 1]),
        lambda value: cv.silhouette_score([value] * 3, [0, 0, 1]),
        lambda value: cv.silhouette_score(value, [0, 0, 1], metric="precomputed"),
        lambda value: cv.silhouette_score([0, 1, 5], value),
        lambda value: cv.silhouette_score([0, 1, 5], [0, 0, 1], sample_weight=value),
        lambda value: cv.silhouette_score([0, 1, 5], [0, 0, 1], w=value),
        cv.Contingency.from_counts,
    ],
)
def test_an_unknown_container_is_not_walked(call):
    with pytest.raises(ValueError, match="Endless"):
        call(Endless())


def test_deep_lists_are_not_walked():
    nested = [0, 1]
    for _ in range(40):
        nested = [nested, nested]
    with pytest.raises(ValueError, match="nested"):
        cv.silhouette_score(nested, [0, 1])


@pytest.mark.parametrize("centre", [(48.8, 2.3), (1.3, 103.8)])
def test_degrees_under_haversine(centre):
    places = X[:, :2] / 100 + centre
    with pytest.raises(ValueError, match=r"numpy\.radians"):
        cv.silhouette_score(places, LABELS, metric="haversine")
    assert cv.silhouette_score(np.radians(places), LABELS, metric="haversine") > 0


@pytest.mark.parametrize(
    ("call", "meant"),
    [
        (lambda: cv.silhouette_score(X, LABELS, n_job=2), "n_jobs"),
        (lambda: cv.silhouette_score(X, LABELS, metric=lambda a, b: 1, n_job=2), "n_jobs"),
        (lambda: cv.evaluate(X, LABELS, refrence=LABELS), "reference"),
        (lambda: cv.evaluate(None, LABELS, LABELS, indice="ari"), "indices"),
        (lambda: cv.estimate_silhouette(X, LABELS, random_state=0), "rng"),
    ],
)
def test_a_mistyped_keyword(call, meant):
    with pytest.raises(TypeError, match=f"did you mean '{meant}'") as caught:
        call()
    assert "metric" not in str(caught.value)
