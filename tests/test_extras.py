"""With only the required packages, the core works and each optional feature names its extra."""

import os
import re
from importlib import metadata
from pathlib import Path

import plain
import pytest

import clusterval

FEATURES = {
    "cv.silhouette(X, labels).to_frame()": "frames",
    "cv.contingency(labels, labels).to_frame()": "frames",
    "cv.evaluate(X, labels).to_frame()": "frames",
    "cv.silhouette(X, labels).plot()": "plot",
    "cv.contingency(labels, labels).plot()": "plot",
    "cv.compare(X, {'a': labels}).plot()": "plot",
    "cv.choose_k(X)": "select",
    "cv.gap_statistic(X)": "select",
    "cv.prediction_strength(X)": "select",
    "cv.stability(X, lambda X: X[:, 0] > 0)": "select",
    "cv.structure_test(X, lambda X: X[:, 0] > 0)": "select",
}

PRELUDE = """
from importlib import metadata
for module, distributions in metadata.packages_distributions().items():
    if not {"fast-clusterval", "numpy", "scipy", "tqdm", "colorama"} & set(distributions):
        if module not in sys.stdlib_module_names | {"clusterval", "plain", "__pycache__"}:
            sys.modules.setdefault(module, None)
import numpy as np, plain, clusterval as cv
X, labels = plain.gaussians(60, 2, 3)
"""


def test_the_core_needs_no_extra():
    source = """
from clusterval._indices.registry import INDICES
report = cv.evaluate(X, labels, reference=labels, indices=list(INDICES), progress=True)
print(report.to_dict()["scores"].keys() == INDICES.keys(), report.scores["ari"])
"""
    assert plain.in_new_interpreter(PRELUDE + source) == "True 1.0"


def test_each_feature_names_its_extra():
    source = f"""
for feature in {list(FEATURES)}:
    try:
        eval(feature)
    except ImportError as error:
        print(str(error).partition("from the ")[2])
"""
    named = plain.in_new_interpreter(PRELUDE + source).splitlines()
    advice = {
        "frames": 'pip install "pandas"',
        "plot": 'pip install "matplotlib"',
        "select": 'pip install "scikit-learn" "joblib" "threadpoolctl"',
    }
    without_versions = [re.sub(r">=[\d.]+", "", line) for line in named]
    assert without_versions == [f"'{extra}' extra: {advice[extra]}" for extra in FEATURES.values()]


def test_the_command_names_its_extra():
    source = """
from clusterval._cli import main
np.savetxt("points.csv", np.c_[labels, X], delimiter=",")
sys.stderr = sys.stdout
print(main(["score", "points.csv", "--labels", "0"]))
"""
    message, status = plain.in_new_interpreter(PRELUDE + source).splitlines()
    assert "'cli' extra: pip install \"pyarrow>=" in message
    assert status == "2"


def test_every_extra_that_is_named_exists():
    sources = [path.read_text("utf-8") for path in Path(clusterval.__file__).parent.rglob("*.py")]
    named = set(re.findall(r'require\("[\w.]+", "(\w+)"\)', "".join(sources)))
    assert set(FEATURES.values()) <= named
    assert named <= set(metadata.metadata("fast-clusterval").get_all("Provides-Extra"))


@pytest.mark.parametrize(("switch", "outcome"), [("", "1 skipped"), ("1", "1 failed")])
def test_a_switch_makes_a_missing_extra_fail(switch, outcome):
    source = """
import pathlib, pytest
pathlib.Path("test_one.py").write_text("import pytest\\ndef test(): pytest.importorskip('absent')")
pytest.main(["-q", "-p", "conftest", "test_one.py"])
"""
    printed = plain.in_new_interpreter(source, os.environ | {"TEST_ALL_EXTRAS": switch})
    assert printed.splitlines()[-1].startswith(outcome)
