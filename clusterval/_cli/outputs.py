"""The report, and output files: checked before the work, and put in place once all are whole."""

import gzip
import json
import os
import shutil
import sys
import textwrap
from argparse import Namespace
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, nullcontext, suppress
from itertools import groupby
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from clusterval._cli.dataset import Dataset
from clusterval._cli.sheets import BINARY, NOT_READ, PARQUET, Coded, Sheet, suffix_of
from clusterval._display.result import LINE_WIDTH
from clusterval._runtime.messages import require

# The arguments of the library that the command fills from files.
DATA = "X", "labels", "labelings", "reference"
PLOT_DPI = 150
PLOT_SUFFIXES = (".png", ".svg", ".pdf", ".jpg", ".jpeg", ".tif", ".tiff")
# In the text of a report, a longer list of columns is written as spans.
MOST_SPELLED_OUT = 60
# A spreadsheet runs a cell that starts like this, even in quotes. An integer is safe.
FORMULA = r"^(\s*[=+@]|[\t\r\n]|\s*-\d*\D|\s*-$)"
# A spreadsheet that splits on another separator would start a cell here.
INNER_FORMULA = r"([,;\t\r\n]\s*\"*)([=+@-])"


def as_json(result: Any, data: Dataset, options: Namespace) -> str:
    """The result's `to_dict()`, with one more key: `input`."""
    sheet = data.sheet
    described = {
        "file": sheet.path,
        "features": _names(sheet, data.feature_columns, as_spans=sheet.is_numbered),
        "left_out": _names(sheet, data.left_out, as_spans=sheet.is_numbered),
        "labels": list(map(data.origin, data.labelings)),
        "reference": options.reference and data.origin(options.reference),
        "skipped_rows": data.skipped,
        "notes": data.notes,
    }
    return json.dumps({"input": described, **result.to_dict()}, indent=2, allow_nan=False)


def as_text(result: Any, data: Dataset, options: Namespace) -> str:
    """The result's `repr`, under an account of the input."""
    facts = _input_facts(data, options)
    margin = max(map(len, facts)) + 2
    wrapper = textwrap.TextWrapper(
        LINE_WIDTH, subsequent_indent=" " * margin, break_long_words=False, break_on_hyphens=False
    )
    lines = [wrapper.fill(title.ljust(margin) + fact) for title, fact in facts.items()]
    return "\n".join([*lines, "", repr(result)])


def _input_facts(data: Dataset, options: Namespace) -> dict[str, str]:
    """The file, the columns used and the rows skipped, by title."""
    sheet = data.sheet
    facts = {"File": sheet.path}
    # A column of lists, or a representation of an AnnData, is many features.
    width = (*getattr(data.X, "shape", (0,)), 1)[1]
    groups = ("Features", data.feature_columns, width), ("Left out", data.left_out, 0)
    for title, columns, count in groups:
        as_spans = sheet.is_numbered or len(columns) > MOST_SPELLED_OUT
        if names := ", ".join(_names(sheet, columns, as_spans=as_spans)):
            facts[f"{title} ({count or len(columns):,})"] = "columns " * sheet.is_numbered + names
    facts["Labels"] = ", ".join(map(data.origin, data.labelings))
    facts["Reference"] = options.reference and data.origin(options.reference)
    facts["Read"] = "; ".join(data.notes)
    return {title: fact for title, fact in facts.items() if fact}


def check_files(options: Namespace, inputs: Sequence[str]) -> None:
    """Refuse an output that cannot be written, or that would overwrite a file in use."""
    flags = {"--plot": options.plot, "--html": options.html, "--samples": options.samples}
    outputs = {flag: path for flag, path in flags.items() if path is not None}
    if len({os.path.realpath(path) for path in outputs.values()}) < len(outputs):
        raise ValueError(f"{' and '.join(outputs)} name the same file")
    for flag, path in outputs.items():
        target = Path(os.path.realpath(path))
        if path == "-" or target.is_dir() or path.endswith(os.sep):
            raise ValueError(f"{flag} needs a file, not a folder or standard output")
        if any(_is_part_of(target, source) for source in inputs):
            raise ValueError(f"{flag}: {path} is an input, or in one, which is never overwritten")
        if _is_stream(path):
            continue
        if not target.parent.is_dir():
            raise ValueError(f"{flag}: the folder of {path} does not exist")
        if not all(os.access(part, os.W_OK) for part in (target.parent, target) if part.exists()):
            raise ValueError(f"{flag}: there is no permission to write {path}")
    if (path := options.samples) is not None:
        require("pyarrow", "cli")
        if suffix_of(path) in BINARY | NOT_READ and not path.lower().endswith(PARQUET):
            raise ValueError(f"--samples: name a .csv, .tsv (.gz too) or .parquet file, not {path}")
    if options.plot is not None or options.html is not None:
        require("matplotlib", "plot").use("agg")
    if options.plot is not None and not options.plot.lower().endswith(PLOT_SUFFIXES):
        raise ValueError(f"--plot: name a .png, .svg or .pdf file, not {options.plot}")
    if options.html is not None and not options.html.lower().endswith((".html", ".htm")):
        raise ValueError(f"--html: name an .html file, not {options.html}")


def write_all(writers: Mapping[str, Callable[[str, BinaryIO], None]]) -> None:
    """Write each file beside its target, then rename them all. A failure changes none."""
    with ExitStack() as cleanup:
        drafts = {}
        for path, write in writers.items():
            destination = Path(path)
            if not _is_stream(path):
                target = destination.resolve()
                folder = TemporaryDirectory(prefix=".clusterval-", dir=target.parent)
                destination = drafts[target] = Path(cleanup.enter_context(folder), target.name)
            try:
                with destination.open("wb") as file:
                    write(path, file)
            except OSError as error:
                raise OSError(error.errno, error.strerror or str(error), path) from error
        for target, draft in drafts.items():
            with suppress(FileNotFoundError):
                shutil.copymode(target, draft)
            draft.replace(target)


def write_plot(result: Any, path: str, file: BinaryIO) -> None:
    """Draw the result, in the format that `path` names."""
    figure = result.plot()
    try:
        figure.savefig(file, format=path.rpartition(".")[2].lower(), dpi=PLOT_DPI)
    finally:
        require("matplotlib.pyplot", "plot").close(figure)


def write_page(result: Any, data: Dataset, options: Namespace, _: str, file: BinaryIO) -> None:
    """The result's page, whose settings name the file and its columns."""
    from clusterval._display.page import page_of

    settings = {name: value for name, value in result.settings.items() if name not in DATA}
    file.write(page_of(result, _input_facts(data, options) | settings))


def write_samples(
    data: Dataset, labels: NDArray[Any], silhouette: Any, path: str, file: BinaryIO
) -> None:
    """A row for each point, in the input's order. Rows that are not scored have empty cells."""
    pa, sheet = require("pyarrow", "cli"), data.sheet
    columns = {"label": _column(labels)}
    if silhouette is None:
        columns["silhouette"] = pa.nulls(len(labels), pa.float64())
        columns["neighbor"] = pa.nulls(len(labels), columns["label"].type)
    else:
        left_out = silhouette.codes < 0
        neighbors = pa.array(silhouette._rows.neighbor_codes, mask=left_out)
        columns["silhouette"] = pa.array(silhouette.values, mask=left_out)
        columns["neighbor"] = _column(silhouette.clusters.names).take(neighbors)
    ids = {"row": pa.array(np.arange(1, len(labels) + 1))}
    if sheet.row_names:
        ids["name"] = _column(sheet.cells(sheet.row_names[0]))
    if data.id_column is not None and [data.id_column] != sheet.row_names[:1]:
        name = sheet.names[data.id_column]
        is_taken = name in ids | columns or sheet.is_numbered
        ids["id" if is_taken else name] = _column(sheet.cells(data.id_column))
    table = pa.table(ids | columns)
    if (suffix := suffix_of(path)) in PARQUET:
        require("pyarrow.parquet", "cli").write_table(table, file)
        return
    csv = require("pyarrow.csv", "cli")
    names = _defused(pa.array(table.column_names)).to_pylist()
    table = pa.table([_defused(cells) for cells in table.columns], names)
    layout = csv.WriteOptions(delimiter="\t" if suffix in (".tsv", ".tab") else ",")
    is_gzipped = path.lower().endswith(".gz")
    # No name and no time in the header, so that equal runs give equal bytes.
    with gzip.GzipFile("", "wb", 4, file, 0) if is_gzipped else nullcontext(file) as out:
        csv.write_csv(table, out, layout)


def _names(sheet: Sheet, columns: list[int], *, as_spans: bool) -> list[str]:
    if not as_spans:
        return [sheet.names[j] for j in columns]
    runs = groupby(enumerate(columns), lambda pair: pair[1] - pair[0])
    spans = ([sheet.names[j] for _, j in run] for _, run in runs)
    return [names[0] if len(names) == 1 else f"{names[0]}:{names[-1]}" for names in spans]


def _column(values: Coded | Sequence[Any] | NDArray[Any]) -> Any:
    pa = require("pyarrow", "cli")
    if isinstance(values, Coded):
        return _column(values.texts).take(values.codes)
    if isinstance(values, np.ndarray) and values.dtype != object:
        return pa.array(values)
    return pa.array(list(map(str, values)), pa.string())


def _defused(cells: Any) -> Any:
    """Put an apostrophe before text that a spreadsheet would take for a formula."""
    if cells.type != "string":
        return cells
    pc = require("pyarrow.compute", "cli")
    cells = pc.replace_substring_regex(cells, INNER_FORMULA, r"\1'\2")
    is_formula = pc.match_substring_regex(cells, FORMULA)
    return pc.if_else(is_formula, pc.binary_join_element_wise("'", cells, ""), cells)


def _is_stream(path: str) -> bool:
    """Whether it is a pipe or a device, which is written to and never replaced."""
    return os.path.exists(path) and not os.path.isfile(path)


def _is_part_of(output: Path, source: str) -> bool:
    """Whether an output is this input, by any name, or lies in it if it is a folder."""
    with suppress(OSError):
        status = os.fstat(sys.stdin.fileno()) if source == "-" else os.stat(source)
        return any(
            os.path.samestat(p.stat(), status) for p in (output, *output.parents) if p.exists()
        )
    return False
