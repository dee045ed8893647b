"""The settings of the manual's site, which `make docs` builds into build/docs."""

import inspect
import re
from typing import Any

from docutils import nodes
from latex2mathml.converter import convert
from sphinx.addnodes import pending_xref
from sphinx.application import Sphinx

import clusterval

project = "clusterval"
author = "the clusterval developers"
release = clusterval.__version__

extensions = [
    "myst_parser",
    "numpydoc",
    "sphinx.ext.autodoc",
    "sphinx.ext.autosummary",
    "sphinx_copybutton",
]
templates_path = ["_templates"]

# Pages use only the Markdown that a Git host shows too: $x$, ```math blocks and links to headings.
myst_enable_extensions = ["dollarmath"]
myst_dmath_allow_digits = myst_dmath_allow_space = False
myst_fence_as_directive = ["math"]
myst_heading_anchors = 4
smartquotes = False  # They would turn the -- of a flag into a dash.

default_role = "py:obj"
add_function_parentheses = False
autodoc_typehints = "none"
autodoc_member_order = "bysource"
numpydoc_show_class_members = False
CLASSES = [name for name in clusterval.__all__ if isinstance(getattr(clusterval, name), type)]
# On macOS and Windows, the pages of Silhouette and silhouette would otherwise be one file.
autosummary_filename_map = {f"clusterval.{name}": f"clusterval.{name}-class" for name in CLASSES}
toc_object_entries_show_parents = "hide"

html_theme = "furo"
html_title = f"clusterval {release}"
html_static_path = ["_static"]
html_css_files = ["manual.css"]
html_show_copyright = False
html_math_renderer = "mathml"
copybutton_exclude = ".gp, .go"  # Prompts and output.


def write_mathml(writer: Any, formula: nodes.Element) -> None:
    """Browsers draw MathML themselves, so the site needs no script from the network."""
    if isinstance(formula, nodes.math_block):
        mathml = convert(formula.astext(), display="block")
        writer.body.append(f'<div class="math">{mathml}</div>')
    else:
        writer.body.append(convert(formula.astext()))
    raise nodes.SkipNode


def link_public_names(app: Sphinx, page: nodes.document) -> None:
    """Link code such as `evaluate`, and a docstring's types such as Report, to the reference."""
    for text in list(page.findall(nodes.Text)):
        holder = text.parent
        is_type = isinstance(holder, nodes.term | nodes.classifier) and text in CLASSES
        is_name = isinstance(holder, nodes.literal) and text in clusterval.__all__
        is_linked = isinstance(holder.parent, nodes.reference | nodes.title | pending_xref)
        if (is_type or is_name) and not is_linked:
            link = pending_xref(refdomain="py", reftype="obj", reftarget=f"clusterval.{text}")
            shown = holder if is_name else text
            shown.parent.replace(shown, link)
            link += shown


def skip_listed_attributes(app: Sphinx, kind: str, name: str, *_: Any) -> bool | None:
    """Show a member of a class once: under Attributes, if the class's docstring lists it there."""
    owner = getattr(clusterval, app.env.current_document.autodoc_class, None)
    listed = (inspect.getdoc(owner) or "").partition("Attributes\n---")[2]
    return True if re.search(rf"(?m)^(\w+, )*{name}(, \w+)* :", listed) else None


def setup(app: Sphinx) -> None:
    app.add_html_math_renderer("mathml", (write_mathml, None), (write_mathml, None))
    app.connect("doctree-read", link_public_names)
    app.connect("autodoc-skip-member", skip_listed_attributes)
