"""Output files: checked before the work starts, and put in place only once all are whole."""

import os
import shutil
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import BinaryIO

Writer = Callable[[BinaryIO], None]


def check_outputs(outputs: Mapping[str, str], inputs: Sequence[str]) -> None:
    """Refuse a path, given by its flag, that cannot be written or that is another file in use."""
    if len({os.path.realpath(path) for path in outputs.values()}) < len(outputs):
        raise ValueError(f"{' and '.join(outputs)} name the same file")
    for flag, path in outputs.items():
        target = Path(os.path.realpath(path))
        if path == "-":
            raise ValueError(f"{flag} needs a file: standard output carries the report")
        if target.is_dir() or path.endswith(os.sep):
            raise ValueError(f"{flag}: {path} is a folder; name a file")
        if any(_is_same_file(path, other) for other in inputs):
            raise ValueError(f"{flag}: {path} is an input, which is never overwritten")
        if _is_stream(path):
            continue
        if not target.parent.is_dir():
            raise ValueError(f"{flag}: the folder of {path} does not exist")
        if not all(os.access(part, os.W_OK) for part in (target.parent, target) if part.exists()):
            raise ValueError(f"{flag}: there is no permission to write {path}")


def write_all(writers: Mapping[str, Writer]) -> None:
    """Write each file beside its target, then rename them all. A failure changes none."""
    with ExitStack() as cleanup:
        drafts = {}
        for path, write in writers.items():
            destination = Path(path)
            if not _is_stream(path):
                target = destination.resolve()
                folder = TemporaryDirectory(prefix=".clusterval-", dir=target.parent)
                destination = drafts[target] = Path(cleanup.enter_context(folder), target.name)
            try:
                with destination.open("wb") as file:
                    write(file)
            except OSError as error:
                raise OSError(error.errno, error.strerror or str(error), path) from error
        for target, draft in drafts.items():
            with suppress(FileNotFoundError):
                shutil.copymode(target, draft)
            draft.replace(target)


def _is_stream(path: str) -> bool:
    """Whether it is a pipe or a device, which is written to and never replaced."""
    return os.path.exists(path) and not os.path.isfile(path)


def _is_same_file(output: str, source: str) -> bool:
    try:
        status = os.fstat(sys.stdin.fileno()) if source == "-" else os.stat(source)
        return os.path.samestat(os.stat(output), status)
    except OSError:
        return False
