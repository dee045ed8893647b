"""The cluster tree, and sweeps as lines."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose
from test_plots import never_shown, tick_texts  # noqa: F401

import clusterval as cv

POINTS = np.arange(120.0) + 40 * (np.arange(120) // 30)
FINE = np.arange(120) // 30


def edges_and_nodes(figure):
    edges, nodes, *_ = figure.axes[0].collections
    places = [tuple(place) for place in nodes.get_offsets().tolist()]
    found = [tuple(places.index(tuple(end)) for end in ends) for ends in edges.get_segments()]
    return found, nodes


def test_tree_has_a_node_for_each_cluster_and_an_edge_for_shared_rows():
    result = cv.compare(POINTS, {"fine": np.array([*"dacb"])[FINE], "coarse": FINE == 3})
    figure = result.plot_tree()
    edges, nodes = edges_and_nodes(figure)
    assert tick_texts(figure.axes[0].yaxis) == ["coarse (k=2)", "fine (k=4)"]
    assert edges == [(0, 2), (0, 4), (0, 5), (1, 3)]
    assert_allclose(nodes.get_sizes() / nodes.get_sizes()[0] * 90, [90, 30, 30, 30, 30, 30])
    means = [result.reports[name].silhouette.clusters.mean for name in ("coarse", "fine")]
    assert_allclose(nodes.get_array(), np.concatenate(means))
    x = nodes.get_offsets()[:, 0]
    assert x[0] < x[1]
    assert x[3] > x[[2, 4, 5]].max()


@pytest.mark.parametrize("noise", [None, "exclude", "singletons"])
def test_noise_is_one_node(noise):
    noisy = np.where(FINE == 0, -1 - np.arange(120) % 2, FINE)
    figure = cv.compare(POINTS, {"a": FINE // 2, "b": noisy}, noise=noise).plot_tree()
    assert [text.get_text() for text in figure.axes[0].texts] == [*"01123", "noise"]
    assert edges_and_nodes(figure)[0] == [(0, 2), (0, 5), (1, 3), (1, 4)]


def test_names_in_a_large_tree_do_not_overlap():
    points = np.random.default_rng(0).normal(size=400)
    ranks = points.argsort().argsort()
    ks = np.geomspace(2, 40, 12).round().astype(int) + np.arange(12)[::-1] // 6
    figure = cv.compare(None, {f"run {i}": ranks * k // 400 for i, k in enumerate(ks)}).plot_tree()
    figure.draw_without_rendering()
    boxes = [text.get_window_extent() for text in figure.axes[0].texts]
    assert len(boxes) == ks.sum()
    assert not any(a.overlaps(b) for a, b in itertools.combinations(boxes, 2))


@pytest.mark.parametrize(
    ("names", "label", "lines"),
    [
        (["leiden_1.5", "leiden_0.25", "leiden_1"], "leiden", [[0.25, 1, 1.5]]),
        (["res-1", "res-2", "res-4"], "res", [[1, 2, 4]]),
        ([2, 3, 4], "labeling", [[2, 3, 4]]),
        ([f"a={a}, b={b}" for a in (5, 6) for b in (-1, 0, 2)], "b", [[-1, 0, 2]] * 2),
    ],
)
def test_a_sweep_is_a_line(names, label, lines):
    result = cv.compare(POINTS, {name: np.arange(120) % (i + 2) for i, name in enumerate(names)})
    ax = result.plot().axes[0]
    assert ax.get_xlabel() == label
    assert [line.get_xdata().tolist() for line in ax.lines if line.get_linestyle() == "-"] == lines
    drawn = np.concatenate([line.get_ydata() for line in ax.lines[:-1]])
    assert sorted(drawn) == sorted(each.scores["silhouette"] for each in result.reports.values())
