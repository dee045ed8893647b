"""Standard output and standard error. Text from a user's file cannot steer the terminal."""

import re
import sys

CONTROLS = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")


def say(message: str) -> None:
    """Write one line to standard error."""
    if sys.stderr is not None:
        print("clusterval:", _visible(" ".join(message.splitlines())), file=sys.stderr)


def write_report(text: str) -> None:
    """Write to standard output, escaping what its encoding lacks."""
    encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
    print(_visible(text).encode(encoding, "backslashreplace").decode(encoding), flush=True)


def _visible(text: str) -> str:
    return CONTROLS.sub(lambda control: repr(control[0])[1:-1], text)
