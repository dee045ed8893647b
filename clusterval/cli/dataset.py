"""From the command's options to the arguments of the library, and a record of their origin."""

import os
from argparse import Namespace
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from clusterval.cli.arrays import ArraySheet
from clusterval.cli.columns import read_features
from clusterval.cli.formats import is_text, read_sheet
from clusterval.cli.labels import read_labels
from clusterval.cli.layout import TextOptions
from clusterval.cli.pairing import refuse_other_order
from clusterval.cli.sheet import Features, Sheet
from clusterval.selection.summary import counted, listed


class NamedMatrix(np.ndarray[Any, Any]):
    """A matrix whose `columns` let the library's notes call features by their names."""

    columns: list[str]


class Source(NamedTuple):
    """Where a labeling is."""

    sheet: Sheet
    column: int


@dataclass(frozen=True)
class Dataset:
    """All that was read."""

    sheet: Sheet
    X: Any
    feature_columns: list[int]
    labelings: dict[str, NDArray[Any]]
    reference: NDArray[Any] | None
    sources: dict[str, Source]
    """For each word given to --labels or --reference."""

    @property
    def notes(self) -> list[str]:
        """What was skipped or merged on the way."""
        sheets = [self.sheet, *(source.sheet for source in self.sources.values())]
        return list(dict.fromkeys(note for sheet in sheets for note in sheet.notes))

    @property
    def left_out(self) -> list[int]:
        """The columns that are neither features nor labels."""
        used = {*self.feature_columns, *_columns_in(self.sheet, self.sources)}
        return [j for j in range(len(self.sheet.names)) if j not in used]


def label_words(options: Namespace) -> list[str]:
    """What was given to --labels and --reference."""
    return options.labels + ([] if options.reference is None else [options.reference])


def file_and_column(word: str) -> tuple[str, str | None] | None:
    """The file that `FILE` or `FILE:COLUMN` names, if there is one."""
    if os.path.exists(word):
        return word, None
    cuts = (i for i, mark in enumerate(word) if mark == ":")
    return next(((word[:i], word[i + 1 :]) for i in cuts if os.path.isfile(word[:i])), None)


def load(options: Namespace) -> Dataset:
    """Read the data and every labeling, and check that they are of the same rows."""
    words = label_words(options)
    text = TextOptions(
        encoding=options.encoding,
        header=options.header,
        sep=options.sep,
        decimal=options.decimal,
        skip_rows=options.skip_rows,
        skip_footer=options.skip_footer,
        mentioned=(*words, *(options.features or ()), *(options.ignore or ())),
    )
    sheet = read_sheet(options.file, text)
    are_distances = options.metric == "precomputed"
    is_condensed = are_distances and isinstance(sheet, ArraySheet) and sheet.is_vector
    n = round((1 + (1 + 8 * sheet.n_rows) ** 0.5) / 2) if is_condensed else sheet.n_rows
    sources = {word: _locate(word, sheet, n, options) for word in words}
    labels = {word: read_labels(*source, options.spelling) for word, source in sources.items()}
    taken = _columns_in(sheet, sources)
    features = read_features(
        sheet, taken, options.features, options.ignore, are_distances=are_distances
    )
    X = None
    if features is not None:
        if options.metric != "nan_euclidean":
            sheet.refuse_non_finite(features)
        X = features.values[:, 0] if is_condensed else _named(features, sheet)
    elif len(words) < 2:
        raise ValueError(
            f"{sheet.path} has no column left to use as a feature"
            + "; to score labels alone, pass --reference" * bool(words)
        )
    columns = list(dict.fromkeys(features.columns)) if features else []
    labelings = {word: labels[word] for word in options.labels}
    return Dataset(sheet, X, columns, labelings, labels.get(options.reference), sources)


def _columns_in(sheet: Sheet, sources: dict[str, Source]) -> set[int]:
    return {source.column for source in sources.values() if source.sheet is sheet}


def _named(features: Features, sheet: Sheet) -> Any:
    if not isinstance(features.values, np.ndarray):
        return features.values
    X = features.values.view(NamedMatrix)
    X.columns = [sheet.names[j] for j in features.columns]
    return X


def _locate(word: str, data: Sheet, n: int, options: Namespace) -> Source:
    """A column of the data comes before a file of the same name."""
    if (column := data.find(word)) is not None:
        return Source(data, column)
    if (found := file_and_column(word)) is None:
        raise ValueError(
            f"{word!r} is neither a file nor a column of {data.path}; {data.describe_columns(word)}"
        )
    path, name = found
    if name is not None and os.path.exists(data.path) and os.path.samefile(path, data.path):
        return Source(data, _label_column(data, name))
    mentioned = () if name is None else (name,)
    text = TextOptions(options.encoding, options.label_header, mentioned=mentioned, labels_for=n)
    sheet = read_sheet(path, text)
    if sheet.n_rows != n:
        hints = [*data.notes, *sheet.notes, *_length_hints(sheet, n)]
        if sheet.n_rows == len(data.names) - len(data.row_names):
            hints = [f"if the points are the columns of {data.path}, transpose it"]
        mismatch = f"{path} has {counted(sheet.n_rows, 'label')}, but {data.path} has {n:,} points"
        raise ValueError("; ".join([mismatch, *hints]))
    source = Source(sheet, _label_column(sheet, name))
    refuse_other_order(data, *source)
    return source


def _length_hints(sheet: Sheet, n: int) -> Iterator[str]:
    """Why a text file may seem to have the wrong number of labels."""
    if not is_text(sheet.path):
        return
    if sheet.n_rows == n + 1 and sheet.is_numbered:
        yield "if its first row is a header, pass --label-header"
    elif sheet.n_rows == n - 1 and not sheet.is_numbered:
        yield f"if {sheet.names[-1]!r} is a label and not a header, pass --no-label-header"
    elif sheet.n_rows > n:
        yield "remove any title or footer from a file of labels"


def _label_column(sheet: Sheet, name: str | None) -> int:
    if name is not None:
        if (column := sheet.find(name)) is None:
            raise ValueError(f"{sheet.path} has no column {name!r}; {sheet.describe_columns(name)}")
        return column
    columns = [j for j in range(len(sheet.names)) if j not in sheet.row_names]
    if len(columns) != 1:
        raise ValueError(
            f"{sheet.path} has the columns {listed(sheet.names)}; say which holds the labels, "
            f"as in {sheet.path}:{sheet.names[-1]}"
        )
    return columns[0]
