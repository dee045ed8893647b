import re
import runpy
from pathlib import Path

import pytest

import clusterval

ROOT = Path(__file__).resolve().parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def test_api_reference_is_current_and_whole():
    script = runpy.run_path(str(ROOT / "docs/make_api.py"))
    text = script["PAGE"].read_text(encoding="utf-8")
    assert text == script["page"](), "run python docs/make_api.py"
    assert sorted(re.findall(r"(?m)^### (\w+)", text)) == sorted(
        name for name in clusterval.__all__ if script["is_documented"](getattr(clusterval, name))
    )


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\(([\w./-]+)(?:#[\w-]+)?\)", page.read_text(encoding="utf-8"))
    assert [link for link in links if not (page.parent / link).exists()] == []


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text(encoding="utf-8")
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in readme] == []


def in_checkout(path):
    is_from_root = path.startswith(("clusterval/", "src/", "tests/", "docs/"))
    return ROOT / path if is_from_root else ROOT / "clusterval" / path


def test_every_path_on_the_architecture_page_exists():
    text = (ROOT / "docs/architecture.md").read_text(encoding="utf-8")
    paths = re.findall(r"`([\w/]+(?:/|\.(?:py|pyx|pxi|pxd|h)))`", text)
    assert "_backend.py" in paths
    assert [path for path in paths if not in_checkout(path).exists()] == []


def test_each_step_of_the_call_is_in_the_file_that_is_named():
    text = (ROOT / "docs/architecture.md").read_text(encoding="utf-8")
    steps = re.findall(r"(?m)^\| \d+ \| `(\S+)` \| (.*?) \|", text)
    assert steps
    for path, names in steps:
        source = in_checkout(path).read_text(encoding="utf-8")
        defined = re.findall(r"(?m)^ *(?:class|def|cdef)(?: \w+)*? (\w+)[(:]", source)
        assert set(re.findall(r"`(\w+)`", names)) <= set(defined), path


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_files_of_the_project_that_a_page_names_exist(page):
    pattern = r"(?<![\w/])(?:benchmarks|ci|clusterval|docs|src|tests)/[\w/*]+\.\w+"
    paths = re.findall(pattern, page.read_text(encoding="utf-8"))
    assert [path for path in paths if not any(ROOT.glob(path))] == []
