"""Dask input on a real cluster: worker processes on loopback."""

import os
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import numpy as np
import pytest
from dask_inputs import two_workers

import clusterval as cv

da = pytest.importorskip("dask.array")
dd = pytest.importorskip("dask.dataframe")
pd = pytest.importorskip("pandas")

from clusterval._dask import blocks, shuffle


@pytest.fixture(scope="module")
def client():
    with two_workers() as client:
        yield client


@pytest.fixture
def data(monkeypatch):
    monkeypatch.setattr(blocks, "BLOCK_ROWS", 1500)
    rng = np.random.default_rng(0)
    labels = rng.permutation(np.arange(-1, 5).repeat([99, 3300, 1600, 500, 500, 1]))
    X = 1e6 + rng.normal(size=(6, 7))[labels] + rng.normal(size=(6000, 7))
    return X, labels, da.from_array(X, ((2501, 1, 3498), 7)), da.from_array(labels, 1700)


@pytest.mark.parametrize("metric", ["euclidean", "sqeuclidean", "cosine"])
def test_reports_agree_with_those_in_memory(client, data, metric):
    X, labels, lazy_X, lazy_labels = data
    if metric == "cosine":
        X, lazy_X = X - 1e6, lazy_X - 1e6
    reference = pd.Series(labels % 3).astype(str)
    expected = cv.evaluate(X, labels, reference, metric=metric)
    ours = cv.evaluate(lazy_X, lazy_labels, dd.from_pandas(reference, npartitions=3), metric=metric)
    assert ours.scores == pytest.approx(expected.scores, rel=1e-11)
    assert expected.notes[0].startswith("Not apart")  # Valleys are sought in memory only.
    assert ours.notes == expected.notes[1:]
    np.testing.assert_allclose(ours.silhouette.values, expected.silhouette.values, 0, 1e-10)
    np.testing.assert_array_equal(ours.silhouette.neighbor, expected.silhouette.neighbor)


def test_the_estimate(client, data):
    X, labels, *lazy = data
    options = {"tol": 5e-3, "rng": 0, "noise": "cluster"}
    ours, expected = (cv.estimate_silhouette(*given, **options) for given in (lazy, (X, labels)))
    assert not ours.exact
    assert (ours.low, ours.high) == pytest.approx((expected.low, expected.high), abs=1e-10)


def test_errors_cross_processes(client, data):
    X, labels, *_ = data
    X[[4321, 5999], 2] = np.nan
    with pytest.raises(ValueError, match=r"X contains NaN \(first at row 4321, column 2\)"):
        cv.davies_bouldin_score(da.from_array(X, (1000, 7)), labels + 1)


def test_workers_run_every_kernel_on_one_thread(client, data):
    def watch():
        from clusterval._runtime.threads import Runner

        run, Runner.seen = Runner.run, set()

        def recording(self, job):
            Runner.seen.add(self.n_jobs)
            return run(self, job)

        Runner.run = recording

    def seen():
        from clusterval._runtime.threads import Runner

        return Runner.seen

    client.run(watch)
    cv.evaluate(*data[2:], n_jobs=2)
    assert set().union(*client.run(seen).values()) == {1}


@pytest.mark.parametrize("direct_batches", [0, 1024])
def test_killing_a_worker_changes_nothing(client, data, tmp_path, monkeypatch, direct_batches):
    monkeypatch.setattr(shuffle, "DIRECT_BATCHES", direct_batches)
    marker = tmp_path / "killed"

    def die_during_the_third_pair():
        from clusterval._stats.distances.planner import Planner

        between, calls = Planner.between, []

        def dying(self, *ranges):
            calls.append(ranges)
            if len(calls) == 3:
                with suppress(FileExistsError):  # Only one worker can make the file.
                    with marker.open("x") as file:
                        file.write(str(os.getpid()))
                    os._exit(1)
            return between(self, *ranges)

        Planner.between = dying

    def score():
        result = cv.silhouette(*data[2:], noise="exclude")
        return result.score, result.values.compute()

    expected = score()
    before = set(client.run(os.getpid).values())
    client.run(die_during_the_third_pair)
    pool = ThreadPoolExecutor(1)
    try:
        ours = pool.submit(score).result(timeout=120)
    finally:
        pool.shutdown(wait=False)
    assert int(marker.read_text()) in before
    assert ours[0] == expected[0]
    np.testing.assert_array_equal(ours[1], expected[1])
    client.wait_for_workers(2, timeout=60)  # So that the cluster closes cleanly.
