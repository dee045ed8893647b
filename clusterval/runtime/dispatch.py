"""Picks the widest build of the kernels that the CPU can run and `CLUSTERVAL_ISA` allows."""

import os
from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING, Any, Literal, overload

from clusterval._kernels.cpu import supported_level

if TYPE_CHECKING:
    from clusterval._kernels import vectorised

INSTRUCTION_SETS = ("baseline", "avx2", "avx512")
SUPPORTED = INSTRUCTION_SETS[: supported_level() + 1]


def instruction_set() -> str:
    """The instruction set that a call made now would use."""
    cap = os.environ.get("CLUSTERVAL_ISA", "").strip().lower() or INSTRUCTION_SETS[-1]
    if cap not in INSTRUCTION_SETS:
        raise ValueError(f"CLUSTERVAL_ISA is {cap!r}; use one of {', '.join(INSTRUCTION_SETS)}")
    return cap if cap in SUPPORTED else SUPPORTED[-1]


@overload
def kernels(name: Literal["moments"]) -> "vectorised.MomentsModule": ...
@overload
def kernels(name: Literal["extremes"]) -> "vectorised.ExtremesModule": ...
@overload
def kernels(name: Literal["panels"]) -> "vectorised.PanelsModule": ...
@overload
def kernels(name: Literal["sweeps"]) -> "vectorised.SweepsModule": ...
@overload
def kernels(name: Literal["given"]) -> "vectorised.GivenModule": ...
def kernels(name: str) -> Any:
    """A module that is built for each instruction set. A wider build is never even imported."""
    return _load(name, instruction_set())


def pair_kernels(precision: str = "float64") -> "vectorised.PairsModule":
    """The one such module that is built for each precision too."""
    return _load(f"pairs_{precision}", instruction_set())


@cache
def _load(name: str, isa: str) -> Any:
    return import_module(f"clusterval._kernels.{name}_{isa}")
