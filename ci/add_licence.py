"""Adds the licence of the bundled OpenMP runtime to each repaired wheel in a folder.

The texts are those that came with the runtime: from the system's GCC packages on Linux, and from
the folder named by LIBOMP_LICENCES where the runtime is LLVM's.
"""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

GNU = "GPL-3.0-or-later WITH GCC-exception-3.1"
LLVM = "Apache-2.0 WITH LLVM-exception"
GNU_ON_DEBIAN = ["/usr/share/doc/libgomp1/copyright", "/usr/share/common-licenses/GPL-3"]
GNU_ON_RED_HAT = [f"/usr/share/licenses/libgcc/COPYING{end}" for end in (".RUNTIME", "3")]


def bundled_runtime(tree: Path) -> tuple[str, str, list[Path]]:
    """The runtime's name, its licence as an SPDX expression, and the files that state it."""
    if any(tree.rglob("libgomp*")):
        files = GNU_ON_DEBIAN if Path("/etc/debian_version").exists() else GNU_ON_RED_HAT
        return "libgomp", GNU, [Path(file) for file in files]
    if any(tree.rglob("libomp*")):
        if texts := sorted(Path(os.environ["LIBOMP_LICENCES"]).rglob("LICENSE*")):
            return "libomp", LLVM, texts
        sys.exit("LIBOMP_LICENCES holds no LICENSE file")
    sys.exit("the wheel bundles no OpenMP runtime")


def add_licence(tree: Path) -> None:
    """Copy the texts into an unpacked wheel, and list them in its metadata."""
    name, expression, texts = bundled_runtime(tree)
    (info,) = tree.glob("*.dist-info")
    (info / "licenses" / name).mkdir()
    addition = f" AND {expression}"
    for text in texts:
        shutil.copyfile(text, info / "licenses" / name / text.name)
        addition += f"\nLicense-File: {name}/{text.name}"
    metadata = (info / "METADATA").read_text(encoding="utf-8")
    metadata = re.sub("(?m)^License-Expression: .*", lambda line: line[0] + addition, metadata)
    (info / "METADATA").write_text(metadata, encoding="utf-8", newline="\n")


def main(folder: Path) -> None:
    tool = [sys.executable, "-m", "wheel"]
    for wheel in sorted(folder.glob("*.whl")):
        with tempfile.TemporaryDirectory() as scratch:
            subprocess.run([*tool, "unpack", "--dest", scratch, wheel], check=True)
            (tree,) = Path(scratch).iterdir()
            add_licence(tree)
            wheel.unlink()
            subprocess.run([*tool, "pack", "--dest-dir", folder, tree], check=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
