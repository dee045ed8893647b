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
