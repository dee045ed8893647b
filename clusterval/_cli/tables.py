"""Tables held by pyarrow, and Parquet files and folders. Importing this needs the `cli` extra."""

import os
import re
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np
from numpy.typing import NDArray

from clusterval._cli.sheets import HOLDS_CATEGORIES, HOLDS_TEXT, Coded, Features, Sheet
from clusterval._inputs.columns import holds_lists, stack_lists
from clusterval._runtime.messages import RowError, require

pa = require("pyarrow", "cli")
pc = require("pyarrow.compute", "cli")

# Cells copied from columns to rows at a time, so that they stay in the cache.
CACHED_CELLS = 1 << 16
# Cells tried first in a conversion, because one that fails on every cell is slow.
TRIED_CELLS = 200


class ArrowSheet(Sheet):
    """Typed columns. One that holds lists of numbers, as embeddings do, is several features."""

    def __init__(
        self, path: str, columns: list[Any], names: list[str], *, is_numbered: bool = False
    ) -> None:
        if not columns or not len(columns[0]):
            raise ValueError(f"{path} has no rows of data")
        super().__init__(path, len(columns[0]), names, is_numbered=is_numbered)
        self.columns = columns

    def cells(self, column: int) -> NDArray[Any] | Coded:
        cells = _decoded(self.columns[column])
        if _is_number(cells.type) and not (cells.null_count and pa.types.is_boolean(cells.type)):
            return cells.to_numpy()
        if (texts := cast(cells, pa.large_string())) is None:
            raise ValueError(f"{self.path}, column {self.title(column)} holds {cells.type}")
        coded = texts.fill_null("").combine_chunks().dictionary_encode()
        return Coded(coded.indices.to_numpy(), coded.dictionary.to_pylist())

    def keys(self, column: int, n_rows: int | None = None) -> NDArray[Any]:
        cells = _decoded(self.columns[column][:n_rows])
        if pa.types.is_integer(cells.type) or pa.types.is_floating(cells.type):
            return cells.to_numpy()
        if (texts := cast(cells, pa.large_string())) is None:
            return np.full(len(cells), np.nan)
        texts = pc.utf8_trim_whitespace(texts).fill_null("")
        given = pc.if_else(pc.is_in(texts, pa.array(["", "NA"], texts.type)), None, texts)
        if (numbers := cast(given, pa.int64())) is not None:
            return numbers.to_numpy()
        numbers = cast(given, pa.float64())
        is_exact = numbers is not None and not pc.any(pc.greater(pc.abs(numbers), 2.0**52)).as_py()
        return (numbers if is_exact else texts).to_numpy()

    def features(self, columns: Sequence[int]) -> Features:
        with ThreadPoolExecutor(pa.cpu_count()) as pool:
            read = dict(zip(columns, pool.map(self.numbers, columns), strict=True))
        refused = {j: why for j, why in read.items() if isinstance(why, str)}
        blocks = {j: x.reshape(len(self), -1) for j, x in read.items() if not isinstance(x, str)}
        owners = [j for j, block in blocks.items() for _ in range(block.shape[1])]
        values = _side_by_side(list(blocks.values()), len(owners)) if blocks else None
        return Features(values, owners, refused)

    def keep(self, rows: NDArray[np.intp]) -> None:
        super().keep(rows)
        self.columns = [cells.take(rows) for cells in self.columns]

    def numbers(self, column: int) -> NDArray[Any] | str:
        """A column's numbers or, if it is not meant to hold any, what it does hold."""
        cells = self.columns[column]
        kind = cells.type
        if pa.types.is_dictionary(kind):
            return HOLDS_CATEGORIES
        if holds_lists(cells) and _is_number(kind.value_type):
            try:
                return stack_lists(cells, self.names[column])
            except RowError as error:
                raise ValueError(
                    f"{self.place(error.row, column)}: the list is empty or differs in length "
                    "from the first; fix that row, or leave the column out with --ignore"
                ) from error
        if pa.types.is_boolean(cells.type) or pa.types.is_decimal(cells.type):
            cells = cells.cast(pa.float64())
        if not _is_number(cells.type):
            return HOLDS_TEXT if str(kind).endswith("string") else f"holds {kind}"
        return cells.to_numpy()


def read_parquet(path: str) -> Sheet:
    """Read a file, or a folder of them. The index that pandas stores becomes the row names."""
    files = _parts(path) if os.path.isdir(path) else [Path(path)]
    parts = [_read_part(file, path) for file in files]
    try:
        table = pa.concat_tables(parts, promote_options="permissive") if parts[1:] else parts[0]
    except pa.ArrowException as error:
        raise ValueError(f"the files in {path} are not parts of one table ({error})") from error
    columns, names = table.columns, table.column_names
    indexes = [(part.schema.pandas_metadata or {}).get("index_columns", []) for part in parts]
    row_names = [j for j, name in enumerate(names) if name in indexes[0]]
    # A RangeIndex is stored as its bounds. One of 0..n-1 only says that no row has moved.
    ranges = [index[0] for index in indexes if index and isinstance(index[0], dict)]
    if any(bounds["name"] or (bounds["start"], bounds["step"]) != (0, 1) for bounds in ranges):
        index = np.concatenate([np.arange(r["start"], r["stop"], r["step"]) for r in ranges])
        if len(index) == len(table):
            row_names.append(len(names))
            name = str(ranges[0]["name"])
            names.append(name if ranges[0]["name"] and name not in names else "__index_level_0__")
            columns.append(pa.chunked_array([index]))
    sheet = ArrowSheet(path, columns, names)
    sheet.row_names, sheet.has_default_index = row_names, bool(ranges) and not row_names
    # Files have an order if they lie side by side and are numbered, as part-0 and part-1 are.
    patterns = {(file.parent, re.sub(r"\d+", "", file.name)) for file in files}
    sheet.is_ordered = len(patterns) == 1
    return sheet


def cast(cells: Any, kind: Any) -> Any:
    """An Arrow column in another type, or None if any cell does not fit that type."""
    try:
        cells[:TRIED_CELLS].cast(kind)
        return cells.cast(kind)
    except pa.ArrowException:
        return None


def _parts(folder: str) -> list[Path]:
    """The data files of a folder, with part-2 before part-10."""
    if Path(folder, "_delta_log").exists():
        raise ValueError(f"{folder} is a Delta table, with its deleted rows; export it as Parquet")
    found = require("pyarrow.dataset", "cli").dataset(folder, schema=pa.schema([])).files
    if not found:
        raise ValueError(f"{folder} is a folder with no Parquet files in it")
    found.sort(key=lambda name: re.sub(r"\d+", lambda digits: digits[0].zfill(20), name))
    return list(map(Path, found))


def _read_part(file: Path, root: str) -> Any:
    """One file, with a column for each folder below `root` that is named like cluster=3."""
    with open(file, "rb") as source:
        try:
            table = require("pyarrow.parquet", "cli").ParquetFile(source).read()
        except (pa.ArrowException, OSError) as error:
            raise ValueError(f"{file} is not a whole Parquet file ({error})") from error
    for folder in Path(os.path.relpath(file, root)).parts[:-1]:
        name, is_column, value = unquote(folder).partition("=")
        if is_column and name not in table.column_names:
            value = "" if value == "__HIVE_DEFAULT_PARTITION__" else value
            table = table.append_column(name, pa.repeat(value, len(table)))
    return table


def _decoded(cells: Any) -> Any:
    return cells.cast(cells.type.value_type) if pa.types.is_dictionary(cells.type) else cells


def _is_number(kind: Any) -> bool:
    return pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_boolean(kind)


def _side_by_side(blocks: list[NDArray[Any]], width: int) -> NDArray[Any]:
    """Join blocks of shape (n, any) into one matrix. float32 stays float32."""
    is_single = all(block.dtype.kind == "f" and block.itemsize <= 4 for block in blocks)
    matrix = np.empty((len(blocks[0]), width), np.float32 if is_single else np.float64)
    step = max(CACHED_CELLS // width, 256)
    for start in range(0, len(matrix), step):
        rows = slice(start, start + step)
        np.concatenate([block[rows] for block in blocks], axis=1, out=matrix[rows])
    return matrix
