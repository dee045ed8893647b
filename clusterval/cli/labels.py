"""A column becomes labels. Text that spells an integer is that integer, so -1 is noise."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from clusterval.cli.sheet import Coded, Sheet

Spelling = Literal["merge", "exact"] | None

# No leading zeros, which a number would lose; and few enough digits for 64 bits.
INTEGER = re.compile(r"(0|-?[1-9][0-9]{0,17})(\.0+)?")
DECIMAL = re.compile(r"([-+]?)0*([0-9]+)(?:[.,]([0-9]*?)0*)?")
# numpy.savetxt writes integers like this.
SCIENTIFIC = re.compile(r"-?[0-9]\.[0-9]+[eE]\+(0[0-9]|1[0-4])")
MISSING = re.compile(r"n/?a|nan|<na>|null|#n/a|#[a-z/0]+[!?]", re.IGNORECASE)
INVISIBLE = dict.fromkeys(map(ord, "\0\u200b\ufeff"))


def read_labels(sheet: Sheet, column: int, spelling: Spelling) -> NDArray[Any]:
    """Each row's label. Anything that is merged is recorded in the sheet's notes."""
    cells = sheet.cells(column)
    if not isinstance(cells, Coded):
        if cells.dtype.kind == "f":
            return _from_floats(cells, sheet, column)
        return cells
    _refuse_missing(cells, sheet, column, spelling)
    if spelling == "exact":
        names = _exact_names(cells.texts)
    else:
        names = _merged_names(cells, sheet, column, _folded if spelling else _name)
    are_integers = all(isinstance(name, int) for name in names)
    return np.array(names, np.int64 if are_integers else object)[cells.codes]


def _from_floats(cells: NDArray[Any], sheet: Sheet, column: int) -> NDArray[Any]:
    if (missing := np.isnan(cells)).any():
        raise _missing(sheet, int(missing.argmax()), column)
    if np.abs(cells).max() < np.float64(2**53) and (cells == np.rint(cells)).all():
        return cells.astype(np.int64)
    return cells


def _refuse_missing(cells: Coded, sheet: Sheet, column: int, spelling: Spelling) -> None:
    for code, text in enumerate(cells.texts):
        if not text.strip():
            raise _missing(sheet, _first_row(cells, code), column)
        if spelling != "exact" and MISSING.fullmatch(text.strip()):
            raise ValueError(
                f"{sheet.place(_first_row(cells, code), column)}: {text!r} looks like a missing "
                "label; give the row a label (-1 for noise), or pass --exact-labels if it is one"
            )


def _missing(sheet: Sheet, row: int, column: int) -> ValueError:
    return ValueError(
        f"{sheet.place(row, column)}: the label is missing; give the row a label (-1 for noise) "
        "or remove it"
    )


def _exact_names(texts: list[str]) -> list[int | str]:
    """A text stays as typed where tidying would make it the same as another. Noise is noise."""
    tidy = [_name(text) for text in texts]
    spellings = defaultdict(list)
    for text, name in zip(texts, tidy, strict=True):
        spellings[name].append(text)
    return [
        name if name == -1 or len(spellings[name]) == 1 else text
        for text, name in zip(texts, tidy, strict=True)
    ]


def _merged_names(
    cells: Coded, sheet: Sheet, column: int, key: Callable[[str], int | str]
) -> list[int | str]:
    """Join the spellings that have the same `key`, and stop at any others that are alike."""
    first_alike: dict[str, int] = {}
    names: list[int | str] = []
    merged = []
    for code, text in enumerate(cells.texts):
        first = first_alike.setdefault(folded := _folded(text), code)
        names.append(-1 if folded == "-1" else _name(cells.texts[first]))
        if first == code or folded == "-1":
            continue
        other = cells.texts[first]
        if key(text) != key(other):
            raise ValueError(
                f"{sheet.place(_first_row(cells, code), column)}: the label {text!r} is very like "
                f"{other!r} in row {sheet.row_number(_first_row(cells, first))}; pass "
                "--merge-labels if they are one group, or --exact-labels if they are two"
            )
        merged.append(f"{text!a} with {other!a}")
    if merged:
        more = f" and {len(merged) - 1} more" * (len(merged) > 1)
        sheet.notes.append(
            f"{sheet.path}, column {sheet.title(column)}: merged the label {merged[0]}{more}; "
            "--exact-labels keeps them apart"
        )
    return names


def _name(text: str) -> int | str:
    """The label without differences that no reader would count: outer spaces, 1.0 for 1."""
    text = unicodedata.normalize("NFC", text.translate(INVISIBLE)).strip()
    if whole := INTEGER.fullmatch(text.replace("\u2212", "-")):
        return int(whole[1])
    if SCIENTIFIC.fullmatch(text) and float(text).is_integer():
        return int(float(text))
    return text


def _folded(text: str) -> str:
    """What labels have in common if they differ only by case, spacing or a number's format."""
    text = " ".join(unicodedata.normalize("NFKC", str(_name(text))).casefold().split())
    if number := DECIMAL.fullmatch(text):
        sign, whole, fraction = number.groups()
        return sign.strip("+") + whole + (f".{fraction}" if fraction else "")
    return text


def _first_row(cells: Coded, code: int) -> int:
    return int((cells.codes == code).argmax())
