"""The library's warnings and errors."""

import sys
import warnings
from collections.abc import Iterable
from contextvars import ContextVar
from types import FrameType
from typing import Any, Self

MUTED = ContextVar("muted", default=False)
"""Set while one chunk of the input is read, since the caller warns once for all of them."""


class ConventionWarning(UserWarning):
    """A formula was 0/0, so the value returned is a convention."""


class UndefinedScoreError(ValueError):
    """The input is valid, but the index has no value for it, as with a single cluster."""


class RowError(ValueError):
    """Bad input at a known row. Those of several chunks can be made into one for the whole."""

    template: str
    row: int
    count: int
    fields: dict[str, Any]

    @classmethod
    def at(cls, row: Any, template: str, count: Any = 1, **fields: Any) -> Self:
        """`template` may use the fields, `row`, the `count` of such rows and its plural `s`."""
        error = cls(template.format(row=row, count=count, s="s" * int(count > 1), **fields))
        vars(error).update(template=template, row=int(row), count=int(count), fields=fields)
        return error

    def moved(self, rows: int = 0, more: int = 0) -> Self:
        """The same error that many rows further on, with that many more cases."""
        return self.at(self.row + rows, self.template, self.count + more, **self.fields)


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    """Issue a warning that points at the user's own line."""
    if not MUTED.get():
        warnings.warn(message, category, stacklevel=len(_own_frames()) + 1)


def called_function() -> str:
    """The name of the library's function that the user called."""
    return _own_frames()[-1].f_code.co_qualname.removesuffix(".__call__")


def unexpected_keyword(keyword: str, others: Iterable[str] = ()) -> TypeError:
    """The error for a keyword that is not the called function's, nor one of these others."""
    from difflib import get_close_matches

    code = _own_frames()[-1].f_code
    known = [*code.co_varnames[: code.co_argcount + code.co_kwonlyargcount], *others]
    alike = get_close_matches("rng" if keyword in ("random_state", "seed") else keyword, known, 1)
    hint = f"did you mean {alike[0]!r}?" if alike else f"it takes {', '.join(known)}"
    return TypeError(
        f"{called_function()}() got an unexpected keyword argument {keyword!r}; {hint}"
    )


def _own_frames() -> list[FrameType]:
    """The library's frames on the stack, from the caller's outwards, with their decorators."""
    frames: list[FrameType] = []
    frame: FrameType | None = sys._getframe(1)
    while frame and _package(frame) in ("clusterval", "functools"):
        frames.append(frame)
        frame = frame.f_back
    return frames


def _package(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__", "")).partition(".")[0]
