"""What every format is read into, and the formats that need no extra: .npy and sparse .npz."""

import os
import re
import zlib
from abc import ABC, abstractmethod
from collections.abc import Sequence
from difflib import get_close_matches
from pathlib import PurePath
from tokenize import TokenError
from typing import Any, NamedTuple
from zipfile import BadZipFile

import numpy as np
from numpy.typing import NDArray

from clusterval._runtime.messages import first_few

PARQUET = (".parquet", ".pq")
BINARY = {".npy", ".npz", ".xlsx", ".h5ad", *PARQUET}
NOT_READ = {
    *(".xls", ".ods", ".h5", ".loom", ".mtx", ".mat", ".rds", ".rdata", ".pkl"),
    *(".pickle", ".json", ".jsonl", ".feather", ".arrow", ".zip", ".bz2", ".xz", ".zst"),
}
MISSING = re.compile(r"|n/?a|nan|<na>|null|#n/a|#[a-z/0]+[!?]", re.IGNORECASE)
# Both match a name's words, in lower case and without digits. A word such as index or class must
# come last or alone, because price_index and class_size are measurements, as n_species is.
ID_NAME = re.compile(
    r"(.* )?(ids?|uu?id|barcode)( .*)?|index|idx|key|unnamed|(row|obs|subject|patient|participant|"
    r"donor|sample|customer|client|user|cell|record|item|product) ?(id|no|nr|num|number|index|idx)?"
)
LABELING_NAME = re.compile(
    r"(?!n |num |number )(.* )?((labels?|cluster(s|ing)?|leiden|louvain|k ?means|h?dbscan)( .*)?|"
    r"class|group|(cell)?type|category|species|batch|segment|truth|reference|pred(icted|iction)?|"
    r"community|partition|assignment|res)|target|resolution"
)
# How the reason starts, for which a column of either kind is not in a matrix of numbers.
HOLDS_TEXT, HOLDS_CATEGORIES = "holds text", "holds categories"
# The first rows, which show whether a column holds whole numbers.
FIRST_ROWS = 1000


class TextOptions(NamedTuple):
    """What the user said of how to read a file. None leaves the matter to the file."""

    encoding: str | None = None
    sep: str | None = None
    header: bool | None = None
    decimal: str | None = None
    sheet: str | None = None
    skip_rows: int = 0
    skip_footer: int | None = None
    use_rep: str | None = None
    names: tuple[str, ...] = ()  # The columns that flags name, by which the header is known.
    n_labels: int | None = None  # For a file of labels, the number of points.


class Coded(NamedTuple):
    """A column of text: row i holds `texts[codes[i]]`. A missing cell is the empty text."""

    codes: NDArray[Any]
    texts: list[str]

    def first_row(self, code: int) -> int:
        """The first row that holds `texts[code]`."""
        return int((self.codes == code).argmax())


class Features(NamedTuple):
    """Columns as a matrix of numbers, and the reasons why others are not in it."""

    values: Any
    columns: Sequence[int]  # For each column of `values`, the sheet's column that it came from.
    refused: dict[int, str]


class Sheet(ABC):
    """A file's table. Rows and columns are counted from 0 here, and from 1 in messages."""

    has_default_index = False  # Whether pandas recorded that the rows are named 0..n-1.
    usual_features: Sequence[int] = ()  # The features, if the format says which they are.
    is_ordered = True  # Not so a folder of files that are in no order.
    starts_with_zero = False  # Whether its first row is a lone 0, which pandas writes as a header.

    def __init__(self, path: str, n_rows: int, names: list[str], *, is_numbered: bool) -> None:
        self.path, self.names = path, names
        self.is_numbered = is_numbered  # Whether columns have only their positions for names.
        self.row_numbers = np.arange(1, n_rows + 1)  # As the user would find them.
        self.row_names: list[int] = []  # The columns that the file marks as its index.
        self.skipped: dict[str, int] = {}  # How many rows were left out, by reason.
        self.notes: list[str] = []

    def __len__(self) -> int:
        return len(self.row_numbers)

    @abstractmethod
    def cells(self, column: int) -> NDArray[Any] | Coded:
        """One column, as stored. A missing number is NaN."""

    @abstractmethod
    def keys(self, column: int, n_rows: int | None = None) -> NDArray[Any]:
        """A column or its first rows, to compare across files: numbers, or else `str` objects."""

    @abstractmethod
    def features(self, columns: Sequence[int]) -> Features:
        """Some columns as a matrix, which may hold NaN."""

    def keep(self, rows: NDArray[np.intp]) -> None:
        """Keep only these rows, in this order."""
        self.row_numbers = self.row_numbers[rows]

    def place(self, row: int, column: int) -> str:
        """A cell's address, with which an error starts."""
        return f"{self.path}, row {self.row_numbers[row]}, column {self.title(column)}"

    def title(self, column: int) -> str:
        """A column's name in a message."""
        return self.names[column] if self.is_numbered else repr(self.names[column])

    def find(self, name: str) -> int | None:
        """The column with this name, in another letter case if need be."""
        found = [j for j, own in enumerate(self.names) if own == name]
        found = found or [j for j, own in enumerate(self.names) if own.lower() == name.lower()]
        if len(found) > 1:
            raise ValueError(f"{self.path} has {len(found)} columns named {name!r}; rename them")
        return found[0] if found else None

    def is_named(self, column: int, pattern: re.Pattern[str]) -> bool:
        """Whether the words of a snake_case, camelCase or dotted name match `pattern`."""
        words = re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", self.names[column])
        return bool(pattern.fullmatch(" ".join(words).lower()))

    def lacks(self, name: str) -> str:
        """Say that a column is not there, and which are."""
        if self.is_numbered:
            hint = f"its columns have no names, and are numbered from 1 to {self.names[-1]}"
        elif close := get_close_matches(name, self.names, n=1):
            hint = f"did you mean {close[0]!r}?"
        else:
            hint = f"its columns are {first_few([f'{own!r:.60}' for own in self.names])}"
        return f"{self.path} has no column {name!r}; {hint}"


class ArraySheet(Sheet):
    """A dense or CSR matrix. It is not copied unless columns are left out."""

    def __init__(self, path: str, matrix: Any) -> None:
        if matrix.ndim not in (1, 2) or 0 in matrix.shape:
            raise ValueError(f"{path} has shape {matrix.shape}, but must have a row for each point")
        if matrix.dtype.kind not in "biufSU":
            raise ValueError(f"{path} holds {matrix.dtype}, but must hold real numbers or text")
        self.is_vector = matrix.ndim == 1
        self.matrix = matrix.reshape(-1, 1) if self.is_vector else matrix
        n_rows, n_columns = self.matrix.shape
        super().__init__(path, n_rows, numbered(n_columns), is_numbered=True)

    def cells(self, column: int) -> NDArray[Any] | Coded:
        if (cells := self._column(column, None)).dtype.kind != "U":
            return cells
        texts, codes = np.unique(cells, return_inverse=True)
        return Coded(codes, texts.tolist())

    def keys(self, column: int, n_rows: int | None = None) -> NDArray[Any]:
        cells = self._column(column, n_rows)
        return cells.astype(object) if cells.dtype.kind == "U" else cells

    def features(self, columns: Sequence[int]) -> Features:
        if self.matrix.dtype.kind in "SU":
            return Features(None, [], dict.fromkeys(columns, HOLDS_TEXT))
        if len(columns) == len(self.names):
            return Features(self.matrix, columns, {})
        if isinstance(self.matrix, np.ndarray):
            return Features(self.matrix.take(columns, axis=1), columns, {})
        return Features(self.matrix[:, columns], columns, {})

    def keep(self, rows: NDArray[np.intp]) -> None:
        super().keep(rows)
        self.matrix = self.matrix[rows]

    def _column(self, column: int, n_rows: int | None) -> NDArray[Any]:
        cells = self.matrix[:n_rows, column : column + 1]
        cells = (cells if isinstance(cells, np.ndarray) else cells.toarray())[:, 0]
        is_bytes = cells.dtype.kind == "S"
        return np.char.decode(cells, "utf-8", "backslashreplace") if is_bytes else cells


def suffix_of(path: str) -> str:
    """The suffix that names the format, in lower case and without a final .gz."""
    return PurePath(path.lower().removesuffix(".gz")).suffix


def read_sheet(path: str, options: TextOptions) -> Sheet:
    """Read a file. One whose suffix names no other format is delimited text."""
    if (suffix := suffix_of(path)) in NOT_READ:
        raise ValueError(f"{path}: {suffix} files are not read; save it as CSV, Parquet or .npy")
    if suffix in (".npy", ".npz"):
        return _read_npy(path) if suffix == ".npy" else _read_npz(path)
    if suffix == ".h5ad":
        from clusterval._cli.h5ad import CellSheet

        return CellSheet(path, options.use_rep)
    from clusterval._cli import tables, text

    if suffix in PARQUET or os.path.isdir(path):
        return tables.read_parquet(path)
    return (text.read_xlsx if suffix == ".xlsx" else text.read_text)(path, options)


def _read_npy(path: str) -> Sheet:
    """Map an array into memory, read-only. Nothing is ever unpickled."""
    try:
        array = np.lib.format.open_memmap(path, mode="r")
    except (ValueError, EOFError, TokenError, OSError) as error:
        # Windows refuses to map a file that is cut short with an OSError that names no file.
        if getattr(error, "filename", None):
            raise
        if "Python objects" in str(error):
            raise ValueError(
                f"{path} holds pickled Python objects, which are never loaded; save the array "
                "again after .astype(float) or, for text, .astype(str)"
            ) from error
        raise ValueError(f"{path} is not a whole .npy file ({error})") from error
    return ArraySheet(path, np.asarray(array))


def _read_npz(path: str) -> Sheet:
    """Read what `scipy.sparse.save_npz` wrote."""
    from scipy import sparse

    with open(path, "rb") as file:
        try:
            matrix = sparse.load_npz(file)
            if hasattr(matrix, "check_format"):
                matrix.check_format()  # Converting trusts the indices.
        except (ValueError, TypeError, KeyError, EOFError, BadZipFile, zlib.error) as error:
            raise ValueError(
                f"{path} is not a whole sparse matrix from scipy.sparse.save_npz; "
                "save a dense array with numpy.save, as .npy"
            ) from error
    return ArraySheet(path, sparse.csr_array(matrix))


def numbered(count: int) -> list[str]:
    """Names for columns that have none."""
    return list(map(str, range(1, count + 1)))
