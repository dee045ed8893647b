"""From the command's options to the arguments of the library, and a record of their origin."""

import os
from argparse import Namespace
from fnmatch import fnmatchcase
from itertools import chain
from typing import Any

from clusterval._cli import pairing
from clusterval._cli.features import read_features
from clusterval._cli.labels import read_labels
from clusterval._cli.sheets import ArraySheet, Sheet, TextOptions, read_sheet
from clusterval._runtime.messages import counted, first_few

# What --id calls the row names, unless a column has this name.
INDEX = "index"
READING_FLAGS = (
    "encoding",
    "sep",
    "header",
    "decimal",
    "sheet",
    "skip_rows",
    "skip_footer",
    "use_rep",
)
WILDCARDS = {*"*?["}


class Dataset:
    """The points, and every labeling in the order of the points.

    `sources` holds the sheet and the column, and `labelings` the labels, of each word given to
    --labels or --reference. `X` has shape (n, d), or is None if only labels are compared.
    """

    def __init__(self, options: Namespace) -> None:
        self.options, words = options, _words(options)
        self.id_names = [] if options.id is None else options.id.split("=", 1)
        names = (*words, *self.id_names, *options.features, *options.ignore)
        text = TextOptions(**{flag: getattr(options, flag) for flag in READING_FLAGS}, names=names)
        self.sheet = sheet = read_sheet(options.file, text)
        if options.use_rep is not None and not sheet.usual_features:
            raise ValueError(f"--use-rep is for .h5ad files; for {sheet.path}, pass --features")
        self.label_files: dict[str, Sheet] = {}
        are_distances = options.metric == "precomputed"
        is_condensed = are_distances and isinstance(sheet, ArraySheet) and sheet.is_vector
        self.n = round((1 + (1 + 8 * len(sheet)) ** 0.5) / 2) if is_condensed else len(sheet)
        self.id_column = _find_id(sheet, self.id_names[0]) if self.id_names else None
        if self.id_names and self.id_column is None and self.id_names[0] != INDEX:
            raise ValueError(f"--id: {sheet.lacks(self.id_names[0])}")

        options.labels = [*dict.fromkeys(chain(*map(self._matches, options.labels)))]
        if options.command == "score" and len(options.labels) > 1:
            raise ValueError(
                f"score takes one --labels, not {first_few(options.labels)}; for several, use "
                "clusterval compare"
            )
        words = _words(options)
        own = {word: j for word in words if (j := self._own_column(word)) is not None}
        labels = set(own.values())
        taken = labels if self.id_column is None else {*labels, self.id_column}
        self.X, self.feature_columns = read_features(sheet, taken, options)
        self.left_out = sorted({*range(len(sheet.names))} - {*labels, *self.feature_columns})
        if self.X is None and len(words) < 2:
            advice = "; to score labels alone, pass --reference" * bool(words)
            raise ValueError(f"{sheet.path} has no column left to use as a feature{advice}")
        if self.X is not None and is_condensed:
            self.X = self.X[:, 0]
        self.sources = {
            word: (sheet, own[word]) if word in own else self._open(word) for word in words
        }
        self.labelings = {word: self._labels(word) for word in options.labels}
        self.reference = None if options.reference is None else self._labels(options.reference)

    @property
    def skipped(self) -> list[dict[str, Any]]:
        """Every row of every file that was left out, counted by file and by reason."""
        return [
            {"file": sheet.path, "rows": count, "reason": reason}
            for sheet in (self.sheet, *self.label_files.values())
            for reason, count in sheet.skipped.items()
            if count
        ]

    @property
    def notes(self) -> list[str]:
        """What was skipped or merged on the way."""
        notes = [
            f"{file}: skipped {counted(count, 'row')} ({reason})"
            for file, count, reason in (entry.values() for entry in self.skipped)
        ]
        return notes + [note for s in (self.sheet, *self.label_files.values()) for note in s.notes]

    def origin(self, word: str) -> str:
        """The column or the file that a labeling came from."""
        sheet, column = self.sources[word]
        if sheet is self.sheet:
            return sheet.names[column]
        return sheet.path if len(sheet.names) == 1 else f"{sheet.path}:{sheet.names[column]}"

    def _labels(self, word: str) -> Any:
        (sheet, column), options = self.sources[word], self.options
        labels = read_labels(sheet, column, options.spelling, may_lack=word not in options.labels)
        has_points = self.X is not None and options.metric != "precomputed"
        if has_points and sheet is not self.sheet and sheet.starts_with_zero:
            pairing.refuse_shifted(self.X, labels, sheet)
        return labels

    def _matches(self, word: str) -> list[str]:
        """The words that a pattern of column names stands for; any other word stands for itself."""
        (path, name), options = _file_and_column(word), self.options
        if not WILDCARDS & {*(name or word)} or self.sheet.find(word) is not None:
            return [word]
        if name is None and os.path.exists(path):
            return [word]
        sheet = self.sheet if name is None else read_sheet(path, self._label_options(name))
        if name is not None and sheet.find(name) is not None:
            return [word]
        prefix = "" if name is None else f"{path}:"
        others = {*sheet.row_names, *sheet.usual_features, *map(sheet.find, self.id_names)}
        found = [
            prefix + own
            for j, own in enumerate(sheet.names)
            if fnmatchcase(own, name or word) and j not in others
            if prefix + own != options.reference
        ]
        return found or [word]

    def _label_options(self, name: str | None) -> TextOptions:
        options, names = self.options, (name, *self.id_names) if name else (*self.id_names,)
        text = TextOptions(options.encoding, options.sep, options.label_header)
        return text._replace(names=names, n_labels=self.n)

    def _own_column(self, word: str) -> int | None:
        """The data's column that a word names. A column comes before a file of the same name."""
        data, file = self.sheet, self.options.file
        if (column := data.find(word)) is not None:
            return column
        path, name = _file_and_column(word)
        if not os.path.exists(path):
            raise ValueError(f"{word!r} is not a file, and {data.lacks(word)}")
        is_own = name and os.path.exists(file) and os.path.samefile(path, file)
        return _label_column(data, name, None) if is_own else None

    def _open(self, word: str) -> tuple[Sheet, int]:
        """A file of labels, read once and in the order of the points, and the word's column."""
        path, name = _file_and_column(word)
        if path in self.label_files and name:
            return self.label_files[path], _label_column(self.label_files[path], name, None)
        self.label_files[path] = sheet = read_sheet(path, self._label_options(name))
        return sheet, self._pair(sheet, name)

    def _pair(self, sheet: Sheet, name: str | None) -> int:
        """Bring a file of labels into the order of the points, and return the labels' column."""
        data, n, key, is_joined = self.sheet, self.n, None, False
        for id_name in self.id_names[-1:]:
            key = _find_id(sheet, id_name)
            is_joined = key is not None or (id_name == INDEX and sheet.has_default_index)
            if not is_joined and not self.options.by_position:
                raise ValueError(
                    f"--id: {sheet.lacks(id_name)}. If its ids have another name, pass --id "
                    f"{self.id_names[0]}=NAME; if it is in the points' order, add --by-position"
                )
        # Positions can stand in for the data's ids only if no row has been filtered out.
        if len(sheet) != n and not (is_joined and self.id_column is not None):
            hint = "check for missing rows and totals, or join the files with --id COLUMN"
            if len(sheet) == len(data.names) - len(data.row_names):
                hint = f"if the points are the columns of {data.path}, transpose it"
            elif len(sheet) == n + 1 and sheet.is_numbered:
                hint += "; if it starts with a header, pass --label-header"
            elif len(sheet) == n - 1 and not sheet.is_numbered:
                hint += f"; if {sheet.names[-1]!r} is a label, pass --no-label-header"
            labels = counted(len(sheet), "label")
            raise ValueError(f"{sheet.path} has {labels}, but {data.path} has {n:,} points; {hint}")
        column = _label_column(sheet, name, key)
        if is_joined:
            pairing.join(data, self.id_column, sheet, key, n)
        elif not self.options.by_position:
            pairing.refuse_other_order(data, self.left_out, sheet, column)
        return column


def input_files(options: Namespace) -> list[str]:
    """Every file or folder that may be read."""
    return [options.file, *(_file_and_column(word)[0] for word in _words(options))]


def _words(options: Namespace) -> list[str]:
    return options.labels + ([] if options.reference is None else [options.reference])


def _file_and_column(word: str) -> tuple[str, str | None]:
    """The parts of `FILE` or `FILE:COLUMN`. Either part may hold a colon."""
    cuts = [i for i, mark in enumerate(word) if mark == ":" and os.path.exists(word[:i])]
    return (
        (word, None)
        if os.path.exists(word) or not cuts
        else (word[: cuts[-1]], word[cuts[-1] + 1 :])
    )


def _find_id(sheet: Sheet, name: str) -> int | None:
    if (column := sheet.find(name)) is None and name == INDEX:
        return sheet.row_names[0] if sheet.row_names else sheet.find("unnamed 1")
    return column


def _label_column(sheet: Sheet, name: str | None, id_column: int | None) -> int:
    if name is not None:
        if (column := sheet.find(name)) is None:
            raise ValueError(sheet.lacks(name))
        return column
    columns = [j for j in range(len(sheet.names)) if j not in (*sheet.row_names, id_column)]
    if len(columns) != 1:
        raise ValueError(
            f"{sheet.path} has the columns {first_few(sheet.names)}; say which holds the labels, "
            f"as in {sheet.path}:COLUMN"
        )
    return columns[0]
