"""Runs the tutorial's code. As a script, remakes its images in docs/images."""

import contextlib
import io
import re
from pathlib import Path

import pytest

DOCS = Path(__file__).resolve().parent.parent / "docs"


def run_tutorial(folder):
    """Run every block in `folder`. Return the variables, and what each block printed and shows."""
    page = (DOCS / "tutorial.md").read_text(encoding="utf-8")
    variables, outputs = {}, []
    for code, shown in re.findall(r"```python\n(.*?)```(?:\s*```text\n(.*?)```)?", page, re.S):
        with contextlib.chdir(folder), contextlib.redirect_stdout(io.StringIO()) as printed:
            exec(code, variables)
        outputs.append((printed.getvalue(), shown))
    return variables, outputs


def test_the_tutorial_runs_and_its_story_holds(tmp_path):
    pytest.importorskip("sklearn")
    pyplot = pytest.importorskip("matplotlib.pyplot")
    pyplot.switch_backend("Agg")
    found, outputs = run_tutorial(tmp_path)
    pyplot.close("all")
    # Digits and picks may move with the version of k-means, so the openings are compared.
    for printed, shown in outputs:
        assert re.findall("[a-z]+", printed)[:5] == re.findall("[a-z]+", shown)[:5]
    assert "very different scales" in found["first"].notes[-1]
    best = [choice.best_k for choice in found["choices"].values()]
    assert best == [3, 3, 3, 1]
    assert found["test"].pvalue == 0.01
    assert found["stable"].jaccard.min() > 0.9
    assert found["check"].pairwise_ari[:3, :3].min() > 0.8
    assert all((DOCS / "images" / image.name).exists() for image in tmp_path.glob("*.png"))


if __name__ == "__main__":
    import matplotlib

    matplotlib.use("Agg")
    matplotlib.rcParams["savefig.dpi"] = 80
    for printed, _ in run_tutorial(DOCS / "images")[1]:
        print(printed)
