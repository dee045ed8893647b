"""The command's flags and its help. Nothing slow is imported here, so `--help` is quick."""

import argparse
import io
import re
from collections.abc import Callable, Sequence
from contextlib import redirect_stdout, suppress
from functools import partial
from typing import Any, NoReturn

from clusterval._indices.registry import INDICES
from clusterval._runtime.machine import version

EXAMPLES = {
    "score": [
        "cells.parquet --labels leiden --reference cell_type --metric cosine",
        "X.npy --labels labels.npy --plot silhouette.png --json",
        "pca.csv --labels clusters.csv:Cluster --id barcode --samples points.csv",
    ],
    "compare": [
        "cells.h5ad --labels 'leiden_*' --html report.html",
        "X.npy --labels kmeans.npy hdbscan.npy --reference truth.txt --by ari",
    ],
    "choose-k": [
        "data.csv --k 1-12 --seed 0",
        "iris.csv --ignore species --plot criteria.png --samples labels.csv",
    ],
}
FORMATS = "CSV or TSV (.gz too; - is standard input), .xlsx, Parquet, .h5ad, .npy or sparse .npz"
COLUMNS = """\
COLUMN is a name, a pattern such as 'PC*', or a span such as PC1:PC30.
Columns without names are numbered from 1. For --id, index means the row
names, and A=B a column A of FILE that files of labels call B."""
EXIT_STATUS = "exit status: 0 on success, 2 for bad input or a missing extra, 130 on Ctrl-C"
YES_OR_NO = argparse.BooleanOptionalAction
SEPARATORS = {"tab": "\t", r"\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}


class Parser(argparse.ArgumentParser):
    """Reports a mistake as any other bad input is reported: in one line."""

    def error(self, message: str) -> NoReturn:
        raise ValueError(f"{message}; see {self.prog} --help")


def parse(argv: Sequence[str] | None) -> argparse.Namespace | str:
    """The options given, or the text that answers `--help` or `--version`."""
    with redirect_stdout(io.StringIO()) as printed:
        try:
            options = build_parser().parse_args(argv)
        except SystemExit:
            return printed.getvalue().rstrip()
    if options.version:
        return f"clusterval {version()}"
    if options.command is None:
        raise ValueError(f"name a command ({', '.join(EXAMPLES)}); see clusterval --help")
    return options


def build_parser() -> Parser:
    """The parser of all three commands."""
    parser = Parser("clusterval", **_page("Validate clusterings held in files.", *EXAMPLES))
    parser.add_argument("--version", action="store_true", help="print the version")
    commands = parser.add_subparsers(dest="command", title="commands", metavar="COMMAND")
    for name, summary, usage in [
        ("score", "score one labeling", "--labels LABELS"),
        ("compare", "rank several labelings", "--labels LABELS [LABELS ...]"),
        ("choose-k", "choose the number of clusters for k-means", "[--k K]"),
    ]:
        page = _page(f"{summary.capitalize()}.", name)
        usage = f"%(prog)s FILE {usage} [options]"
        command = commands.add_parser(name, help=summary, usage=usage, **page)
        command.add_argument("file", metavar="FILE", help=f"a row for each point: {FORMATS}")
        if name == "choose-k":
            _add_choose_k(command)
        else:
            _add_scoring(command, is_comparing=name == "compare")
        _add_shared(command)
    return parser


def _page(description: str, *commands: str) -> dict[str, Any]:
    lines = [f"  clusterval {name} {example}" for name in commands for example in EXAMPLES[name]]
    return {
        "description": description,
        "epilog": "\n".join(["examples:", *lines, "", EXIT_STATUS]),
        "formatter_class": argparse.RawDescriptionHelpFormatter,
        "allow_abbrev": False,
    }


def _add_choose_k(command: Parser) -> None:
    add = command.add_argument
    criteria = [name for name, index in INDICES.items() if index.kind == "internal"]
    criteria = ["valleys", *criteria, "gap", "elbow"]
    votes = "from %(choices)s; valleys decides if it is among them, and otherwise they vote"
    add("--k", type=_ranges, help="such as 1-12 or 2,4,8 (default: 1-10, or up to 20 if need be)")
    add("--stability", action="store_true", help="add stability under resampling as a criterion")
    add("--criteria", nargs="+", choices=criteria, metavar="NAME", help=votes)
    command.set_defaults(labels=[], reference=None, tol=None)


def _add_scoring(command: Parser, *, is_comparing: bool) -> None:
    add = command.add_argument
    where = "a column of FILE, a file of labels, or OTHER_FILE:COLUMN"
    where += "; a pattern such as 'leiden_*' names several columns" * is_comparing
    noise = "what becomes of noise (default: left out of internal indices, one group in others)"
    add("--labels", nargs="+" if is_comparing else 1, action="extend", required=True, help=where)
    add("--reference", metavar="LABELS", help="known classes, given like --labels; may have gaps")
    add("--indices", nargs="+", choices=["all", *INDICES], metavar="INDEX", help="from %(choices)s")
    add("--noise", choices=["exclude", "cluster", "singletons"], help=noise)
    add("--noise-label", metavar="LABEL", help="the label of noise (default: -1, -2 and -3)")
    add("--tol", type=_positive, help="each row's silhouette to within TOL, for large files")
    if is_comparing:
        by = "picks the best (default: ari with --reference, else separation or silhouette)"
        add("--by", choices=INDICES, metavar="INDEX", help=by)

    add = command.add_argument_group("reading labels").add_argument
    add("--by-position", action="store_true", help="pair files' rows in order, whatever their ids")
    add("--label-header", action=YES_OR_NO, help="whether a file of labels starts with a header")


def _add_shared(command: Parser) -> None:
    add = command.add_argument
    metrics = (
        "cosine, manhattan or another of scikit-learn's; gower for text and missing values among "
        "the features; precomputed if FILE holds distances"
    )
    add("--metric", help=f"euclidean (default), {metrics}")
    add("--dimension", type=_at_least(1), metavar="N", help="features behind distances, for DBCV")
    add("--p", type=_positive, help="the power of --metric minkowski")
    add("--standardize", action="store_true", help="give each feature mean 0 and variance 1")
    add("--seed", type=_at_least(0), default=0, metavar="N", help="random seed (default: 0)")
    add("--jobs", type=_at_least(1), metavar="N", help="cores to use (default: all)")

    add = command.add_argument_group("choosing columns", COLUMNS).add_argument
    add("--id", metavar="COLUMN", help="ids, which join files of labels and go into --samples")
    add("--use-rep", metavar="KEY", help="of an .h5ad: X or a key of obsm (default: X_pca, or X)")
    add = partial(add, nargs="+", action="extend", default=[], metavar="COLUMN")
    add("--features", help="use these, whatever they look like (default: all but the labels)")
    add("--ignore", help="leave these out; with '*', labels are only compared with each other")

    group = command.add_argument_group("spelling, in labels and in features of text")
    add = partial(group.add_mutually_exclusive_group().add_argument, action="store_const")
    add("--merge-labels", dest="spelling", const="merge", help="join 'B cell' and 'b cell'")
    add("--exact-labels", dest="spelling", const="exact", help="keep them apart; NA is a label")

    add = command.add_argument_group("reading CSV, TSV and .xlsx").add_argument
    add("--sep", type=_separator, help="one character, tab or space (default: detected)")
    add("--decimal", choices=["point", "comma"], help="the decimal mark")
    add("--header", action=YES_OR_NO, help="whether the first row holds names")
    add("--skip-rows", type=_at_least(0), default=0, metavar="N", help="lines above the table")
    add("--skip-footer", type=_at_least(0), metavar="N", help="rows below it, such as totals")
    add("--encoding", type=_encoding, metavar="NAME", help="if not UTF-8, UTF-16 or cp1252")
    add("--sheet", metavar="NAME", help="the sheet of a workbook (default: the first)")

    add = command.add_argument_group("output").add_argument
    samples = "write each point's (best) label, silhouette and neighbour, as .csv, .tsv or .parquet"
    add("--json", action="store_true", help="print strict JSON, not tables")
    add("--plot", metavar="FILE", help="draw the result, as .png, .svg or .pdf")
    add("--html", metavar="FILE", help="write one page with the verdict, plots and tables")
    add("--samples", metavar="FILE", help=samples)
    add("--progress", action=YES_OR_NO, help="show a bar (default: on a terminal, after 2 seconds)")


def _at_least(least: int) -> Callable[[str], int]:
    def whole_number(text: str) -> int:
        if not text.isdecimal() or int(text) < least:
            raise argparse.ArgumentTypeError(f"{text!r} is not a whole number of {least} or more")
        return int(text)

    return whole_number


def _positive(text: str) -> float:
    with suppress(ValueError):
        if float(text) > 0:
            return float(text)
    raise argparse.ArgumentTypeError(f"{text!r} is not a number above 0")


def _ranges(text: str) -> list[range]:
    parts = [re.fullmatch(r" *(\d+)(?:[-:](\d+))? *", part) for part in text.split(",")]
    ranges = [range(int(part[1]), int(part[2] or part[1]) + 1) for part in parts if part]
    if len(ranges) < len(parts) or not all(ks and ks[0] for ks in ranges):
        raise argparse.ArgumentTypeError(f"{text!r} is not like 1-12 or 2,4,8")
    return ranges


def _separator(text: str) -> str:
    mark = SEPARATORS.get(text, text)
    if len(mark) != 1 or not mark.isascii() or mark in '"\r\n\0':
        raise argparse.ArgumentTypeError(f"{text!r} is not one ASCII character, tab or space")
    return mark


def _encoding(text: str) -> str:
    try:
        "a".encode(text)
    except LookupError:
        raise argparse.ArgumentTypeError(f"{text!r} is not the name of an encoding") from None
    return text
