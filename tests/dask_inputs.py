"""Small clusterings in uneven chunks. Importing this skips the tests if Dask is absent."""

from contextlib import contextmanager, nullcontext

import numpy as np
import pytest

da = pytest.importorskip("dask.array")
pytest.importorskip("dask.dataframe")

from clusterval._dask import blocks, tasks

CUTS, LABEL_CUTS = (1, 230, 0, 369, 600), (500, 0, 150, 550)


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    """Some clusters span blocks, some share one, and merging takes several levels."""
    monkeypatch.setattr(blocks, "BLOCK_ROWS", 200)
    monkeypatch.setattr(tasks, "FAN_IN", 3)


@contextmanager
def two_workers():
    """A client of two worker processes on loopback."""
    distributed = pytest.importorskip("distributed")
    with (
        distributed.LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            processes=True,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
            silence_logs=50,
        ) as cluster,
        distributed.Client(cluster) as client,
    ):
        yield client


@pytest.fixture(scope="module", params=["threads", "cluster"])
def scheduler(request):
    with two_workers() if request.param == "cluster" else nullcontext():
        yield


def blobs(sizes=(520, 330, 150, 90, 60, 30, 17, 2, 1), d=5, apart=2.0, seed=0):
    rng = np.random.default_rng(seed)
    labels = rng.permutation(np.arange(len(sizes)).repeat(sizes))
    centres = apart * rng.normal(size=(len(sizes), d))
    return centres[labels] + rng.normal(size=(len(labels), d)), labels


def chunked(X, labels):
    return da.from_array(X, (CUTS, *X.shape[1:])), da.from_array(labels, (LABEL_CUTS,))
