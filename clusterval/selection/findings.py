"""From scores and cluster sizes to a report with its notes. Nothing here reads a row of X."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from clusterval.indices.score import Score
from clusterval.indices.table import INDICES, Index
from clusterval.inputs.noise import NoisePolicy, noise_names
from clusterval.inputs.partition import Partition
from clusterval.runtime.notices import UndefinedScoreError
from clusterval.runtime.results import percent
from clusterval.selection import notes
from clusterval.selection.report import Report
from clusterval.selection.summary import counted


@dataclass
class Findings:
    """Scores, notes and the parts of a report, as they are gathered."""

    scores: dict[str, float] = field(default_factory=dict)
    parts: dict[str, Any] = field(default_factory=dict)
    conventions: list[str] = field(default_factory=list)
    undefined: dict[str, list[str]] = field(default_factory=dict)
    """The indices that have no value, by reason."""

    def record(self, name: str, score: Score) -> None:
        """Keep a score, and its convention for a note."""
        self.scores[name] = float(score.value)
        if score.convention:
            self.conventions.append(f"Convention for {name}: {score.convention.rstrip('.')}.")

    def give_up(self, indices: Iterable[Index], error: UndefinedScoreError) -> None:
        """Keep NaN for these indices, and the reason for a note."""
        for index in indices:
            self.scores[index.name] = math.nan
            self.undefined.setdefault(str(error), []).append(index.name)

    def require_a_score(self) -> None:
        """Raise if every index was given up."""
        if self.undefined and sum(map(len, self.undefined.values())) == len(self.scores):
            raise UndefinedScoreError(next(iter(self.undefined)))

    def notes(self) -> Iterator[str]:
        """Why scores are missing, and which are conventions."""
        for reason, names in self.undefined.items():
            yield f"Undefined, so NaN ({', '.join(names)}): {reason.rstrip('.')}."
        yield from self.conventions


def assemble(
    findings: Findings,
    partition: Partition,
    noise: NoisePolicy | None,
    metric: str | None,
    shared_notes: Iterable[str],
) -> Report:
    """Make the report and its notes from the scores and each label's count. Reads no rows."""
    n, n_noise = int(partition.sizes.sum()), int(partition.sizes[~partition.is_cluster].sum())
    is_cluster = (partition.sizes > 0) & partition.is_cluster
    names, sizes = partition.names[is_cluster], partition.sizes[is_cluster]
    found = [*findings.notes()]
    if n_noise:
        found.append(
            f"Noise (label {noise_names(partition)}): {counted(n_noise, 'row')} "
            f"({percent(n_noise / n)}){_treatment(noise, findings.scores)}."
        )
    found += notes.size_notes(names, sizes)
    silhouette = findings.parts.get("silhouette")
    found += notes.dominance_notes(names, sizes, silhouette)
    found += notes.silhouette_notes(findings.scores.get("silhouette", math.nan), silhouette)
    return Report(
        n=n,
        names=names,
        sizes=sizes,
        noise_share=n_noise / n,
        coverage=1.0 if noise == "singletons" else (n - n_noise) / n,
        metric=metric,
        noise=noise,
        scores=findings.scores,
        notes=(*found, *shared_notes),
        **findings.parts,
    )


def _treatment(noise: NoisePolicy | None, scores: Iterable[str]) -> str:
    fates = {
        "exclude": "left out of",
        "singletons": "counted as singletons in",
        None: "one group in",
    }
    policies = {"internal": noise or "exclude", "external": noise}
    kinds = dict.fromkeys(INDICES[name].kind for name in scores)
    return "".join(f", {fates[policies[kind]]} the {kind} indices" for kind in kinds)
