"""Imports of optional packages, which name the extra to install when they fail."""

from importlib import import_module
from typing import Any


class MissingExtraError(ImportError):
    """A feature needs an optional package that is not installed."""


def require(module: str, extra: str) -> Any:
    """Import `module`, which the extra named `extra` installs."""
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        raise MissingExtraError(
            f"this needs {module.partition('.')[0]}, from the '{extra}' extra: "
            f"pip install 'fast-clusterval[{extra}]'"
        ) from error
