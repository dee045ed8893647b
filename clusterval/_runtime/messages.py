"""How the library speaks: warnings, errors that name a row, and the wording that they share."""

import sys
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from importlib import import_module
from types import CodeType, FrameType
from typing import Any, Self

import numpy as np

from clusterval.exceptions import MissingExtraError

# What other libraries call some of our keywords.
OUR_KEYWORDS = {"random_state": "rng", "seed": "rng", "sample_size": "tol"}
MUTED = ContextVar("muted", default=False)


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


@contextmanager
def muted(is_muted: bool = True) -> Iterator[None]:
    """Read a part of the input, without the checks that only make sense for the whole."""
    token = MUTED.set(is_muted)
    try:
        yield
    finally:
        MUTED.reset(token)


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    """Issue a warning that points at the user's own line."""
    if not MUTED.get():
        warnings.warn(message, category, stacklevel=len(_own_frames()) + 1)


def called_function() -> str:
    """The name of the library's function that the user called."""
    return _called_code().co_qualname.removesuffix(".__call__")


def unexpected_keyword(keyword: str, others: Iterable[str] = ()) -> TypeError:
    """The error for a keyword that is not the called function's, nor one of these others."""
    from difflib import get_close_matches

    code = _called_code()
    known = [*code.co_varnames[: code.co_argcount + code.co_kwonlyargcount], *others]
    alike = get_close_matches(OUR_KEYWORDS.get(keyword, keyword), known, 1)
    if keyword == "tol" and "sample_size" in known:
        return TypeError(
            f"{called_function()}() takes no tol; for the mean to a tolerance call "
            "estimate_silhouette, and for each point's value silhouette"
        )
    hint = f"did you mean {alike[0]!r}?" if alike else f"it takes {', '.join(known)}"
    return TypeError(
        f"{called_function()}() got an unexpected keyword argument {keyword!r}; {hint}"
    )


def generator_of(rng: Any) -> np.random.Generator:
    """The generator that the argument `rng` stands for."""
    try:
        return np.random.default_rng(rng)
    except (TypeError, ValueError) as error:
        expected = "a whole number of 0 or more, or a numpy.random.Generator"
        raise type(error)(f"rng must be {expected}, not {rng!r:.40}") from None


def _called_code() -> CodeType:
    """That of the outermost function of the library on the stack, not counting its decorator."""
    codes = (frame.f_code for frame in reversed(_own_frames()))
    return next(code for code in codes if not code.co_qualname.startswith("entry_point."))


def _own_frames() -> list[FrameType]:
    """The library's frames on the stack, from the innermost outwards."""
    frames: list[FrameType] = []
    frame: FrameType | None = sys._getframe(1)
    while frame and _package(frame) in ("clusterval", "functools"):
        frames.append(frame)
        frame = frame.f_back
    return frames


def _package(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__", "")).partition(".")[0]


def require(module: str, extra: str) -> Any:
    """Import `module`, which the extra named `extra` installs."""
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        raise MissingExtraError(
            f"this needs {module.partition('.')[0]}, from the '{extra}' extra: "
            f"{install_command(extra)}"
        ) from error


def install_command(extra: str) -> str:
    """The pip command for an extra. It names the packages, since the library is on no index."""
    from importlib import metadata  # Slow to import, and needed only for this message.

    requirements = (each.partition(";") for each in metadata.requires("fast-clusterval") or [])
    needed = [package for package, _, marker in requirements if f'extra == "{extra}"' in marker]
    return "pip install " + " ".join(f'"{package}"' for package in needed)


# Names listed in a note before the rest are only counted.
MAX_NAMED = 5


def first_few(names: Sequence[Any] | np.ndarray) -> str:
    """The first few names, and how many more there are."""
    shown = ", ".join(map(str, names[:MAX_NAMED]))
    return shown if len(names) <= MAX_NAMED else f"{shown} and {len(names) - MAX_NAMED:,} more"


def counted(count: int, noun: str) -> str:
    """'1 row' or '1,200 rows'."""
    return f"{count:,} {noun}{'s' * (count != 1)}"


def percent(share: float) -> str:
    """A share that is never rounded to nothing or to everything."""
    if 0 < share < 0.001 or 0.999 < share < 1:
        return "<0.1%" if share < 0.5 else ">99.9%"
    return f"{share:.1%}"
