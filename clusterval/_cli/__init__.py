"""The `clusterval` command: files in, a report out. The library does all of the scoring.

Each file is read into a `Sheet` (`sheets`, `tables`, `text`, `h5ad`). `dataset` gathers the
library's arguments from these, through `features`, `pairing` and `labels`. `commands` calls the
library, and `outputs` delivers its result.
"""

import os
import re
import sys
import warnings
from collections.abc import Sequence

from clusterval import FitError
from clusterval._cli.arguments import parse
from clusterval.exceptions import MissingExtraError

BAD_INPUT = 2
# What a shell reports for SIGINT and SIGPIPE.
INTERRUPTED, CLOSED_PIPE = 130, 141
# Text from a user's file must not steer the terminal.
CONTROLS = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command on `argv`, by default the process's own, and return its exit status."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("default", UserWarning)
            warnings.showwarning = lambda message, *_: say(f"warning: {message}")
            encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
            if not isinstance(report := parse(argv), str):
                from clusterval._cli.commands import run

                report = run(report)
            encoded = _visible(report).encode(encoding, "backslashreplace")
            print(encoded.decode(encoding), flush=True)
    except KeyboardInterrupt:
        say("interrupted")
        return INTERRUPTED
    except BrokenPipeError:
        _abandon_stdout()
        return CLOSED_PIPE
    except OSError as error:
        say(f"error: {error.filename}: {error.strerror}" if error.filename else f"error: {error}")
        _abandon_stdout()
        return BAD_INPUT
    except MemoryError:
        say("error: out of memory")
        return BAD_INPUT
    except (ValueError, MissingExtraError, FitError) as error:
        say(f"error: {error}")
        return BAD_INPUT
    return 0


def say(message: str) -> None:
    """Write one line to standard error."""
    if sys.stderr is not None:
        print("clusterval:", _visible(" ".join(message.splitlines())), file=sys.stderr)


def _visible(text: str) -> str:
    return CONTROLS.sub(lambda control: repr(control[0])[1:-1], text)


def _abandon_stdout() -> None:
    """Discard what cannot be written, or Python would fail on it again as it exits."""
    try:
        print(end="", flush=True)
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
