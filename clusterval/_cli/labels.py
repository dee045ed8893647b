"""A column becomes labels. Text that spells an integer is that integer."""

import re
import unicodedata
from collections import Counter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clusterval._cli.sheets import MISSING, Coded, Sheet
from clusterval._runtime.messages import first_few

# No leading zeros, which a number would lose; and few enough digits for 64 bits.
INTEGER = re.compile(r"(0|-?[1-9][0-9]{0,17})(\.0+)?")
DECIMAL = re.compile(r"([-+]?)0*([0-9]+)(?:[.,]([0-9]*?)0*)?")
# numpy.savetxt writes integers like this.
SCIENTIFIC = re.compile(r"-?[0-9]\.[0-9]+[eE]\+(0[0-9]|1[0-4])")
INVISIBLE = dict.fromkeys(map(ord, "\0\u200b\ufeff"))


def read_labels(sheet: Sheet, column: int, spelling: str | None, *, may_lack: bool) -> NDArray[Any]:
    """Each row's label, or None where it `may_lack` one. `spelling` is "merge", "exact" or None."""
    if not isinstance(cells := sheet.cells(column), Coded):
        if cells.dtype.kind != "f":
            return cells
        if np.abs(cells).max() < np.float64(2**53) and (cells == np.rint(cells)).all():
            return cells.astype(np.int64)
        if not np.isnan(cells).any():
            return cells
        values, codes = np.unique(cells, return_inverse=True)
        cells = Coded(codes, ["" if np.isnan(x) else repr(x) for x in values.tolist()])
    texts = [text.strip() for text in cells.texts]
    is_missing = [not text or (spelling != "exact" and MISSING.fullmatch(text)) for text in texts]
    # Beside EU and SA, NA is as likely to be a class.
    is_code = "NA" in texts and any(re.fullmatch("(?!NA)[A-Z]{2}", text) for text in texts)
    for code, text in enumerate(texts):
        if is_missing[code] and (not may_lack or (is_code and text == "NA")):
            what = f"{text!r} looks like a missing label" if text else "the label is missing"
            advice = "empty the cell" if may_lack else "give the row a label (-1 for noise)"
            advice += ", or pass --exact-labels if it is one" if text else " or remove it"
            raise ValueError(f"{sheet.place(cells.first_row(code), column)}: {what}; {advice}")
    if spelling == "exact":
        # A text stays as typed where tidying would make it the same as another.
        tidy = [label_of(text) for text in cells.texts]
        counts = Counter(tidy)
        names = [text if counts[x] > 1 else x for text, x in zip(cells.texts, tidy, strict=True)]
    else:
        names = _merged(cells, sheet, column, spelling)
    labels = [None if gone else name for name, gone in zip(names, is_missing, strict=True)]
    are_integers = all(isinstance(label, int) for label in labels)
    return np.array(labels, np.int64 if are_integers else object)[cells.codes]


def label_of(text: str) -> int | str:
    """The label without differences that no reader would count: outer spaces, 1.0 for 1."""
    text = unicodedata.normalize("NFC", text.translate(INVISIBLE)).strip()
    if whole := INTEGER.fullmatch(text.replace("\u2212", "-")):
        return int(whole[1])
    if SCIENTIFIC.fullmatch(text) and float(text).is_integer():
        return int(float(text))
    return text


def _merged(cells: Coded, sheet: Sheet, column: int, spelling: str | None) -> list[int | str]:
    """Each text's label. Texts that are alike, but not the same to a reader, need a decision."""
    first_alike: dict[str, int] = {}
    names, merged = [], []
    for code, text in enumerate(cells.texts):
        first = first_alike.setdefault(_folded(text), code)
        names.append(label_of(other := cells.texts[first]))
        if first == code or MISSING.fullmatch(text.strip()):
            continue
        if spelling is None and label_of(text) != names[-1]:
            raise ValueError(
                f"{sheet.place(cells.first_row(code), column)}: the label {text!r} is very like "
                f"{other!r} in row {sheet.row_numbers[cells.first_row(first)]}; pass "
                "--merge-labels if they are one group, or --exact-labels if they are two"
            )
        merged.append(f"{text!a} with {other!a}")
    if merged:
        sheet.notes.append(
            f"{sheet.path}, column {sheet.title(column)}: merged the label {first_few(merged)}; "
            "--exact-labels keeps them apart"
        )
    return names


def _folded(text: str) -> str:
    """What labels have in common if they differ only by case, spacing or a number's format."""
    text = " ".join(unicodedata.normalize("NFKC", str(label_of(text))).casefold().split())
    if number := DECIMAL.fullmatch(text):
        sign, whole, fraction = number.groups()
        return sign.strip("+") + whole + (f".{fraction}" if fraction else "")
    return text
