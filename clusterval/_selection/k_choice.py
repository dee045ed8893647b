"""The result of `choose_k`: the curves, the picks and the verdict."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from numpy.typing import NDArray

from clusterval._display.result import Columns, Result, Section, cell_text, jsonable
from clusterval._evaluate.report import Report
from clusterval._selection.gap import Gap
from clusterval.typing import Floats, Integers


@dataclass(frozen=True, eq=False, repr=False)
class KChoice(Result):
    """Each criterion's view of the number of clusters, and the verdict.

    Attributes
    ----------
    best_k : int
        The number of clusters in `labels`: `best_split`, or 1 if no valley was found at any k.
    best_split : int or None
        The best k of 2 or more, even when `best_k` is 1. Its labels are in `labelings`.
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
        The `Report` of each k above 1, with its `separation` if valleys were sought.
    gap : Gap or None
        The gap statistic in full. It always includes k = 1.
    notes : tuple of str
    """

    _title = "How many clusters?"

    best_k: int
    best_split: int | None
    ks: Integers
    curves: dict[str, Floats]
    errors: dict[str, Floats]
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
        names = ["best_k", "best_split", "agree", "picks", "ks", "curves", "errors", "notes"]
        return jsonable({name: getattr(self, name) for name in names})

    def plot(self, ax: Any = None) -> Any:
        """Draw each criterion against k, on new axes or one of `ax` each. Return the figure."""
        from clusterval._display.score_plots import plot_choice

        return plot_choice(self, ax)

    def _verdict(self) -> list[str]:
        if self.best_k == 1 or "valleys" not in self.picks:
            return super()._verdict()
        picks = ", ".join(f"{name} {k}" for name, k in self.picks.items() if name != "valleys")
        return [
            f"The best number of clusters is {self.best_k}.",
            "So many clusters best match the gaps in the data."
            + f" The other criteria pick: {picks}." * bool(picks),
        ]

    def _plots(self) -> list[Callable[[], Any]]:
        best = self.reports.get(self.best_k)
        return [self.plot, *(best._plots() if best else [])]

    def _columns(self) -> Columns:
        return {"k": self.ks, **self.curves}

    def _sections(self) -> list[Section]:
        votes = sum(pick == self.best_k for pick in self.picks.values())
        support = f"picked by {votes} of {len(self.picks)} criteria"
        if self.best_k == 1:
            support = "no valley parts the data"
            support += f". The best split is k = {self.best_split}" * bool(self.best_split)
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
