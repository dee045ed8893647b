"""Usage: requirements.py [--lowest] [EXTRA...]

Prints what the package needs with those extras, one requirement a line. With --lowest, each one
that has a lower bound is pinned to it.
"""

import re
import sys
import tomllib
from collections.abc import Iterator
from pathlib import Path

PROJECT = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())["project"]


def requirements(extras: list[str]) -> Iterator[str]:
    """Those of the extras, with each mention of the package itself replaced by what it names."""
    for extra in extras:
        for requirement in PROJECT["optional-dependencies"][extra]:
            if own := re.fullmatch(rf"{PROJECT['name']}\[(.*)\]", requirement):
                yield from requirements(own[1].split(","))
            else:
                yield requirement


if __name__ == "__main__":
    extras = [word for word in sys.argv[1:] if word != "--lowest"]
    lines = "\n".join(sorted({*PROJECT["dependencies"], *requirements(extras)}))
    print(lines.replace(">=", "==") if "--lowest" in sys.argv else lines)
