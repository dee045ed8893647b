"""The benchmarks leave no public function out."""

import inspect
import re
from pathlib import Path

import clusterval


def test_every_public_function_has_a_benchmark():
    files = (Path(__file__).resolve().parent.parent / "benchmarks").glob("*.py")
    source = "".join(file.read_text("utf-8") for file in files if file.name != "demo.py")
    public = {name for name in clusterval.__all__ if inspect.isfunction(getattr(clusterval, name))}
    assert public - set(re.findall(r'(?:"|clusterval\.)(\w+)', source)) == set()
