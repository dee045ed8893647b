"""Runs the tutorial's code. As a script, remakes the images in docs/images."""

import re

import pytest
from test_examples import ROOT, run_page

DOCS = ROOT / "docs"


def figures(text):
    return sorted(map(float, re.findall(r"\d+\.?\d*", text)))


def test_the_tutorial_runs_and_its_story_holds(tmp_path):
    found, outputs = run_page(DOCS / "tutorial.md", tmp_path)
    for printed, shown in outputs:
        assert re.findall("[a-z]+", printed) == re.findall("[a-z]+", shown)
        # Another version of k-means may number the clusters anew, or move a few wines.
        assert figures(printed) == pytest.approx(figures(shown), rel=0.05, abs=0.01)
    assert found["first"].scores["silhouette"] == pytest.approx(0.5711, abs=5e-5)
    assert found["report"].scores["silhouette"] == pytest.approx(0.2849, abs=5e-5)
    assert "very different scales" in found["first"].notes[-1]
    best = [choice.best_k for choice in found["choices"].values()]
    assert best == [3, 3, 3, 1]
    assert found["test"].pvalue < 0.05
    assert found["stable"].jaccard.min() > 0.9
    assert found["check"].pairwise_ari[:3, :3].min() > 0.8
    assert all((DOCS / "images" / image.name).exists() for image in tmp_path.glob("*.png"))


if __name__ == "__main__":
    import matplotlib

    matplotlib.rcParams["savefig.dpi"] = 80
    for page in "tutorial.md", "reports.md", "examples/single-cell.md":
        for printed, _ in run_page(DOCS / page, DOCS / "images")[1]:
            print(printed)
    (DOCS / "images" / "report.html").unlink()
