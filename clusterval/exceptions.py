"""The library's own warnings and errors. Bad input is otherwise a plain `ValueError`."""

__all__ = ["ConventionWarning", "FitError", "MissingExtraError", "UndefinedScoreError"]


class ConventionWarning(UserWarning):
    """A formula was 0/0, so the value returned is a convention."""


class UndefinedScoreError(ValueError):
    """The input is valid, but the index has no value for it, as with a single cluster."""


class MissingExtraError(ImportError):
    """A feature needs an optional package that is not installed."""


class FitError(RuntimeError):
    """The clusterer failed. The message says at which k and on which data."""
