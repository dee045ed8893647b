"""Public docstrings are written out in full, so these tests keep them whole and alike."""

import inspect
import re
from collections import defaultdict

import pytest

import clusterval as cv

FUNCTIONS = {
    name: getattr(cv, name) for name in cv.__all__ if inspect.isfunction(getattr(cv, name))
}
FUNCTIONS["from_counts"] = cv.Contingency.from_counts
SECTIONS = ["Parameters", "Returns", "Raises", "See Also", "Notes", "References", "Examples"]

# Where a parameter means something else than in the other functions of the same family.
OWN_MEANING = {
    "bcubed_score": ["beta"],
    "cluster_profiles": ["use_rep", "X", "noise"],
    "dbcv": ["metric", "noise"],
    "dbcv_score": ["metric", "noise"],
    "dunn_score": ["metric"],
    "expected_mutual_information": ["contingency"],
    "separation": ["metric", "rng"],
    "stability": ["metric", "clusterer", "n_resamples"],
    "structure_test": ["clusterer", "n_references", "box"],
    "tune": ["clusterer"],
}


def sections(function):
    _, *parts = re.split(r"(?m)^(\w[\w ]*)\n-{3,}\n", inspect.getdoc(function))
    return dict(zip(parts[::2], parts[1::2], strict=True))


def entries(function, section):
    """The names that each entry lists, and all of its text."""
    for entry in re.findall(r"(?m)^\S.*(?:\n .*)*", sections(function).get(section, "")):
        yield entry.splitlines()[0].partition(" : ")[0].split(", "), " ".join(entry.split())


@pytest.mark.parametrize("function", FUNCTIONS.values(), ids=FUNCTIONS)
def test_every_parameter_is_described_in_order(function):
    parameters = inspect.signature(function).parameters.values()
    expected = ["**" * (each.kind is each.VAR_KEYWORD) + each.name for each in parameters]
    assert [name for names, _ in entries(function, "Parameters") for name in names] == expected


@pytest.mark.parametrize("function", FUNCTIONS.values(), ids=FUNCTIONS)
def test_sections_are_in_order_and_end_with_an_example(function):
    titles = list(sections(function))
    assert titles == sorted(titles, key=SECTIONS.index)
    assert titles[-1] == "Examples"


def test_shared_parameters_are_described_alike():
    users = defaultdict(lambda: defaultdict(list))
    for name, function in FUNCTIONS.items():
        family = function.__module__.split(".")[1], "X" in inspect.signature(function).parameters
        for names, text in entries(function, "Parameters"):
            if names[0] not in OWN_MEANING.get(name, []):
                users[family, *names][text].append(name)
    assert [dict(by_text) for by_text in users.values() if len(by_text) > 1] == []


def test_see_also_names_what_exists():
    named = {
        name
        for function in FUNCTIONS.values()
        for names, _ in entries(function, "See Also")
        for name in names
    }
    methods = {f"Contingency.{name}" for name in dir(cv.Contingency)}
    assert named
    assert named <= {*cv.__all__, *methods}
