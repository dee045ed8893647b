"""Writes api.md from the docstrings. Run it after changing one."""

import inspect
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import clusterval

PAGE = Path(__file__).with_name("api.md")
TOPICS = {
    "clusterval._indices": "Indices",
    "clusterval._stats": "Indices",
    "clusterval._evaluate": "Reports and selection",
    "clusterval._selection": "Reports and selection",
    "clusterval._display": "Reports and selection",
    "clusterval._runtime": "Configuration, warnings and errors",
    "clusterval.exceptions": "Configuration, warnings and errors",
}
# A parameter that this many docstrings describe alike is listed once, at the top.
COMMON = 8


def sections(thing: Any) -> dict[str, str]:
    """A numpydoc docstring by section. The description is under the empty title."""
    text = inspect.cleandoc(thing.__doc__ or "")
    parts = re.split(r"(?m)^(\w[\w ]*)\n-{3,}\n", text)
    return dict(zip(["", *parts[1::2]], parts[::2], strict=True))


def items(section: str) -> Iterator[str]:
    """The entries of a section, as list items."""
    for entry in re.split(r"\n(?=\S)", section.strip()):
        head, _, description = entry.partition("\n")
        name, _, kind = head.partition(" : ")
        item = f"- `{name}`" + (f" ({kind})" if kind else "")
        yield item + (f": {' '.join(description.split())}" if description else "")


def call(name: str, function: Any) -> str:
    signature = inspect.signature(function)
    bare = [p.replace(annotation=p.empty) for p in signature.parameters.values()]
    return f"{name}{inspect.Signature([p for p in bare if p.name != 'self'])}"


def members(cls: type) -> Iterator[str]:
    described = sections(cls).get("Attributes", "")
    for name, member in vars(cls).items():
        function = getattr(member, "func", None) or getattr(member, "fget", None)
        if name.startswith("_") or re.search(rf"(?m)^(\w+, )*{name}\b", described):
            continue
        if function or inspect.isroutine(member):
            shown = name if function else call(name, getattr(cls, name))
            summary = sections(function or getattr(cls, name))[""].split("\n\n")[0]
            yield f"- `.{shown}`: {' '.join(summary.split())}"


def entry(name: str, thing: Any, common: list[str]) -> Iterator[str]:
    yield f"### {name}"
    if inspect.isfunction(thing):
        yield f"`{call(name, thing)}`"
    for title, text in sections(thing).items():
        if title in ("", "Notes", "References"):
            yield text.strip()
        elif title != "Examples" and (own := [i for i in items(text) if i not in common]):
            yield "\n".join([f"{title}:", "", *own])
    if inspect.isclass(thing) and (listed := list(members(thing))):
        yield "\n".join(["Methods and properties:", "", *listed])


def is_documented(thing: Any) -> bool:
    return inspect.isfunction(thing) or inspect.isclass(thing)


def page() -> str:
    public = {name: getattr(clusterval, name) for name in sorted(clusterval.__all__)}
    public = {name: thing for name, thing in public.items() if is_documented(thing)}
    parameters = [sections(thing).get("Parameters") for thing in public.values()]
    uses = Counter(item for section in parameters if section for item in items(section))
    frequent = [item for item, count in uses.items() if count >= COMMON]
    meanings = Counter(item.split("`")[1] for item in frequent)
    common = [item for item in frequent if meanings[item.split("`")[1]] == 1]
    blocks = [
        "# API reference",
        "Built from the docstrings by `python docs/make_api.py`; `help()` shows their examples too."
        "\nEvery name here is in `clusterval` itself. Its submodules are not public.",
        "## Common parameters",
        "These mean the following wherever a function does not describe them itself.",
        "\n".join(sorted(common, key=str.lower)),
    ]
    for topic in dict.fromkeys(TOPICS.values()):
        modules = tuple(module for module in TOPICS if TOPICS[module] == topic)
        names = [name for name, thing in public.items() if thing.__module__.startswith(modules)]
        blocks.append(f"## {topic}")
        for name in sorted(names, key=lambda name: inspect.isclass(public[name])):
            blocks.extend(entry(name, public[name], common))
    return "\n\n".join(blocks) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
