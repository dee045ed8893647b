"""What `choose_k` returns, and the rule that turns its curves into one answer."""

import math
from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clusterval.runtime.results import cell_text, jsonable
from clusterval.selection.gap import Gap
from clusterval.selection.report import Report
from clusterval.selection.summary import Columns, Section, Summarised

# Standard errors by which some gap must exceed that of k = 1 for the data to count as clustered.
CLEAR_RISE = 2.0
# With many rows the errors vanish, and a box that fits noise imperfectly would pass that test.
# So the rise must also exceed this share of the fall in the references' log W, capped at 1.
LEAST_RISE = 0.15


@dataclass(frozen=True, eq=False, repr=False)
class KChoice(Summarised):
    """Each criterion's view of the number of clusters, and the verdict.

    Attributes
    ----------
    best_k : int
        The k with most picks, or 1 if the gap finds no sign of clusters.
    ks : ndarray
        The values of k tried.
    curves : dict
        Each criterion's value at each k; NaN where it is undefined.
    errors : dict
        The standard errors of the gap and of stability.
    picks : dict
        Each criterion's k. One that is undefined at every k has none.
    labelings : dict
        The labels at each k.
    reports : dict
        The `Report` of each k above 1.
    gap : Gap or None
        The gap statistic in full. It always includes k = 1.
    notes : tuple of str
    """

    best_k: int
    ks: NDArray[np.int64]
    curves: dict[str, NDArray[np.float64]]
    errors: dict[str, NDArray[np.float64]]
    picks: dict[str, int]
    labelings: dict[int, NDArray[Any]]
    reports: dict[int, Report]
    gap: Gap | None
    notes: tuple[str, ...]

    @property
    def agree(self) -> bool:
        """Whether every criterion picks `best_k`."""
        return set(self.picks.values()) == {self.best_k}

    @property
    def labels(self) -> NDArray[Any]:
        """The labels at `best_k`."""
        return self.labelings[self.best_k]

    def to_dict(self) -> dict[str, Any]:
        """The verdict, the curves and the notes, as strict JSON values."""
        names = ["best_k", "agree", "picks", "ks", "curves", "errors", "notes"]
        return jsonable({name: getattr(self, name) for name in names})

    def plot(self, ax: Any = None) -> Any:
        """Draw each criterion against k, on new axes or one of `ax` each. Return the figure."""
        from clusterval.presentation.plots import plot_choice

        return plot_choice(self, ax)

    def _columns(self) -> Columns:
        return {"k": self.ks, **self.curves}

    def _sections(self) -> list[Section]:
        votes = sum(pick == self.best_k for pick in self.picks.values())
        support = f"picked by {votes} of {len(self.picks)} criteria"
        if self.best_k == 1:
            support = "no sign of clusters"
        elif self.agree and votes > 1:
            support = f"all {votes} criteria agree"
        table: dict[str, Any] = {"k": self.ks}
        for name, curve in self.curves.items():
            table[name] = [
                ("-" if math.isnan(value) else cell_text(value))
                + (" *" if k == self.picks.get(name) else "  ")
                for k, value in zip(self.ks, curve, strict=True)
            ]
        picks = ", ".join(f"{name} {k}" for name, k in self.picks.items())
        return [
            Section(f"Best k = {self.best_k}: {support}"),
            Section(f"Picks (*): {picks}", table),
        ]


def clear_rises(gap: Gap) -> NDArray[np.bool_]:
    """Whether each gap is clearly above the first, which is that of k = 1."""
    expected = gap.reference_log_within.mean(axis=0)
    least = LEAST_RISE * np.minimum(expected[0] - expected, 1)
    return gap.gap - gap.gap[0] > np.maximum(CLEAR_RISE * np.hypot(gap.se, gap.se[0]), least)


def most_picked(picks: dict[str, int], silhouettes: dict[int, float]) -> int:
    """The k with most picks. `silhouettes` has every k tried, and breaks most ties."""
    votes = Counter(sorted(picks.values()))
    # The silhouette and Davies-Bouldin both merge neighbouring clusters when others lie far
    # off. The gap does not, but a pick at the edge of ks only means that it is still rising.
    by_gap = picks.get("gap", 0)
    if votes[by_gap] == max(votes.values()) > 1 and by_gap < max(silhouettes):
        return by_gap
    return max(votes, key=lambda k: (votes[k], np.nan_to_num(silhouettes[k], nan=-math.inf)))


def most_stable(ari: NDArray[np.float64], se: NDArray[np.float64]) -> int:
    """The last position within a standard error of the best: coarser cuts are stable too."""
    peak = np.nanargmax(ari)
    return int(np.flatnonzero(ari >= ari[peak] - se[peak])[-1])
