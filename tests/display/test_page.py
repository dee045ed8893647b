"""The HTML page is whole in itself, is in the promised order, and keeps text as text."""

import base64
import gc
import weakref
from html.parser import HTMLParser
from pathlib import Path
from xml.etree import ElementTree

import command
import numpy as np
import pytest
from test_plots import CODES, NAMES, RESULTS, X, pyplot

import clusterval as cv

PARTS = {
    "silhouette": lambda: cv.silhouette(X, NAMES[CODES]),
    "clusters": lambda: cv.silhouette(X, NAMES[CODES]).clusters,
    "estimate": lambda: cv.estimate_silhouette(X, NAMES[CODES], rng=0),
    "dbcv": lambda: cv.dbcv(X, NAMES[CODES]),
    "dispersion": lambda: cv.dispersion(X, NAMES[CODES]),
    "matching": lambda: cv.contingency(NAMES[CODES], CODES).matching(),
    "best": lambda: cv.contingency(NAMES[CODES], CODES).best_clusters(),
    "profiles": lambda: cv.cluster_profiles(X, NAMES[CODES], feature_names=NAMES),
    "no plot": lambda: cv.evaluate(X, NAMES[CODES], indices="dunn"),
    "labels alone": lambda: cv.compare(None, {"<b>": CODES, "b": CODES % 2}),
    "one cluster": lambda: cv.structure_test(X, lambda X: np.zeros(len(X))),
}
TAGS = "html head meta style title body h1 h2 div p ul li figure figcaption img"
TAGS += " table thead tbody tr th td"


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.texts, self.sources = set(), [], []
        self.feed(Path(path).read_text("utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.sources += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.texts += [data] * bool(data.strip())


@pytest.mark.parametrize("kind", RESULTS | PARTS)
def test_every_result_makes_a_page(kind, tmp_path):
    result = (RESULTS | PARTS)[kind]()
    result.to_html(tmp_path / "page.html")
    page = Page(tmp_path / "page.html")
    assert page.tags <= set(TAGS.split())
    assert all(source.startswith("data:image/svg+xml") for source in page.sources)
    assert page.sources or kind not in RESULTS
    assert page.texts[-2:] == ["clusterval", cv.__version__]
    assert pyplot.get_fignums() == []


def test_every_kind_of_result_has_a_title():
    kinds = [each for each in map(vars(cv).get, cv.__all__) if isinstance(each, type)]
    untitled = [
        kind for kind in kinds if issubclass(kind, cv.Result) and "_title" not in vars(kind)
    ]
    assert untitled == [cv.Result]


def test_the_order_and_the_settings(tmp_path):
    report = cv.evaluate(X, np.append(NAMES[CODES][1:], "alone"), metric="minkowski", p=3, n_jobs=1)
    for name in "ab":
        report.to_html(tmp_path / name)
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes()
    texts = Page(tmp_path / "a").texts
    assert texts[3].startswith(f"By the silhouette, {report.silhouette.score:.2f}")
    headings = ["Plots", "Tables", "Notes", "Settings"]
    assert [text for text in texts if text in headings] == headings
    assert set(NAMES) <= set(texts)
    assert report.silhouette.settings == report.settings
    assert report.settings == {
        "function": "evaluate",
        "X": "ndarray of 60 x 3",
        "labels": "ndarray of 60",
        "metric": "minkowski",
        "confidence": 0.95,
        "p": 3,
    }


def test_a_wide_table_is_whole_and_any_script_is_drawn(tmp_path):
    names = np.array([f"细胞\x01 of the kind that is numbered {i}" for i in range(30)])
    labels = names[np.arange(60) % 30]
    cv.evaluate(None, labels, labels).to_html(tmp_path / "page.html")
    page = Page(tmp_path / "page.html")
    assert "..." not in page.texts
    drawing = ElementTree.fromstring(base64.b64decode(page.sources[0].partition(",")[2]))
    assert any("细胞" in text for text in drawing.itertext())


def test_the_verdict_of_profiles_says_which_way():
    rows = [[30, "gold"], [32, "gold"], [55, "free"], [59, "gold"]]
    profiles = cv.cluster_profiles(rows, [*"aabb"], feature_names=["age", "plan"])
    assert profiles._verdict()[1].startswith("Cluster a: age is lower; plan is ")


def test_settings_do_not_keep_the_data_alive():
    points = X.copy()
    report, watched = cv.evaluate(points, CODES), weakref.ref(points)
    del points
    gc.collect()
    assert watched() is None
    assert report.settings["X"] == "ndarray of 60 x 3"


def test_the_command_writes_a_page(tmp_path, monkeypatch, capsys):
    pytest.importorskip("pyarrow")
    run = command.in_a_new_folder(tmp_path, monkeypatch, capsys)
    run.text(f"{command.SCORE} --html report.html")
    assert {"a.csv", "x, y, z", "group"} <= set(Page("report.html").texts)
    assert "name an .html file" in run.error(f"{command.SCORE} --html report.pdf")
