"""The three commands. Each is one call of the library."""

from argparse import Namespace
from functools import partial
from itertools import chain
from pathlib import PurePath
from typing import Any, BinaryIO, NamedTuple

from clusterval import Report, choose_k, compare, evaluate
from clusterval.cli import printout
from clusterval.cli.console import say
from clusterval.cli.dataset import Dataset, file_and_column, label_words, load
from clusterval.cli.outputs import Writer, check_outputs, write_all
from clusterval.runtime.extras import require

PLOT_DPI = 150


class Outcome(NamedTuple):
    """The library's result, and the labeling in it that `--samples` is about."""

    result: Any
    labels: Any
    report: Report | None


def run(options: Namespace) -> str:
    """Check, read, score and write the output files. Return the report."""
    _check_flags(options)
    _check_files(options)
    data = load(options)
    for note in data.notes:
        say(f"note: {note}")
    if options.samples is not None and data.X is None:
        raise ValueError("--samples writes silhouettes, which need features")
    outcome = {"score": _score, "compare": _compare, "choose-k": _choose_k}[options.command](
        data, options
    )
    text = (printout.as_json if options.json else printout.as_text)(outcome.result, data, options)
    write_all(_writers(outcome, data, options))
    return text


def _score(data: Dataset, options: Namespace) -> Outcome:
    (labels,) = data.labelings.values()
    report = evaluate(data.X, labels, data.reference, **_scoring(options))
    return Outcome(report, labels, report)


def _compare(data: Dataset, options: Namespace) -> Outcome:
    result = compare(data.X, data.labelings, data.reference, by=options.by, **_scoring(options))
    best = options.labels[0] if result.best is None else result.best
    return Outcome(result, data.labelings[best], result.reports[best])


def _choose_k(data: Dataset, options: Namespace) -> Outcome:
    ks = options.k and chain.from_iterable(options.k)
    criteria = {"criteria": options.criteria} if options.criteria else {}
    choice = choose_k(data.X, ks=ks, stability=options.stability, **criteria, **_running(options))
    return Outcome(choice, choice.labels, choice.reports.get(choice.best_k))


def _running(options: Namespace) -> dict[str, Any]:
    return {
        "metric": options.metric,
        "rng": options.seed,
        "n_jobs": options.jobs,
        "progress": options.progress,
        **({} if options.p is None else {"p": options.p}),
    }


def _scoring(options: Namespace) -> dict[str, Any]:
    indices = options.indices
    if indices and "all" in indices:
        indices = "all"
    elif indices and options.samples is not None:
        indices = [*indices, "silhouette"]
    return {"indices": indices, "noise": options.noise, "tol": options.tol, **_running(options)}


def _check_flags(options: Namespace) -> None:
    if options.command == "score" and len(options.labels) > 1:
        raise ValueError("score takes one --labels; for several, use clusterval compare")
    if options.p is not None and options.metric != "minkowski":
        raise ValueError("--p goes with --metric minkowski")
    if options.tol is not None and options.samples is not None:
        raise ValueError("--samples needs every point's silhouette, so it cannot go with --tol")
    if options.command == "choose-k":
        if options.metric == "precomputed":
            raise ValueError("choose-k runs k-means, which needs features, not distances")
        require("sklearn", "select")
    elif options.command == "score" and options.plot is not None:
        is_exact = options.tol is None and {"all", "silhouette"} & {*(options.indices or ["all"])}
        if not is_exact and options.reference is None:
            raise ValueError("--plot needs the exact silhouette (no --tol), or --reference")


def _check_files(options: Namespace) -> None:
    """Fail now, and not after the work, if an output could not be written."""
    flags = {"--plot": options.plot, "--samples": options.samples}
    label_files = filter(None, map(file_and_column, label_words(options)))
    check_outputs(
        {flag: path for flag, path in flags.items() if path is not None},
        [options.file, *(path for path, _ in label_files)],
    )
    if options.samples is not None:
        from clusterval.cli.samples import check_format

        check_format(options.samples)
    if options.plot is not None:
        require("matplotlib", "plot").use("agg")
        if _plot_format(options.plot) not in ("png", "svg", "pdf", "jpg", "jpeg", "tif", "tiff"):
            raise ValueError(f"--plot: name a .png, .svg or .pdf file, not {options.plot}")


def _writers(outcome: Outcome, data: Dataset, options: Namespace) -> dict[str, Writer]:
    writers: dict[str, Writer] = {}
    if options.plot is not None:
        writers[options.plot] = partial(_write_plot, outcome.result, _plot_format(options.plot))
    if options.samples is not None:
        from clusterval.cli.samples import samples_table, write_samples

        silhouette = outcome.report and outcome.report.silhouette
        table = samples_table(data.sheet, outcome.labels, silhouette)
        writers[options.samples] = partial(write_samples, table, options.samples)
    return writers


def _plot_format(path: str) -> str:
    return PurePath(path).suffix[1:].lower()


def _write_plot(result: Any, image_format: str, file: BinaryIO) -> None:
    figure = result.plot()
    try:
        figure.savefig(file, format=image_format, dpi=PLOT_DPI)
    finally:
        require("matplotlib.pyplot", "plot").close(figure)
