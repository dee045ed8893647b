"""The two values that an external index takes where its formula is 0/0."""

from clusterval.indices.score import Score
from clusterval.statistics.contingency import CountTable


def identical(index: str, table: CountTable) -> Score:
    """1, for the same trivial partition twice."""
    shape = _trivial_shape(len(table.class_sizes))
    return Score(1.0, f"{index} is 0/0, as both partitions have {shape}; they agree, so it is 1")


def undefined(index: str, table: CountTable) -> Score:
    """0, for a trivial partition against a different one."""
    causes = " and ".join(
        f"{side} has {_trivial_shape(k)}"
        for side, k in zip(("the reference", "the clustering"), table.shape, strict=True)
        if k in (1, table.n)
    )
    return Score(0.0, f"{index} is 0/0, as {causes}; it is 0 by convention")


def _trivial_shape(n_groups: int) -> str:
    return "only singletons" if n_groups > 1 else "a single cluster"
