"""A value with the convention, if any, that decided it."""

from typing import NamedTuple

from clusterval.runtime.notices import ConventionWarning, warn


class Score(NamedTuple):
    """What a formula returns. Functions turn `convention` into a warning, reports into a note."""

    value: float
    convention: str | None = None

    def announced(self) -> float:
        """The value, after a `ConventionWarning` if one is due."""
        if self.convention:
            warn(self.convention, ConventionWarning)
        return self.value
