"""The file of `--samples`: a row for each point, in the order of the input."""

import gzip
from collections.abc import Sequence
from contextlib import nullcontext
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from clusterval.cli.columnar import pa, pc
from clusterval.cli.formats import PARQUET, is_text, suffix_of
from clusterval.cli.sheet import Coded, Sheet
from clusterval.runtime.extras import require

# A spreadsheet runs a cell that starts like this, even in quotes. An integer is safe.
FORMULA = r"^(\s*[=+@]|[\t\r\n]|\s*-\d*\D|\s*-$)"
# A spreadsheet that splits on another separator would start a cell here.
INNER_FORMULA = r"([,;\t\r\n]\s*\"*)([=+@-])"


def check_format(path: str) -> None:
    """Refuse a suffix that promises a format that is not written."""
    if not is_text(path) and not path.lower().endswith(PARQUET):
        raise ValueError(f"--samples: name a .csv, .tsv (.gz too) or .parquet file, not {path}")


def samples_table(sheet: Sheet, labels: NDArray[Any], silhouette: Any) -> Any:
    """The table. Noise, and any point of a lone cluster, has no silhouette and no neighbour."""
    n = len(labels)
    columns = {"row": pa.array(np.arange(1, n + 1))}
    if sheet.row_names:
        names = sheet.cells(sheet.row_names[0])
        is_text = isinstance(names, Coded)
        columns["name"] = _column(names[1]).take(names[0]) if is_text else _column(names)
    columns["label"] = _column(labels)
    if silhouette is None:
        columns["silhouette"] = pa.nulls(n, pa.float64())
        columns["neighbor"] = pa.nulls(n, columns["label"].type)
    else:
        left_out = silhouette.codes < 0
        neighbors = pa.array(silhouette.neighbor_codes, mask=left_out)
        columns["silhouette"] = pa.array(silhouette.values, mask=left_out)
        columns["neighbor"] = _column(silhouette.partition.names).take(neighbors)
    return pa.table(columns)


def write_samples(table: Any, path: str, file: BinaryIO) -> None:
    """Write in the format that `path` names."""
    if (suffix := suffix_of(path)) in PARQUET:
        require("pyarrow.parquet", "cli").write_table(table, file)
        return
    csv = require("pyarrow.csv", "cli")
    table = pa.table([_defused(cells) for cells in table.columns], table.column_names)
    layout = csv.WriteOptions(delimiter="\t" if suffix in (".tsv", ".tab") else ",")
    # No name and no time in the header, so that equal runs give equal bytes.
    with gzip.GzipFile("", "wb", 4, file, 0) if _is_gzipped(path) else nullcontext(file) as out:
        csv.write_csv(table, out, layout)


def _is_gzipped(path: str) -> bool:
    return path.lower().endswith(".gz")


def _column(values: Sequence[Any] | NDArray[Any]) -> Any:
    if isinstance(values, np.ndarray) and values.dtype != object:
        return pa.array(values)
    return pa.array(list(map(str, values)), pa.string())


def _defused(cells: Any) -> Any:
    """Put an apostrophe before text that a spreadsheet would take for a formula."""
    if not pa.types.is_string(cells.type):
        return cells
    cells = pc.replace_substring_regex(cells, INNER_FORMULA, r"\1'\2")
    is_formula = pc.match_substring_regex(cells, FORMULA)
    return pc.if_else(is_formula, pc.binary_join_element_wise("'", cells, ""), cells)
