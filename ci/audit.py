"""Usage: audit.py WHEEL

Checks a release wheel without running it: that each binary is for the platform in its name, needs
only what every such machine has, and that whatever is bundled comes with its licence.
"""

import re
import sys
import tempfile
from importlib import metadata
from pathlib import Path
from zipfile import ZipFile

import lief


def check_links(names: list[str], allowed: str) -> None:
    assert all(re.fullmatch(allowed, name) for name in names), f"it needs {names}"


def check_linux(path: Path, tag: str) -> None:
    """auditwheel has already checked the versions of the C library's symbols."""
    binary = lief.ELF.parse(path)
    assert f"manylinux_2_17_{binary.header.machine_type.name.lower()}" in tag.split(".")
    check_links(binary.libraries, r"lib(c|m|dl|pthread)\.so\.\d|ld-linux.*|libgomp-\w+\.so[.\d]+")
    folders = [folder for entry in binary.dynamic_entries for folder in getattr(entry, "paths", [])]
    assert all(folder.startswith("$ORIGIN") for folder in folders), f"it searches {folders}"


def check_macos(path: Path, tag: str) -> None:
    binary = lief.parse(path)
    major, minor, _ = binary.build_version.minos
    assert tag == f"macosx_{major}_{minor}_{binary.header.cpu_type.name.lower()}"
    assert binary.has_code_signature, "macOS on Arm loads no unsigned code"
    linked = [link.name for link in binary.libraries if link.command.name != "ID_DYLIB"]
    check_links(linked, r"/usr/lib/libSystem\.B\.dylib")
    # A symbol that no library provides is left to be found at import, and only Python's will be.
    left = [bound.symbol.name for bound in binary.bindings if bound.library_ordinal < 0]
    assert left
    assert all(name.lstrip("_").startswith("Py") for name in left), f"it lacks one of {left}"


def check_windows(path: Path, tag: str) -> None:
    binary = lief.PE.parse(path)
    assert tag == f"win_{binary.header.machine.name.lower()}"
    check_links(binary.libraries, r"python3\.dll|KERNEL32\.dll|api-ms-win-crt-.*")


def audit(tree: Path, tag: str) -> int:
    """Check an unpacked wheel with that platform tag, and return the number of its binaries."""
    check = {"man": check_linux, "mac": check_macos, "win": check_windows}[tag[:3]]
    binaries = [path for path in tree.rglob("*") if {".so", ".pyd"} & set(path.suffixes)]
    for path in binaries:
        try:
            check(path, tag)
        except AssertionError as error:
            error.add_note(f"in {path.name}")
            raise
    (info,) = tree.glob("*.dist-info")
    licences = metadata.Distribution.at(info).metadata.get_all("License-File")
    assert all((info / "licenses" / name).stat().st_size for name in licences)
    bundled = {path.name.partition("-")[0] for path in binaries if path.parent.name != "_kernels"}
    assert bundled == ({"libgomp"} if check is check_linux else set()), f"it bundles {bundled}"
    assert bundled <= {Path(name).parent.name for name in licences}, "a licence is missing"
    return len(binaries)


def main(wheel: Path) -> None:
    lief.logging.disable()
    *_, python, abi, tag = wheel.stem.split("-")
    assert (python, abi) == ("cp311", "abi3")
    with ZipFile(wheel) as archive, tempfile.TemporaryDirectory() as tree:
        archive.extractall(tree)
        count = audit(Path(tree), tag)
    assert count
    print(f"{wheel.name}: {count} binaries pass the audit")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
