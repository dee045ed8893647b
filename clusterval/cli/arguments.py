"""The command's flags and its help. Nothing slow is imported here, so `--help` is quick."""

import argparse
import io
import math
import re
from collections.abc import Callable, Sequence
from contextlib import redirect_stdout
from typing import Any, NoReturn

from clusterval.indices.table import INDICES
from clusterval.runtime.config import version

EXAMPLES = {
    "score": [
        "cells.parquet --labels leiden --reference cell_type --metric cosine",
        "X.npy --labels labels.npy --plot silhouette.png --json",
        "pca.csv --labels clusters.csv:Cluster --features 'PC*' --samples points.csv",
    ],
    "compare": [
        "cells.csv --labels res_0.5 res_1.0",
        "X.npy --labels kmeans.npy hdbscan.npy --reference truth.txt --by ari",
    ],
    "choose-k": [
        "data.csv --k 1-12 --seed 0",
        "iris.csv --ignore species --plot criteria.png --samples labels.csv",
    ],
}
EXIT_STATUS = "exit status: 0 on success, 2 for bad input or a missing extra, 130 on Ctrl-C"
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
    for name, summary, usage, add_own_flags in [
        ("score", "score one labeling", "--labels LABELS", _add_score),
        ("compare", "rank several labelings", "--labels LABELS [LABELS ...]", _add_compare),
        ("choose-k", "choose the number of clusters for k-means", "[--k K]", _add_choose_k),
    ]:
        command = commands.add_parser(
            name,
            help=summary,
            usage=f"%(prog)s FILE {usage} [options]",
            **_page(f"{summary.capitalize()}.", name),
        )
        command.add_argument(
            "file",
            metavar="FILE",
            help="a row for each point: CSV or TSV (.gz too; - is standard input), .parquet, "
            ".npy or scipy's sparse .npz",
        )
        add_own_flags(command)
        _add_running(command)
        _add_columns(command)
        _add_text(command)
        _add_output(command)
    return parser


def _page(description: str, *commands: str) -> dict[str, Any]:
    lines = [f"  clusterval {name} {example}" for name in commands for example in EXAMPLES[name]]
    return {
        "description": description,
        "epilog": "\n".join(["examples:", *lines, "", EXIT_STATUS]),
        "formatter_class": argparse.RawDescriptionHelpFormatter,
        "allow_abbrev": False,
    }


def _add_score(command: Parser) -> None:
    _add_scoring(command, nargs=1)


def _add_compare(command: Parser) -> None:
    _add_scoring(command, nargs="+")
    command.add_argument(
        "--by",
        choices=INDICES,
        metavar="INDEX",
        help="the index that picks the best (default: the silhouette, with noise scoring 0)",
    )


def _add_choose_k(command: Parser) -> None:
    add = command.add_argument
    add("--k", type=_ranges, help="such as 1-12 or 2,4,8 (default: 1-10, or up to 20 if need be)")
    add("--stability", action="store_true", help="let stability under resampling vote too")
    add(
        "--criteria",
        nargs="+",
        choices=[*(name for name, index in INDICES.items() if index.kind == "internal"), "gap"],
        metavar="NAME",
        help="what votes, from %(choices)s; only the gap, which is slowest, can answer 1",
    )
    command.set_defaults(labels=[], reference=None, tol=None, label_header=None, spelling=None)


def _add_scoring(command: Parser, nargs: int | str) -> None:
    add = command.add_argument
    add(
        "--labels",
        nargs=nargs,
        action="extend",
        required=True,
        help="a column of FILE, a file of labels, or OTHER_FILE:COLUMN; -1 is noise",
    )
    add("--reference", metavar="LABELS", help="known classes, given like --labels")
    add(
        "--indices",
        nargs="+",
        choices=["all", *INDICES],
        metavar="INDEX",
        help="what to report, from %(choices)s",
    )
    add(
        "--noise",
        choices=["exclude", "cluster", "singletons"],
        help="what -1 means (default: left out of internal indices, singletons in external ones)",
    )
    add("--tol", type=_positive, help="estimate the silhouette to within TOL, for large files")
    labels = command.add_argument_group("reading labels")
    labels.add_argument(
        "--label-header",
        action=argparse.BooleanOptionalAction,
        help="whether a text file of labels starts with a header",
    )
    spelling = labels.add_mutually_exclusive_group()
    for way, meaning in [
        ("merge", "join labels such as 'B cell' and 'b cell', or 01 and 1"),
        ("exact", "keep such labels apart, and take NA for a label like any other"),
    ]:
        spelling.add_argument(
            f"--{way}-labels", dest="spelling", action="store_const", const=way, help=meaning
        )


def _add_running(command: Parser) -> None:
    add = command.add_argument
    add(
        "--metric",
        default="euclidean",
        help="euclidean (default), cosine, manhattan or another of scikit-learn's names; "
        "with precomputed, FILE holds distances",
    )
    add("--p", type=_positive, help="the power of --metric minkowski")
    add("--seed", type=_at_least(0), default=0, metavar="N", help="random seed (default: 0)")
    add("--jobs", type=_at_least(1), metavar="N", help="cores to use (default: all)")


def _add_columns(command: Parser) -> None:
    group = command.add_argument_group(
        "choosing features",
        "COLUMN is a name, a pattern such as 'PC*', or a span such as PC1:PC30.\n"
        "Columns without names are numbered from 1.",
    )
    for flag, meaning in [
        ("--features", "use these, whatever they look like (default: all but the labels)"),
        ("--ignore", "leave these out; with '*', labels are only compared with each other"),
    ]:
        group.add_argument(flag, nargs="+", action="extend", metavar="COLUMN", help=meaning)


def _add_text(command: Parser) -> None:
    add = command.add_argument_group("reading CSV and TSV").add_argument
    add("--sep", type=_separator, help="one character, tab or space (default: , ; | or tab)")
    add("--decimal", choices=["point", "comma"], help="the decimal mark")
    add("--header", action=argparse.BooleanOptionalAction, help="whether the first row holds names")
    add("--skip-rows", type=_at_least(0), default=0, metavar="N", help="lines above the table")
    add("--skip-footer", type=_at_least(0), metavar="N", help="rows below it, such as totals")
    add("--encoding", type=_encoding, default="utf-8", metavar="NAME", help="(default: utf-8)")


def _add_output(command: Parser) -> None:
    add = command.add_argument_group("output").add_argument
    add("--json", action="store_true", help="print strict JSON, not tables")
    add("--plot", metavar="FILE", help="draw the result, as .png, .svg or .pdf")
    add(
        "--samples",
        metavar="FILE",
        help="write each point's label, silhouette and neighbour (under the best labeling, "
        "if there are several), as .csv, .tsv (.gz too) or .parquet",
    )
    add(
        "--progress",
        action=argparse.BooleanOptionalAction,
        help="a bar on standard error (default: on a terminal, after two seconds)",
    )


def _at_least(least: int) -> Callable[[str], int]:
    def whole_number(text: str) -> int:
        if not text.isdecimal() or int(text) < least:
            raise argparse.ArgumentTypeError(f"{text!r} is not a whole number of {least} or more")
        return int(text)

    return whole_number


def _positive(text: str) -> float:
    try:
        number = float(text)
    except ValueError:
        number = math.nan
    if not number > 0:
        raise argparse.ArgumentTypeError(f"{text!r} is not a number above 0")
    return number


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
