"""The plots draw what the results hold, stay legible, and show labels as typed."""

import io
import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose

import clusterval as cv

matplotlib = pytest.importorskip("matplotlib")
pytest.importorskip("sklearn")
matplotlib.use("Agg")
pyplot = pytest.importorskip("matplotlib.pyplot")

# As mathtext, the first of these cannot be parsed and would fail the drawing.
NAMES = np.array([r"$\oops{$", "$x$", "<b>"])
CODES = np.arange(60) % 3
X = np.random.default_rng(0).normal(size=(60, 3)) + 4 * np.eye(3)[CODES]


def slabs(X, k):
    return X[:, 0].argsort().argsort() * k // len(X)


def by_name(X):
    return NAMES[X.argmax(axis=1)]


RESULTS = {
    "report": lambda: cv.evaluate(X, NAMES[CODES]),
    "table": lambda: cv.evaluate(None, NAMES[CODES], NAMES[CODES]),
    "comparison": lambda: cv.compare(
        X, dict(zip(NAMES, [CODES, CODES % 2, CODES * 0], strict=True))
    ),
    "stability": lambda: cv.stability(X, by_name, 5, rng=0),
    "choice": lambda: cv.choose_k(X, slabs, range(1, 5), n_references=3, rng=0),
    "gap": lambda: cv.gap_statistic(X, slabs, range(1, 5), n_references=3, rng=0),
    "strength": lambda: cv.prediction_strength(X, slabs, range(1, 5), n_splits=2, rng=0),
    "structure": lambda: cv.structure_test(X, by_name, rng=0),
    "uniform structure": lambda: cv.structure_test(X, by_name, 5, against="uniform", rng=0),
    "separation": lambda: cv.separation(X, NAMES[CODES]),
    "tuning": lambda: cv.tune(X, slabs, {"k": [2, 3]}, stability=True, n_resamples=2, rng=0),
}


@pytest.fixture(autouse=True)
def never_shown(monkeypatch):
    monkeypatch.setattr(pyplot, "show", lambda: pytest.fail("a plot was shown"))
    yield
    pyplot.close("all")


def tick_texts(axis):
    return [label.get_text() for label in axis.get_ticklabels()]


@pytest.mark.parametrize("kind", RESULTS)
def test_every_result_plots_and_prints(kind):
    result = RESULTS[kind]()
    own = result.plot()
    own.savefig(io.BytesIO(), format="raw", dpi=30)
    if kind in ("report", "table", "comparison", "stability"):
        assert tick_texts(own.axes[0].yaxis) == NAMES.tolist()
    figure, ax = pyplot.subplots()
    assert result.plot(ax=ax) is figure
    assert len(pyplot.get_fignums()) == 2
    assert any(panel.has_data() for panel in figure.axes)
    assert "<b>" not in result._repr_html_()


def test_silhouette_bars_are_sorted_within_clusters():
    result = cv.silhouette(X, np.where(np.arange(60) < 4, -1, CODES), noise="exclude")
    ax = result.plot().axes[0]
    for code, path in enumerate(ax.collections[0].get_paths()):
        assert_allclose(
            path.vertices[1:-2:2, 0], np.sort(result.values[result.codes == code])[::-1]
        )
    assert ax.lines[-1].get_xdata()[0] == result.score


def test_many_points_are_thinned_but_keep_their_extremes():
    points = np.random.default_rng(0).normal(size=30_000)
    result = cv.silhouette(points, np.append(np.arange(29_998) % 2, [2, 2]))
    paths = result.plot().axes[0].collections[0].get_paths()
    assert sum(len(path.vertices) for path in paths) < 7000
    for code, path in enumerate(paths):
        own = result.values[result.codes == code]
        assert_allclose(path.vertices[[1, -3], 0], [own.max(), own.min()])


def test_heat_map_is_ordered_by_the_matching():
    table = cv.contingency(list("aaabbbcc"), [2, 2, 2, 0, 0, 3, 1, 1])
    ax = table.plot().axes[0]
    assert tick_texts(ax.xaxis) == ["2", "0", "1", "3"]
    assert_allclose(ax.images[0].get_array(), [[1, 0, 0, 0], [0, 2 / 3, 0, 1 / 3], [0, 0, 1, 0]])


def test_a_huge_table_shows_its_largest_groups():
    labels = np.append(np.arange(50_000), [49_999] * 5)
    ax = cv.contingency(labels, labels).plot().axes[0]
    assert np.array_equal(ax.images[0].get_array(), np.eye(200))
    assert "of 50,000 classes" in ax.get_title()


@pytest.mark.parametrize("kind", ["silhouette", "table"])
def test_a_hundred_names_do_not_overlap(kind):
    labels = np.arange(1000) % 100
    result = cv.silhouette(labels + X.ravel()[:100].repeat(10), labels)
    figure = (result if kind == "silhouette" else cv.contingency(labels, labels)).plot()
    figure.draw_without_rendering()
    boxes = [label.get_window_extent() for label in figure.axes[0].get_yticklabels()]
    assert len(boxes) == 100
    assert not any(a.overlaps(b) for a, b in itertools.pairwise(boxes))


def test_picks_and_error_bars_are_marked():
    choice, gap = RESULTS["choice"](), RESULTS["gap"]()
    for ax, pick in zip(choice.plot().axes, choice.picks.values(), strict=True):
        assert [line.get_xdata()[0] for line in ax.lines[-2:]] == [pick, choice.best_k]
    bars = np.array(gap.plot().axes[0].collections[0].get_segments())[:, :, 1]
    assert_allclose(bars, np.column_stack([gap.gap - gap.se, gap.gap + gap.se]))
    with pytest.raises(ValueError, match="6 panels"):
        choice.plot(pyplot.subplots(2)[1])


def test_a_valley_is_drawn_from_its_profile_under_the_names_as_typed():
    result = cv.separation(X, np.array(["_a", "$x$", r"$\oops{$"])[CODES])
    panels = result.plot().axes
    for panel, pair, profile in zip(panels, result.pairs, result.profiles, strict=True):
        assert [text.get_text() for text in panel.get_legend().get_texts()] == pair.tolist()
        assert_allclose(panel.patches[1].get_data().values, profile[:2].sum(axis=0))


def test_the_deciding_index_is_marked():
    result = RESULTS["comparison"]()
    titles = dict(zip(result.ranks, (ax.get_title() for ax in result.plot().axes), strict=True))
    assert [index for index, title in titles.items() if title == "decides"] == [result.by]


@pytest.mark.parametrize("kind", RESULTS)
def test_every_plot_has_a_title(kind):
    figure = RESULTS[kind]().plot()
    assert figure.get_suptitle() or figure.axes[0].get_title()


def test_the_silhouette_plot_gives_sizes_and_means():
    result = cv.silhouette(X[5:], CODES[5:])
    beside = result.plot().axes[0].child_axes[0]
    means = result.clusters.mean
    assert tick_texts(beside.yaxis) == [
        f"n={n}, mean {means[i]:.2f}" for i, n in enumerate([18, 18, 19])
    ]


def test_noise_is_off_the_diagonal():
    ax = cv.contingency(list("aabbbcc"), [5, 5, -1, -1, -1, -1, 5]).plot().axes[0]
    assert tick_texts(ax.xaxis) == ["5", "-1 (noise)"]
    assert_allclose(ax.images[0].get_array(), [[1, 0, 0, 0], [0, 0, 0, 1], [0.5, 0, 0, 0.5]])


def test_a_notebook_that_shows_a_figure_does_not_show_it_again(monkeypatch):
    figure = RESULTS["report"]().plot()
    figure._repr_html_()
    assert pyplot.get_fignums() == [figure.number]
    monkeypatch.setattr(pyplot, "get_backend", lambda: "module://matplotlib_inline.backend_inline")
    figure._repr_html_()
    assert pyplot.get_fignums() == []
