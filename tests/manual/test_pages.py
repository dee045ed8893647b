import re
from pathlib import Path
from types import FunctionType

import pytest

import clusterval

ROOT = Path(__file__).resolve().parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]


def test_the_api_reference_lists_every_public_name():
    text = (ROOT / "docs/api.md").read_text(encoding="utf-8")
    with_a_page = set(re.findall(r"(?m)^   (\w+)$", text))
    mentioned = set(re.findall(r"`(\w+)`", text))
    for name in clusterval.__all__:
        needs_a_page = isinstance(getattr(clusterval, name), type | FunctionType)
        assert name in (with_a_page if needs_a_page else mentioned), "add it to docs/api.md"


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", page.read_text(encoding="utf-8"))
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere_on_a_git_host(page):
    """`make docs` checks the links of the site, which the README is not part of."""
    for path, anchor in re.findall(r"\]\(([\w./-]*)#?([\w-]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text(encoding="utf-8")
    paths = [page.relative_to(ROOT).as_posix() for page in PAGES[1:]]
    only_for_the_site = {"docs/index.md", "docs/changelog.md"}
    assert {path for path in paths if f"({path})" not in readme} <= only_for_the_site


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


def test_the_citation_has_this_version():
    citation = (ROOT / "CITATION.cff").read_text(encoding="utf-8")
    assert f"version: {clusterval.__version__}" in citation.splitlines()
