"""Labels in any form become a `Partition`."""

from typing import Any

import numpy as np

from clusterval.inputs.partition import Partition
from clusterval.runtime.runner import Runner


def encode_labels(labels: Any, argument: str, runner: Runner) -> Partition:
    """Encode `labels`; errors call them `argument`."""
    names, codes, sizes = np.unique(labels, return_inverse=True, return_counts=True)
    return Partition(codes.astype(np.int32), names, sizes)
