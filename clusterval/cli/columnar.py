"""Tables held by pyarrow, and Parquet. Importing this needs the `cli` extra."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clusterval.cli.sheet import CHUNK, Coded, Features, Sheet
from clusterval.runtime.extras import require

pa = require("pyarrow", "cli")
pc = require("pyarrow.compute", "cli")


class ArrowSheet(Sheet):
    """Typed columns. One that holds lists of numbers, as embeddings do, is several features."""

    def __init__(
        self, path: str, columns: list[Any], names: list[str], *, is_numbered: bool = False
    ) -> None:
        if not columns or not len(columns[0]):
            raise ValueError(f"{path} has no rows of data")
        super().__init__(path, len(columns[0]), names, is_numbered=is_numbered)
        self.columns = columns

    def cells(self, column: int, n_rows: int | None = None) -> NDArray[Any] | Coded:
        cells = self.columns[column][:n_rows]
        if pa.types.is_dictionary(cells.type):
            cells = cells.cast(cells.type.value_type)
        if _is_number(cells.type) and not (cells.null_count and pa.types.is_boolean(cells.type)):
            return cells.to_numpy()
        try:
            texts = cells.cast(pa.large_string())
        except pa.ArrowException:
            raise ValueError(
                f"{self.path}, column {self.title(column)} holds {cells.type}, not labels"
            ) from None
        coded = texts.fill_null("").combine_chunks().dictionary_encode()
        return Coded(coded.indices.to_numpy(), coded.dictionary.to_pylist())

    def features(self, columns: Sequence[int]) -> Features:
        blocks, refused = {}, {}
        for column in columns:
            if isinstance(block := self.numbers(column), str):
                refused[column] = block
            else:
                blocks[column] = block.reshape(self.n_rows, -1)
        owners = [column for column, block in blocks.items() for _ in range(block.shape[1])]
        values = _side_by_side(list(blocks.values()), len(owners)) if blocks else None
        return Features(values, owners, refused)

    def numbers(self, column: int) -> NDArray[Any] | str:
        """A column's numbers or, if it is not meant to hold any, what it does hold."""
        cells = self.columns[column]
        kind = cells.type
        if pa.types.is_dictionary(kind):
            return "holds categories"
        if "list" in str(kind).partition("<")[0] and _is_number(kind.value_type):
            lengths = pc.list_value_length(cells).fill_null(0).to_numpy()
            if len(uneven := np.flatnonzero((lengths != lengths[0]) | (lengths == 0))):
                raise ValueError(
                    f"{self.place(uneven[0], column)}: the list is empty or differs in length "
                    "from the first; fix that row, or leave the column out with --ignore"
                )
            cells = pc.list_flatten(cells)
        if pa.types.is_boolean(cells.type) or pa.types.is_decimal(cells.type):
            cells = cells.cast(pa.float64())
        if not _is_number(cells.type):
            return f"holds {'text' if 'string' in str(kind) else kind}"
        return cells.to_numpy()


def read_parquet(path: str) -> Sheet:
    """Read a Parquet file. The index that pandas stores in it is no feature."""
    parquet = require("pyarrow.parquet", "cli")
    with open(path, "rb") as file:
        try:
            table = parquet.ParquetFile(file).read()
        except (pa.ArrowInvalid, pa.ArrowNotImplementedError, OSError) as error:
            raise ValueError(f"{path} is not a whole Parquet file ({error})") from error
    sheet = ArrowSheet(path, table.columns, table.column_names)
    index = (table.schema.pandas_metadata or {}).get("index_columns", [])
    sheet.row_names = [j for j, name in enumerate(sheet.names) if name in index]
    return sheet


def _is_number(kind: Any) -> bool:
    return pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_boolean(kind)


def _side_by_side(blocks: list[NDArray[Any]], width: int) -> NDArray[Any]:
    """Join columns into rows, a cache's worth at a time. float32 stays float32."""
    is_single = all(block.dtype.kind == "f" and block.itemsize <= 4 for block in blocks)
    matrix = np.empty((len(blocks[0]), width), np.float32 if is_single else np.float64)
    step = max(CHUNK // 16 // width, 256)
    for start in range(0, len(matrix), step):
        rows = slice(start, start + step)
        np.concatenate([block[rows] for block in blocks], axis=1, out=matrix[rows])
    return matrix
