"""The three commands. Each is one call of the library."""

from argparse import Namespace
from functools import partial
from itertools import chain
from typing import Any

from clusterval import Report, choose_k, compare, evaluate
from clusterval._cli import outputs, say
from clusterval._cli.dataset import Dataset, input_files
from clusterval._cli.labels import label_of
from clusterval._indices.registry import INDICES
from clusterval._runtime.messages import require

# The library's result, then the labels and the report in it that --samples is about.
Outcome = tuple[Any, Any, Report | None]
# The indices that give each row the value that --samples writes and --plot draws.
BY_ROW = [name for name, index in INDICES.items() if index.scores_rows]


def run(options: Namespace) -> str:
    """Check, read, score and write the output files. Return the report."""
    _check_flags(options)
    outputs.check_files(options, input_files(options))
    data = Dataset(options)
    for note in data.notes:
        say(f"note: {note}")
    if options.samples is not None and data.X is None:
        raise ValueError("--samples writes silhouettes, which need features")
    command = {"score": _score, "compare": _compare, "choose-k": _choose_k}[options.command]
    result, labels, report = command(data, options)
    text = (outputs.as_json if options.json else outputs.as_text)(result, data, options)
    writers = {}
    if options.plot is not None:
        writers[options.plot] = partial(outputs.write_plot, result)
    if options.html is not None:
        writers[options.html] = partial(outputs.write_page, result, data, options)
    if options.samples is not None:
        silhouette = report and report.silhouette
        writers[options.samples] = partial(outputs.write_samples, data, labels, silhouette)
    outputs.write_all(writers)
    return text


def _score(data: Dataset, options: Namespace) -> Outcome:
    (labels,) = data.labelings.values()
    report = evaluate(data.X, labels, data.reference, **_scoring(options))
    return report, labels, report


def _compare(data: Dataset, options: Namespace) -> Outcome:
    result = compare(data.X, data.labelings, data.reference, by=options.by, **_scoring(options))
    best = options.labels[0] if result.best is None else result.best
    return result, data.labelings[best], result.reports[best]


def _choose_k(data: Dataset, options: Namespace) -> Outcome:
    ks = options.k and chain.from_iterable(options.k)
    criteria = {"criteria": options.criteria} if options.criteria else {}
    choice = choose_k(data.X, ks=ks, stability=options.stability, **criteria, **_running(options))
    return choice, choice.labels, choice.reports.get(choice.best_k)


def _running(options: Namespace) -> dict[str, Any]:
    return {
        "metric": options.metric,
        "rng": options.seed,
        "n_jobs": options.jobs,
        "progress": options.progress,
        **{name: vars(options)[name] for name in ("p", "dimension") if vars(options)[name]},
    }


def _scoring(options: Namespace) -> dict[str, Any]:
    indices = options.indices
    if indices and "all" in indices:
        indices = "all"
    elif indices and options.samples is not None:
        indices = [*indices, *BY_ROW]
    noise_label = options.noise_label and label_of(options.noise_label)
    noise = {"noise": options.noise, "noise_label": noise_label}
    return {"indices": indices, "tol": options.tol, **noise, **_running(options)}


def _check_flags(options: Namespace) -> None:
    if options.p is not None and options.metric != "minkowski":
        raise ValueError("--p goes with --metric minkowski")
    if options.dimension is not None and options.metric != "precomputed":
        raise ValueError("--dimension goes with --metric precomputed")
    if options.command == "choose-k":
        require("sklearn", "select")
    elif options.command == "score" and options.plot is not None:
        scores_rows = {"all", *BY_ROW} & {*(options.indices or ["all"])}
        if not scores_rows and options.reference is None:
            raise ValueError("--plot needs the silhouette among --indices, or --reference")
