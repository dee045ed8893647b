"""Which columns are features: the user's choice, or all that remain if none is suspect."""

import shlex
from collections.abc import Collection, Sequence
from fnmatch import fnmatchcase

from clusterval.cli.sheet import Features, Sheet
from clusterval.cli.suspects import find_suspects
from clusterval.selection.summary import MAX_NAMED

# Suspects written out in the flag that a message suggests.
MOST_SUGGESTED = 20


def select(sheet: Sheet, words: Sequence[str], flag: str) -> set[int]:
    """The columns that names, spans, patterns and comma-separated lists of them stand for."""
    positions = {name: j for j, name in enumerate(sheet.names)}
    is_unique = len(positions) == len(sheet.names)
    chosen: set[int] = set()
    for word in words:
        if is_unique and word in positions:
            chosen.add(positions[word])
        elif found := _matches(sheet, word):
            chosen.update(found)
        elif "," in word:
            chosen |= select(sheet, [part.strip() for part in word.split(",")], flag)
        else:
            raise ValueError(
                f"{flag}: {sheet.path} has no column {word!r}; {sheet.describe_columns(word)}"
            )
    return chosen


def read_features(
    sheet: Sheet,
    taken: Collection[int],
    wanted: Sequence[str] | None,
    ignored: Sequence[str] | None,
    *,
    are_distances: bool,
) -> Features | None:
    """The features, in the file's order. The labels' columns are `taken`."""
    columns = select(sheet, wanted, "--features") if wanted else set(range(len(sheet.names)))
    named = {j for j in (*taken, *sheet.row_names) if sheet.names[j] in (wanted or ())}
    if clash := named.intersection(taken):
        raise ValueError(f"--features: column {sheet.title(min(clash))} holds the labels")
    columns -= {*taken, *sheet.row_names} - named
    columns -= select(sheet, ignored or (), "--ignore")
    if not columns:
        return None
    features = sheet.features(sorted(columns))
    suspects = {}
    if not wanted and not are_distances:
        suspects = find_suspects(features, sheet.names)
    if features.refused or suspects:
        raise _not_features(sheet, features.refused | suspects, bool(suspects), ignored or ())
    return features


def _matches(sheet: Sheet, word: str) -> Sequence[int]:
    if (column := sheet.find(word)) is not None:
        return [column]
    first, colon, last = (word.replace("-", ":") if sheet.is_numbered else word).partition(":")
    if colon and None not in (ends := (sheet.find(first), sheet.find(last))):
        start, stop = sorted(end or 0 for end in ends)
        return range(start, stop + 1)
    return [j for j, name in enumerate(sheet.names) if fnmatchcase(name, word)]


def _not_features(
    sheet: Sheet, reasons: dict[int, str], may_be_used: bool, ignored: Sequence[str]
) -> ValueError:
    """One message for all of them, so that one more run is enough."""
    columns = sorted(reasons)
    found = "; ".join(f"column {sheet.title(j)} {reasons[j]}" for j in columns[:MAX_NAMED])
    if len(columns) > MAX_NAMED:
        found += f"; and so on, {len(columns):,} in all"
    them = "them" if len(columns) > 1 else "it"
    names = shlex.join([*ignored, *(sheet.names[j] for j in columns)])
    flag = f"--ignore {names}" if len(columns) <= MOST_SUGGESTED else "--ignore"
    advice = f"Leave {them} out with {flag}, or name the features with --features"
    if may_be_used:
        advice += " ('*' takes all)"
    elif len(sheet.names) == 1:
        advice = "If it is several columns, name their separator with --sep, as in --sep space"
    return ValueError(f"{sheet.path}: {found}. {advice}")
