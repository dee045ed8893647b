"""Which reader a file's suffix calls for."""

from pathlib import PurePath

from clusterval.cli.arrays import read_npy, read_npz
from clusterval.cli.layout import TextOptions
from clusterval.cli.sheet import Sheet

PARQUET = (".parquet", ".pq")
NOT_READ = {
    *(".xlsx", ".xls", ".ods", ".h5ad", ".h5", ".loom", ".mtx", ".mat", ".rds", ".rdata"),
    *(".pkl", ".pickle", ".json", ".jsonl", ".feather", ".arrow", ".zip", ".bz2", ".xz", ".zst"),
}


def suffix_of(path: str) -> str:
    """The suffix that names the format, in lower case and without a final .gz."""
    return PurePath(path.lower().removesuffix(".gz")).suffix


def is_text(path: str) -> bool:
    """Whether the suffix names no format but delimited text."""
    return suffix_of(path) not in {*NOT_READ, *PARQUET, ".npy", ".npz"}


def read_sheet(path: str, options: TextOptions) -> Sheet:
    """Read a file. One whose suffix names no other format is delimited text."""
    suffix = suffix_of(path)
    if suffix in NOT_READ:
        raise ValueError(
            f"{path}: {suffix} files are not read; save it as CSV, TSV, Parquet, .npy or "
            "sparse .npz"
        )
    if suffix == ".npy":
        return read_npy(path)
    if suffix == ".npz":
        return read_npz(path)
    if suffix in PARQUET:
        from clusterval.cli.columnar import read_parquet

        return read_parquet(path)
    from clusterval.cli.text import read_text

    return read_text(path, options)
