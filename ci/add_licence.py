"""Usage: add_licence.py WHEEL NAME EXPRESSION TEXT...

Adds to a wheel the licence of code that its build put in: NAME is that code's, EXPRESSION its
licence in SPDX's notation, and each TEXT a file that states it.
"""

import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path


def add_licence(tree: Path, name: str, expression: str, texts: list[Path]) -> None:
    """Copy the texts into an unpacked wheel, and list them in its metadata."""
    (info,) = tree.glob("*.dist-info")
    (info / "licenses" / name).mkdir()
    addition = f" AND {expression}"
    for text in texts:
        shutil.copyfile(text, info / "licenses" / name / text.name)
        addition += f"\nLicense-File: {name}/{text.name}"
    metadata = (info / "METADATA").read_text(encoding="utf-8")
    metadata = re.sub("(?m)^License-Expression: .*", lambda line: line[0] + addition, metadata)
    (info / "METADATA").write_text(metadata, encoding="utf-8", newline="\n")


def main(wheel: str, name: str, expression: str, *texts: str) -> None:
    tool = [sys.executable, "-m", "wheel"]
    with tempfile.TemporaryDirectory() as scratch:
        subprocess.run([*tool, "unpack", "--dest", scratch, wheel], check=True)
        (tree,) = Path(scratch).iterdir()
        add_licence(tree, name, expression, [Path(text) for text in texts])
        Path(wheel).unlink()
        subprocess.run([*tool, "pack", "--dest-dir", Path(wheel).parent, tree], check=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
