"""The library's warnings and errors."""

import sys
import warnings
from types import FrameType


class ConventionWarning(UserWarning):
    """A formula was 0/0, so the value returned is a convention."""


class NoiseLabelWarning(UserWarning):
    """The label -1 looks like noise, but was scored as a cluster."""


class UndefinedScoreError(ValueError):
    """The input is valid, but the index has no value for it, as with a single cluster."""


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    """Issue a warning that points at the user's own line."""
    frame: FrameType | None = sys._getframe()
    level = 1
    while frame and frame.f_globals.get("__name__", "").partition(".")[0] == "clusterval":
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)
