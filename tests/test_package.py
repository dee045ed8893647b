"""The shape of the package: its layers, its public names, and what all results share."""

import ast
import inspect
import re
import typing
from importlib import metadata
from pathlib import Path

import pytest

import clusterval as cv
from clusterval._indices.registry import INDICES

PACKAGE = Path(cv.__file__).parent
TREES = {
    ".".join(path.relative_to(PACKAGE).with_suffix("").parts): ast.parse(path.read_text("utf-8"))
    for path in sorted(PACKAGE.rglob("*.py"))
}
PUBLIC = {name: getattr(cv, name) for name in cv.__all__}

# A module imports only from its own layer and from earlier ones. The longest match decides.
LAYERS = [
    ["exceptions", "typing"],
    ["_kernels"],
    ["_runtime"],
    ["_display.result"],
    ["_inputs"],
    ["_stats"],
    ["_indices.registry"],
    ["_backend"],
    ["_dask"],
    ["_indices"],
    ["_evaluate"],
    ["_selection"],
    ["_display"],
    ["__init__"],
    ["_cli"],
    ["__main__"],
]
# The functions that may import from a later layer when they are called, and from which.
HAND_OVERS = {
    "plot": "_display",
    "plot_tree": "_display",
    "to_html": "_display",
    "backend_for": "_dask",
}


def place_of(name):
    """The number of the layer that holds a module or one of its members, and the match."""
    places = [(number, part) for number, layer in enumerate(LAYERS) for part in layer]
    matches = [place for place in places if f"{name}.".startswith(f"{place[1]}.")]
    return max(matches, key=lambda place: len(place[1]))


def imports(node, function=None):
    """What is imported from the package below a node, and inside which function."""
    if isinstance(node, ast.Import | ast.ImportFrom):
        assert not getattr(node, "level", 0), "imports are absolute"
        start = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
        for alias in node.names:
            package, _, name = (start + alias.name).partition(".")
            if package == "clusterval":
                yield "__init__" if not name or name in PUBLIC else name, function
    for child in ast.iter_child_nodes(node):
        yield from imports(child, node.name if isinstance(node, ast.FunctionDef) else function)


def test_imports_go_one_way():
    upward = [
        f"{module} imports {name}"
        for module, tree in TREES.items()
        for name, function in imports(tree)
        if place_of(name)[0] > place_of(module)[0] and HAND_OVERS.get(function) != place_of(name)[1]
    ]
    assert upward == []


def test_only_the_back_end_seam_imports_the_dask_package():
    importers = {
        module
        for module, tree in TREES.items()
        if not module.startswith("_dask")
        for name, _ in imports(tree)
        if name.startswith("_dask")
    }
    assert importers == {"_backend"}


def test_internal_modules_are_private():
    assert {module for module in TREES if not module.startswith("_")} == {"exceptions", "typing"}


def test_no_code_tests_for_the_name_of_an_index():
    found = [
        f"{module}:{node.lineno}"
        for module, tree in TREES.items()
        for test in ast.walk(tree)
        if isinstance(test, ast.Compare | ast.MatchValue)
        for node in ast.walk(test)
        if isinstance(node, ast.Constant) and node.value in INDICES
    ]
    assert found == []


def test_no_member_hides_a_name_that_annotations_use():
    """From Python 3.14, annotations are evaluated late, and look in the finished class first."""
    hidden = []
    for tree in TREES.values():
        for cls in (node for node in ast.walk(tree) if isinstance(node, ast.ClassDef)):
            members = {node.name for node in cls.body if isinstance(node, ast.FunctionDef)}
            members |= {n.target.id for n in cls.body if isinstance(n, ast.AnnAssign) and n.value}
            for node in ast.walk(cls):
                if hint := getattr(node, "annotation", None) or getattr(node, "returns", None):
                    names = {name.id for name in ast.walk(hint) if isinstance(name, ast.Name)}
                    hidden += [f"{cls.name}.{name}" for name in names & members]
    assert hidden == []


def test_version():
    assert cv.__version__ == metadata.version("fast-clusterval")
    assert re.match(r"\d+\.\d+", cv.__version__)
    with pytest.raises(AttributeError, match="no attribute 'version'"):
        _ = cv.version


def public_callables():
    for thing in PUBLIC.values():
        if inspect.isfunction(thing):
            yield thing
        elif inspect.isclass(thing):
            yield thing
            for name, member in vars(thing).items():
                member = getattr(member, "func", None) or getattr(member, "fget", member)
                if inspect.isfunction(member) and not name.startswith("_"):
                    yield member


def parts_of(hint):
    yield hint
    for argument in typing.get_args(hint):
        yield from parts_of(argument)


def test_the_types_in_public_signatures_are_exported():
    used = {
        part
        for thing in public_callables()
        for name, hint in inspect.get_annotations(thing, eval_str=True).items()
        if not name.startswith("_")
        for part in parts_of(hint)
        if inspect.isclass(part) and part.__module__.startswith("clusterval")
    }
    assert cv.Report in used
    assert {kind for kind in used if PUBLIC.get(kind.__name__) is not kind} == set()
    for module in cv.typing, cv.exceptions:
        assert all(PUBLIC[name] is getattr(module, name) for name in module.__all__)


def test_every_result_shares_one_base():
    classes = {name: thing for name, thing in PUBLIC.items() if inspect.isclass(thing)}
    others = {name for name, kind in classes.items() if not issubclass(kind, cv.Result | Exception)}
    assert others == {"PairCounts", "Scorer"}
