"""Which of these labelings is best? One table, ranked by each index."""

import itertools
import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from clusterval._backend import backend_for
from clusterval._display.result import Columns, Result, Section, cell_text, jsonable
from clusterval._evaluate.evaluate import Evaluator, choose_indices
from clusterval._evaluate.report import Report
from clusterval._indices.pair_counting import adjusted_rand
from clusterval._indices.registry import INDICES, Index, default_indices, direction_of, find_index
from clusterval._indices.silhouette import Precision
from clusterval._inputs.containers import column_names, is_dask
from clusterval._inputs.entry import entry_point
from clusterval._inputs.noise import Noise
from clusterval._inputs.partition import Labeling
from clusterval._runtime.messages import counted, first_few
from clusterval._runtime.threads import Runner
from clusterval._stats.contingency import CountTable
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
    reason : str
        Why that index.
    ranks : dict
        For each index, each labeling's rank: 1 is best, equals share a rank, NaN has None.
    pairwise_ari : ndarray of shape (m, m)
        The ARI of every two of the m labelings, in the order of `reports`.
    notes : tuple of str
        Where the indices disagree, and reasons for caution.
    """

    _title = "Which labeling is best?"

    reports: dict[Any, Report]
    best: Any
    by: str | None
    reason: str
    ranks: dict[str, dict[Any, int | None]]
    pairwise_ari: Floats
    notes: tuple[str, ...]
    _splits: tuple[CountTable, ...]
    """The rows that each labeling shares with the next, in the order of `by_resolution`."""

    def to_dict(self) -> dict[str, Any]:
        """Everything but the per-point values, as strict JSON values."""
        reports = {name: report.to_dict() for name, report in self.reports.items()}
        content = {field.name: getattr(self, field.name) for field in fields(Comparison)}
        del content["_splits"]
        return jsonable({"names": list(reports), **content, "reports": reports})

    def plot(self, ax: Any = None) -> Any:
        """Draw a panel for each index, on new axes or one of `ax` each. Return the figure."""
        from clusterval._display.comparison_plots import plot_comparison

        return plot_comparison(self, ax)

    def plot_tree(self, ax: Any = None) -> Any:
        """Draw how clusters split from one labeling to the next, and return the figure.

        Each labeling is a level, with the fewest clusters on top. A node's area shows its rows and
        its colour their mean silhouette. An edge's width shows the rows that two clusters share.
        """
        from clusterval._display.comparison_plots import plot_tree

        return plot_tree(self, ax)

    def _verdict(self) -> list[str]:
        if self.best is None:
            return super()._verdict()
        best = f"The best of {counted(len(self.reports), 'labeling')} is {self.best}."
        return [best, f"The {self.by} decides. {self.reason}", *self.reports[self.best]._verdict()]

    def _plots(self) -> list[Callable[[], Any]]:
        plots = [self.plot] * bool(self.ranks) + [self.plot_tree] * (len(self.reports) > 1)
        return plots + ([] if self.best is None else self.reports[self.best]._plots())

    def _columns(self) -> Columns:
        reports = self.reports.values()
        columns: dict[str, list[Any]] = {
            "labeling": list(self.reports),
            "k": [report.k for report in reports],
            "coverage": [report.coverage for report in reports],
        }
        for name in self.ranks:
            if name == self.by and name in INDICES:
                charged = [report.score_of_all_rows(name) for report in reports]
                if not np.array_equal(charged, self._scores(name), equal_nan=True):
                    columns[f"{name} over all rows"] = charged
        return columns | {name: self._scores(name) for name in self.ranks}

    def _scores(self, name: str) -> list[float]:
        return [report.scores[name] for report in self.reports.values()]

    def _sections(self) -> list[Section]:
        first = next(iter(self.reports.values()))
        distance = "labels only" if first.metric is None else f"{first.metric} distance"
        headline = f"{counted(len(self.reports), 'labeling')} of {first.n:,} rows; {distance}."
        if self.best is not None:
            headline += f" Best by {self.by}: {self.best}"
        elif self.by is not None:
            headline += f" None is best, since the {self.by} is undefined for all."
        table = dict(self._columns())
        for name, ranks in self.ranks.items():
            table[name] = [
                f"{cell_text(score)} ({rank or '-'})"
                for score, rank in zip(table[name], ranks.values(), strict=True)
            ]
        lower = [name for name in self.ranks if direction_of(name) == "lower"]
        title = "Scores (and ranks); higher is better"
        if lower:
            title += f", but lower for {first_few(lower)}"
        sections = [
            Section(f"{headline}. {self.reason}" if self.best is not None else headline),
            Section(title if self.ranks else "", table),
        ]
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


@entry_point
def compare(
    X: Any,
    labelings: Any,
    reference: Any = None,
    indices: Any = None,
    *,
    by: str | None = None,
    metric: Metric | None = None,
    noise: NoisePolicy | None = None,
    noise_label: Any = None,
    sample_weight: Any = None,
    tol: float | None = None,
    confidence: float = 0.95,
    rng: Any = None,
    use_rep: str | None = None,
    n_jobs: int | None = None,
    progress: bool | None = None,
    **metric_kwds: Any,
) -> Comparison:
    """Score several labelings of the same rows, rank them, and see how far they agree.

    Parameters
    ----------
    X : array-like, sparse matrix or AnnData of shape (n, d), or None
        The points. With None, only labels are compared.
    labelings : mapping or data frame
        Each labeling's labels, of shape (n,), under its name.
    reference : array-like of shape (n,), optional
        Known classes to compare with. The external indices skip rows whose class is missing.
    indices : str, list of str or "all", optional
        The indices to compute. By default the silhouette, Calinski-Harabasz and Davies-Bouldin.
        A reference adds ARI and AMI, unless external indices are named.
    by : str, optional
        The index that decides `best`. By default the ARI if there is a reference, and otherwise
        the separation, which is fair to any shape, or the silhouette if that finds no valley.
        Scores are charged for noise, so calling hard rows noise does not win.
    metric : str or callable, optional
        A name such as "cosine", "gower" for a mixed table, a function of two rows, or "precomputed"
        if X holds distances. By default the Euclidean distance, which DBCV squares.
    noise, noise_label : {"cluster", "exclude", "singletons"} and a label, optional
        How to score noise rows, and their label if not -1. By default the internal indices leave
        them out, and the external ones count them as a cluster.
    sample_weight : array-like of shape (n,), optional
        Whole counts. The result is that of repeating each row so many times.
    tol, confidence, rng : optional
        With `tol`, silhouettes are found to within that much, in linear time: see `silhouette`.
        `confidence` is that of the interval for their exact mean, and `rng` seeds the draws.
    use_rep : str, optional
        For an AnnData: "X", "raw", or a key of `obsm` or `layers` (default: "X_pca", or else "X").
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
    inputs = {"X": X, **inputs, "reference": reference, "sample_weight": sample_weight}
    is_on_dask = any(map(is_dask, inputs.values()))
    judges = choose_judges(by, X is not None, reference is not None, is_on_dask)
    names = [index.name for index in choose_indices(indices, X is not None, reference is not None)]
    names += [index.name for index in judges]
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
        partitions = {
            name: evaluator.encode(labelings[name], arguments[name]) for name in labelings
        }
        return judge(evaluator, partitions, judges, is_asked=by is not None)


def choose_judges(
    by: str | None, has_points: bool, has_reference: bool, is_on_dask: bool = False
) -> list[Index]:
    """The indices that may decide a comparison, in order. The first that has a verdict does."""
    if by is not None:
        return [find_index(by)]
    if has_reference or not has_points:
        return default_indices("external")[:1] * has_reference
    of_any_shape = [index for index in INDICES.values() if index.needs == "valleys"]
    judges = [*of_any_shape, default_indices("internal")[0]]
    return [index for index in judges if index.on_dask or not is_on_dask]


def judge(
    evaluator: Evaluator, partitions: Mapping[Any, Labeling], judges: list[Index], *, is_asked: bool
) -> Comparison:
    """Score and rank encoded labelings, and name the best."""
    reports = dict(zip(partitions, evaluator.reports(list(partitions.values())), strict=True))
    ranks = {index.name: _ranks(index.name, reports) for index in evaluator.indices}
    best, by, reason, cause = None, None, "", "the input is on Dask"
    for index in judges:
        best, by = leader(ranks[index.name]), index.name
        if is_asked:
            reason = "That index was asked for."
        elif index.kind == "external":
            reason = "With a reference, agreement with it decides."
        elif index.needs != "valleys":
            reason = f"It favours round clusters, and decides because {cause}."
        else:
            reason = "It rewards clusters of any shape that valleys of density part."
            if best is not None and _has_valleys(reports[best]):
                break
            cause = "valleys could not be sought" if best is None else "no clear valley was found"
    notes = (*_notes(reports, ranks, best, evaluator.shared_notes), *evaluator.shared_notes)
    pairwise_ari = _pairwise_ari(evaluator, list(partitions.values()))
    splits = tuple(
        evaluator.backend.count(partitions[upper], partitions[lower], Noise(), evaluator.weights)
        for upper, lower in itertools.pairwise(by_resolution(reports))
    )
    return Comparison(reports, best, by, reason, ranks, pairwise_ari, notes, splits)


def by_resolution(reports: Mapping[Any, Report]) -> list[Any]:
    """The names of the labelings, from the fewest clusters to the most."""
    return sorted(reports, key=lambda name: reports[name].k)


def leader(ranks: Mapping[Any, int | None]) -> Any:
    """The first name of rank 1, or None."""
    return next((name for name, rank in ranks.items() if rank == 1), None)


def ranks_of(standings: Mapping[Any, Any]) -> dict[Any, int | None]:
    """1 for the highest standing. Equals share a rank, and None has none."""
    known = [key for key in standings.values() if key is not None]
    return {
        name: None if key is None else 1 + sum(other > key for other in known)
        for name, key in standings.items()
    }


def _has_valleys(report: Report) -> bool:
    # With too many clusters for the whole result, the score is a mean that chance does not lift.
    return report.separation is None or report.separation.n_groups > 1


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
    return ranks_of(
        {
            name: None if math.isnan(report.scores[index]) else report.standing(index)
            for name, report in reports.items()
        }
    )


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
    preferring: dict[Any, list[str]] = {}
    for index, ranked in ranks.items():
        if (name := best if ranked.get(best) == 1 else leader(ranked)) is not None:
            preferring.setdefault(name, []).append(index)
    if len({*preferring, best} - {None}) > 1:
        views = [
            f"{', '.join(indices)} prefer{'s' * (len(indices) == 1)} {name}"
            for name, indices in preferring.items()
        ]
        yield f"The indices disagree: {'; '.join(views)}."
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
    told = {
        name: [note for note in report.notes if note not in shared]
        for name, report in reports.items()
        if name == best or any(map(math.isnan, report.scores.values()))
    }
    of_all = set.intersection(*(set(each.notes) for each in reports.values()))
    yield from dict.fromkeys(
        note if note in of_all and len(reports) > 1 else f"{name}: {note}"
        for name, notes in told.items()
        for note in notes
    )
