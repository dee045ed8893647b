"""The `clusterval` command: files in, a report out. The library does all of the scoring.

A file is opened as a `Sheet` (`formats`), from which `dataset` takes labels and features.
`commands` calls the library, and `printout` and `outputs` deliver its result.
"""

import os
import sys
import warnings
from collections.abc import Sequence

from clusterval import FitError
from clusterval.cli.arguments import parse
from clusterval.cli.console import say, write_report
from clusterval.runtime.extras import MissingExtraError

BAD_INPUT = 2
# What a shell reports for SIGINT and SIGPIPE.
INTERRUPTED, CLOSED_PIPE = 130, 141


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command on `argv`, by default the process's own, and return its exit status."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("default", UserWarning)
            warnings.showwarning = lambda message, *_: say(f"warning: {message}")
            write_report(_report(argv))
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


def _report(argv: Sequence[str] | None) -> str:
    options = parse(argv)
    if isinstance(options, str):
        return options
    from clusterval.cli.commands import run

    return run(options)


def _abandon_stdout() -> None:
    """Discard what cannot be written, or Python would fail on it again as it exits."""
    try:
        print(end="", flush=True)
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
