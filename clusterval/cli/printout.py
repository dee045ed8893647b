"""The report: what was read, then the library's own account of its result."""

import json
import textwrap
from argparse import Namespace
from itertools import groupby
from typing import Any

from clusterval.cli.dataset import Dataset
from clusterval.cli.sheet import Sheet
from clusterval.selection.summary import LINE_WIDTH

# In the text of a report, a longer list of columns is written as spans.
MOST_SPELLED_OUT = 60


def as_json(result: Any, data: Dataset, options: Namespace) -> str:
    """The result's `to_dict()`, with one more key: `input`."""
    sheet = data.sheet
    described = {
        "file": sheet.path,
        "features": _names(sheet, data.feature_columns, as_spans=sheet.is_numbered),
        "left_out": _names(sheet, data.left_out, as_spans=sheet.is_numbered),
        "labels": [_origin(data, word) for word in data.labelings],
        "reference": None if data.reference is None else _origin(data, options.reference),
        "notes": data.notes,
    }
    return json.dumps({"input": described, **result.to_dict()}, indent=2, allow_nan=False)


def as_text(result: Any, data: Dataset, options: Namespace) -> str:
    """The result's `repr`, under a list of the columns used."""
    sheet = data.sheet
    facts = {"File": sheet.path}
    for title, columns in [("Features", data.feature_columns), ("Left out", data.left_out)]:
        if columns:
            as_spans = sheet.is_numbered or len(columns) > MOST_SPELLED_OUT
            names = ", ".join(_names(sheet, columns, as_spans=as_spans))
            facts[f"{title} ({len(columns):,})"] = "columns " * sheet.is_numbered + names
    if data.labelings:
        facts["Labels"] = ", ".join(_origin(data, word) for word in data.labelings)
    if data.reference is not None:
        facts["Reference"] = _origin(data, options.reference)
    margin = max(map(len, facts)) + 2
    wrapper = textwrap.TextWrapper(
        LINE_WIDTH, subsequent_indent=" " * margin, break_long_words=False, break_on_hyphens=False
    )
    lines = [wrapper.fill(title.ljust(margin) + fact) for title, fact in facts.items()]
    return "\n".join([*lines, "", repr(result)])


def _names(sheet: Sheet, columns: list[int], *, as_spans: bool) -> list[str]:
    if not as_spans:
        return [sheet.names[j] for j in columns]
    runs = groupby(enumerate(columns), lambda pair: pair[1] - pair[0])
    spans = ([sheet.names[j] for _, j in run] for _, run in runs)
    return [names[0] if len(names) == 1 else f"{names[0]}:{names[-1]}" for names in spans]


def _origin(data: Dataset, word: str) -> str:
    sheet, column = data.sources[word]
    if sheet is data.sheet:
        return sheet.names[column]
    return sheet.path if len(sheet.names) == 1 else f"{sheet.path}:{sheet.names[column]}"
