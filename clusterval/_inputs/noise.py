"""Which labels mean noise, and what becomes of their rows. Nothing else decides either.

    where                         noise= unset
    a single internal index       an error: the choices differ too widely to guess
    DBCV, and a report's          the rows are left out, and the coverage is stated
      internal indices
    external indices              a group like any other, but never matched with a class
    where labelings compete       see `Index.standing`

A reference has no noise, so its partition never passes through here.
"""

import re
from collections.abc import Hashable
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any, get_args

import numpy as np
from numpy.typing import NDArray

from clusterval._inputs.label_codes import is_missing
from clusterval._inputs.partition import AnyLabeling, Labeling
from clusterval.typing import Mask, NoisePolicy

# DBSCAN's noise, and the labels that scikit-learn's HDBSCAN gives to infinite and missing rows.
NOISE_LABELS = -1, -2, -3
# Labels looked through for a -1 that was not taken as noise. It sorts among the first.
DOUBTED_LABELS = 1000
WHOLE_NUMBER = re.compile(r"\s*([+-]?[0-9]{1,30})(\.0*)?\s*")


@dataclass(frozen=True)
class Noise:
    """The arguments `noise=` and `noise_label=` of one call."""

    policy: NoisePolicy | None = None
    label: Any = None

    def __post_init__(self) -> None:
        if self.policy is not None and self.policy not in get_args(NoisePolicy):
            raise ValueError(
                f"noise must be 'cluster', 'exclude' or 'singletons', not {self.policy!r}; to say "
                "which label marks noise, pass noise_label="
            )
        if self.label is not None and (
            not isinstance(self.label, Hashable) or is_missing(self.label)
        ):
            raise ValueError(
                f"noise_label must be one label, such as 0 or 'unassigned', not {self.label!r}; "
                "give every noise row that label first"
            )

    def among(self, names: NDArray[Any]) -> Mask | None:
        """Which of a labeling's distinct labels mean noise; None if none does."""
        if self.policy == "cluster":
            return None
        is_noise = _by_convention(names) if self.label is None else _named(names, self.label)
        return is_noise if is_noise is not None and is_noise.any() else None

    def doubts(self, marked: Labeling) -> list[str]:
        """For a report: why no row was taken as noise, where the user may have expected some."""
        if self.policy == "cluster" or marked.is_noise is not None:
            return []
        if self.label is not None:
            return [f"No row has the noise label {self.label!r}."]
        if not _named(marked.names[:DOUBTED_LABELS], -1).any():
            return []
        return ["Among these labels, -1 is a cluster. If it marks noise, pass noise_label=-1."]

    def marked(self, partition: AnyLabeling) -> AnyLabeling:
        """The partition with its noise flagged, and every row still in its place."""
        is_noise = self.among(partition.names)
        return partition if is_noise is None else replace(partition, is_noise=is_noise)  # type: ignore[type-var]

    def for_single_index(self, marked: AnyLabeling) -> AnyLabeling:
        """What one internal index scores. A bare number cannot say what it did with noise."""
        if self.policy is None and marked.is_noise is not None:
            count, n = int(marked.sizes[marked.is_noise].sum()), int(marked.sizes.sum())
            raise ValueError(
                f"labels marks {count:,} of {n:,} rows as noise (label {noise_names(marked)}), and "
                "the score depends on what becomes of them. Pass noise='exclude' to leave them "
                "out, noise='singletons' to make each a cluster of its own, or noise='cluster' to "
                "score them as a cluster, which gives scikit-learn's value"
            )
        return self.for_internal(marked)

    def for_internal(self, marked: AnyLabeling) -> AnyLabeling:
        """What DBCV and the internal indices of a report score."""
        if self.policy == "singletons":
            return marked.with_noise_as_singletons()
        return marked.without_noise()

    def for_external(self, marked: AnyLabeling) -> AnyLabeling:
        """What is compared with a reference."""
        if self.policy is None:
            return marked
        treated = self.for_internal(marked)  # Singletons are clusters, and can be matched.
        return treated if treated.is_noise is None else replace(treated, is_noise=None)  # type: ignore[type-var]

    @property
    def changes_tables(self) -> bool:
        """Whether `for_external` can change a count in a contingency table."""
        return self.policy in ("exclude", "singletons")


def noise_names(marked: Labeling) -> str:
    """The labels of the noise, for a message."""
    return " or ".join(dict.fromkeys(map(str, marked.names[~marked.is_cluster])))


def _by_convention(names: NDArray[Any]) -> Mask | None:
    """-1, -2 and -3, unless the labels are the classes -1 and 1, or go below -3."""
    numbers = _as_numbers(names)
    if numbers is None or not (numbers < 0).any() or (numbers < min(NOISE_LABELS)).any():
        return None
    if len(numbers) == 2 and sorted(numbers) == [-1, 1]:
        return None
    return np.isin(numbers, NOISE_LABELS)


def _named(names: NDArray[Any], label: Any) -> Mask:
    """The labels equal to this one. The number 0 also names the text "0", and the reverse."""
    items = list(names) if names.dtype.kind in "mM" else names.tolist()
    is_noise = np.array([bool(np.all(name == label)) for name in items], bool)
    if not is_noise.any() and (number := _whole_number(label)) is not None:
        is_noise = np.array([_whole_number(name) == number for name in items], bool)
    if not is_noise.any() and isinstance(label, str):
        for name in items:
            if isinstance(name, str) and name.strip().casefold() == label.strip().casefold():
                raise ValueError(f"no row has the noise_label {label!r}; did you mean {name!r}?")
    return is_noise


def _as_numbers(names: NDArray[Any]) -> NDArray[Any] | None:
    """The labels as numbers, or NaN. Text counts only if every label is a whole number."""
    if names.dtype.kind not in "OSUT":
        return names if names.dtype.kind in "if" else None
    items = names.tolist()
    if all(_whole_number(name) is not None for name in items):
        items = [_whole_number(name) for name in items]
    # Only small numbers matter, and a huge integer has no float.
    return np.array([max(min(x, 2), -4) if isinstance(x, Real) else np.nan for x in items], float)


def _whole_number(name: Any) -> Any:
    """The label as a number if it is whole, or is text that spells a whole number; else None."""
    if isinstance(name, str | bytes):
        match = WHOLE_NUMBER.fullmatch(name if isinstance(name, str) else name.decode("latin-1"))
        return int(match[1]) if match else None
    return name if isinstance(name, Real) and name % 1 == 0 else None
