"""What `choose_k` returns, and the rule that turns its curves into one answer."""

import math
from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clusterval.runtime.results import cell_text, jsonable
from clusterval.selection.gap import Gap
from clusterval.selection.ks import RULES
from clusterval.selection.report import Report
from clusterval.selection.summary import Columns, Section, Summarised

# Tibshirani's own rule stops at the first dip, which comes early when clusters are many.
GAP_RULE = "globalSEmax"
# Standard errors by which some gap must exceed that of k = 1 for the data to count as clustered.
CLEAR_RISE = 2.0
# Many values of k are tested, and with many rows the errors vanish. So the rise must also exceed
# this share of the fall in the references' log W, capped at 1: less for the closer controls.
LEAST_RISE, LEAST_CONTROL_RISE = 0.15, 0.05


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


def _clear_rises(gap: Gap, references: NDArray[np.float64], share: float) -> NDArray[np.bool_]:
    """Whether each gap, against these references' log W, is clearly above that of k = 1."""
    expected = references.mean(axis=0)
    fall = expected[0] - expected
    rise = gap.log_within[0] - gap.log_within - fall
    least = share * np.minimum(fall, 1)
    return rise > np.maximum(CLEAR_RISE * np.hypot(gap.se, gap.se[0]), least)


def gap_pick(gap: Gap, controls: NDArray[np.float64]) -> int:
    """The gap's k, among those that rise against both its own references and the controls."""
    rises = _clear_rises(gap, gap.reference_log_within, LEAST_RISE)
    rises &= _clear_rises(gap, controls, LEAST_CONTROL_RISE)
    if not rises.any():
        return 1
    return int(gap.ks[rises][RULES[GAP_RULE](gap.gap[rises], gap.se[rises])])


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
