"""Indices that count pairs of rows. The counts are exact, and only the last step rounds."""

import math

from clusterval.indices.external.conventions import identical, undefined
from clusterval.indices.score import Score
from clusterval.statistics.contingency import CountTable


def rand(table: CountTable) -> Score:
    """The share of pairs that both partitions treat alike."""
    together, split, merged, apart = table.pairs
    if table.n == 1:
        return Score(1.0)
    return Score((together + apart) / (together + split + merged + apart))


def adjusted_rand(table: CountTable) -> Score:
    """Pairs together in both partitions, rescaled so that chance is 0 and identity is 1."""
    together, split, merged, apart = table.pairs
    scale = (together + split) * (split + apart) + (together + merged) * (merged + apart)
    if scale == 0:
        return identical("the adjusted Rand index", table)
    return Score(2 * (together * apart - split * merged) / scale)


def fowlkes_mallows(table: CountTable) -> Score:
    """The geometric mean of the precision and the recall of pairs."""
    together, split, merged, _ = table.pairs
    scale = (together + split) * (together + merged)
    if scale == 0:
        convention = identical if table.same_partition else undefined
        return convention("the Fowlkes-Mallows index", table)
    return Score(math.sqrt(together**2 / scale))
