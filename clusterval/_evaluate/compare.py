"""Which of these labelings is best? One table, ranked by each index."""

import itertools
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from clusterval._backend import backend_for
from clusterval._display.result import Columns, Result, Section, cell_text, jsonable
from clusterval._evaluate.evaluate import Evaluator, choose_indices
from clusterval._evaluate.report import Report
from clusterval._indices.pair_counting import adjusted_rand
from clusterval._indices.registry import INDICES, default_indices, find_index
from clusterval._indices.silhouette import Precision
from clusterval._inputs.containers import column_names
from clusterval._inputs.noise import Noise
from clusterval._inputs.partition import Labeling
from clusterval._runtime.messages import counted, first_few
from clusterval._runtime.threads import Runner
from clusterval.exceptions import UndefinedScoreError
from clusterval.typing import Floats, Metric, NoisePolicy

# The printout gives the pairwise ARI of at most this many labelings.
SHOWN_PAIRWISE = 12


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(Result):
    """Several labelings of one data set, side by side.

    Attributes
    ----------
    reports : dict
        Each labeling's `Report`, by name.
    best : object
        The name of the best labeling, the first of equals; None if none has a score.
    by : str or None
        The index that chose `best`.
    ranks : dict
        For each index, each labeling's rank: 1 is best, equals share a rank, NaN has None.
    pairwise_ari : ndarray of shape (m, m)
        The ARI of every two of the m labelings, in the order of `reports`.
    notes : tuple of str
        Where the indices disagree, and reasons for caution.
    """

    reports: dict[Any, Report]
    best: Any
    by: str | None
    ranks: dict[str, dict[Any, int | None]]
    pairwise_ari: Floats
    notes: tuple[str, ...]

    def to_dict(self) -> dict[str, Any]:
        """Everything but the per-point values, as strict JSON values."""
        reports = {name: report.to_dict() for name, report in self.reports.items()}
        return jsonable({"names": list(reports), **vars(self), "reports": reports})

    def plot(self, ax: Any = None) -> Any:
        """Draw a panel for each index, on new axes or one of `ax` each. Return the figure."""
        from clusterval._display.score_plots import plot_comparison

        return plot_comparison(self, ax)

    def _columns(self) -> Columns:
        reports = self.reports.values()
        columns: dict[str, list[Any]] = {
            "labeling": list(self.reports),
            "k": [report.k for report in reports],
            "coverage": [report.coverage for report in reports],
        }
        for name in self.ranks:
            decides = self.by in (name, f"{name} over all rows")
            if decides and INDICES[name].skips_noise and min(columns["coverage"]) < 1:
                columns[f"{name} over all rows"] = [r.score_of_all_rows(name) for r in reports]
        return columns | {name: [report.scores[name] for report in reports] for name in self.ranks}

    def _sections(self) -> list[Section]:
        first = next(iter(self.reports.values()))
        distance = "labels only" if first.metric is None else f"{first.metric} distance"
        headline = f"{counted(len(self.reports), 'labeling')} of {first.n:,} rows; {distance}."
        if self.best is not None:
            headline += f" Best by {self.by}: {self.best}"
        table = dict(self._columns())
        for name, ranks in self.ranks.items():
            table[name] = [
                f"{cell_text(score)} ({rank or '-'})"
                for score, rank in zip(table[name], ranks.values(), strict=True)
            ]
        lower = [name for name in self.ranks if INDICES[name].direction == "lower"]
        title = "Scores (and ranks); higher is better"
        if lower:
            title += f", but lower for {first_few(lower)}"
        sections = [Section(headline), Section(title if self.ranks else "", table)]
        if len(self.reports) > 1:
            sections.append(Section("ARI between labelings", self._pairwise_columns()))
        return sections

    def _pairwise_columns(self) -> Columns:
        columns: dict[str, Any] = {"": [f"{i}: {name}" for i, name in enumerate(self.reports, 1)]}
        for i, column in enumerate(self.pairwise_ari[:SHOWN_PAIRWISE], start=1):
            columns[f"{i}"] = [f"{ari:.2f}" for ari in column]
        if len(self.reports) > SHOWN_PAIRWISE:
            columns["..."] = ["..."] * len(self.reports)
        return columns


def compare(
    X: Any,
    labelings: Any,
    reference: Any = None,
    indices: Any = None,
    *,
    by: str | None = None,
    metric: Metric = "euclidean",
    noise: NoisePolicy | None = None,
    noise_label: Any = None,
    sample_weight: Any = None,
    tol: float | None = None,
    confidence: float = 0.95,
    rng: Any = None,
    n_jobs: int | None = None,
    progress: bool | None = None,
    **metric_kwds: Any,
) -> Comparison:
    """Score several labelings of the same rows, rank them, and see how far they agree.

    Parameters
    ----------
    X : array-like or sparse matrix of shape (n, d), or None
        The points. With None, only labels are compared.
    labelings : mapping or data frame
        Each labeling's labels, of shape (n,), under its name.
    reference : array-like of shape (n,), optional
        Known classes to compare with. The external indices skip rows whose class is missing.
    indices : str, list of str or "all", optional
        The indices to compute. By default the silhouette, Calinski-Harabasz and Davies-Bouldin.
        A reference adds ARI and AMI, unless external indices are named.
    by : str, optional
        The index that decides `best`. By default the silhouette or, without X, the ARI. Scores
        are charged for the rows that they leave out, so calling hard rows noise does not win.
    metric : str or callable
        A name such as "cosine", a function of two rows, or "precomputed" if X holds distances.
    noise, noise_label : {"cluster", "exclude", "singletons"} and a label, optional
        How to score noise rows, and their label if not -1. By default the internal indices leave
        them out, and the external ones count them as a cluster.
    sample_weight : array-like of shape (n,), optional
        Whole counts. The result is that of repeating each row so many times.
    tol, confidence, rng : optional
        With `tol`, silhouettes are found to within that much, in linear time: see `silhouette`.
    n_jobs, progress : int and bool, optional
        Threads to use (default: all cores), and whether to show a bar (default: after two seconds).
    **metric_kwds
        Options of the distance, such as `p` for "minkowski".

    Returns
    -------
    Comparison
        A score that is undefined is NaN, and a note says why.

    Examples
    --------
    >>> from clusterval import compare
    >>> points = [0, 1, 2, 10, 11, 13]
    >>> result = compare(points, {"halves": [0, 0, 0, 1, 1, 1], "pairs": [0, 0, 1, 1, 2, 2]})
    >>> result.best, result.ranks["davies_bouldin"]
    ('halves', {'halves': 1, 'pairs': 2})
    """
    labelings = _named_labelings(labelings)
    arguments = {name: f"labelings[{name!r}]" for name in labelings}
    inputs = {arguments[name]: labels for name, labels in labelings.items()}
    usual = default_indices("internal" if X is not None else "external")[0]
    deciding = by or (None if X is None and reference is None else usual.name)
    names = [index.name for index in choose_indices(indices, X is not None, reference is not None)]
    if deciding is not None:
        names.append(find_index(deciding).name)
    inputs = {"X": X, **inputs, "reference": reference, "sample_weight": sample_weight}
    with Runner(n_jobs, progress) as runner:
        evaluator = Evaluator(
            backend_for(runner, inputs),
            X,
            reference,
            names,
            metric=metric,
            metric_kwds=metric_kwds,
            noise=Noise(noise, noise_label),
            sample_weight=sample_weight,
            precision=None if tol is None else Precision(tol, confidence, rng),
        )
        partitions = [evaluator.encode(labelings[name], arguments[name]) for name in labelings]
        reports = dict(zip(labelings, evaluator.reports(partitions), strict=True))
        pairwise_ari = _pairwise_ari(evaluator, partitions)
    ranks = {index.name: _ranks(index.name, reports) for index in evaluator.indices}
    best = None
    if deciding is not None:
        best = next((name for name, rank in ranks[deciding].items() if rank == 1), None)
    by = f"{deciding} over all rows" if by is None and X is not None else deciding
    notes = (*_notes(reports, ranks, best, evaluator.shared_notes), *evaluator.shared_notes)
    return Comparison(reports, best, by, ranks, pairwise_ari, notes)


def _named_labelings(labelings: Any) -> Mapping[Any, Any]:
    if (names := column_names(labelings, "labelings")) is not None:
        labelings = {name: labelings[name] for name in names}
    if not isinstance(labelings, Mapping):
        raise TypeError(
            "labelings must map names to labels, as in {'coarse': first, 'fine': second}, "
            f"not be a {type(labelings).__name__}"
        )
    if not labelings:
        raise ValueError("labelings is empty")
    if len(set(map(str, labelings))) < len(labelings):
        raise ValueError("the names of the labelings must differ when printed")
    return labelings


def _ranks(index: str, reports: dict[Any, Report]) -> dict[Any, int | None]:
    standings = {
        name: report.standing(index)
        for name, report in reports.items()
        if not math.isnan(report.scores[index])
    }
    keys = standings.values()
    ranks = {name: 1 + sum(other > key for other in keys) for name, key in standings.items()}
    return {name: ranks.get(name) for name in reports}


def _pairwise_ari(evaluator: Evaluator, partitions: list[Labeling]) -> Floats:
    ari = np.eye(len(partitions))
    for i, j in itertools.combinations(range(len(partitions)), 2):
        try:
            table = evaluator.table(partitions[i], partitions[j])
            ari[i, j] = ari[j, i] = adjusted_rand(table).value
        except UndefinedScoreError:
            ari[i, j] = ari[j, i] = math.nan
    return ari


def _notes(
    reports: dict[Any, Report],
    ranks: dict[str, dict[Any, int | None]],
    best: Any,
    shared: tuple[str, ...],
) -> Iterator[str]:
    leaders = {index: [name for name in reports if ranks[index][name] == 1] for index in ranks}
    dissent = [
        f"{index} prefers {names[0]}"
        for index, names in leaders.items()
        if names and best not in names
    ]
    if dissent:
        yield f"The indices disagree: {'; '.join(dissent)}."
    estimates = {name: report.estimate for name, report in reports.items() if report.estimate}
    if reach := max((each.high - each.low for each in estimates.values()), default=0) / 2:
        yield (
            f"The silhouettes are estimates, to within {reach:.2g}: a tighter tolerance may "
            "reorder labelings that are that close."
        )
    if ranks and any(report.noise_share for report in reports.values()):
        yield (
            "Leaving out hard points flatters a score, so ranks charge for noise: a score counts "
            "in proportion to its coverage, and a labeling that is mostly noise comes last."
        )
    for name, report in reports.items():
        if name == best or any(map(math.isnan, report.scores.values())):
            yield from (f"{name}: {note}" for note in report.notes if note not in shared)
