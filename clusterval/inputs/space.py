"""X together with its distance, checked once however many labelings are scored on it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from clusterval.inputs.points import Points, check_points
from clusterval.runtime.runner import Runner

Metric = str | Callable[..., float]


@dataclass(frozen=True, eq=False)
class Space:
    """Checked data, and the distance between its rows."""

    points: Points
    metric: Metric = "euclidean"
    options: Mapping[str, Any] = field(default_factory=dict)

    @property
    def values(self) -> Any:
        """The data as stored."""
        return self.points.values

    @property
    def n(self) -> int:
        """The number of rows."""
        return self.values.shape[0]


def check_space(X: Any, runner: Runner, metric: Metric = "euclidean", **options: Any) -> Space:
    """Check X, the metric and its options."""
    return Space(check_points(X, runner), metric, options)
