"""What counts as a clusterer, and how repeated fits are run."""

import os
import pickle
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy import sparse

import clusterval as cv
from clusterval._selection import parallel_fits

pytest.importorskip("sklearn")

import sklearn
from sklearn.cluster import DBSCAN, AgglomerativeClustering, KMeans
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics import pairwise_distances
from sklearn.mixture import GaussianMixture
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from threadpoolctl import threadpool_info

TRUE = np.arange(90) % 3
BLOBS = np.random.default_rng(0).normal(size=(90, 3)) + 12 * np.eye(3)[TRUE]
QUICK = {"ks": range(1, 5), "n_references": 4, "rng": 0}


@pytest.fixture
def eager_workers(monkeypatch):
    monkeypatch.setattr(parallel_fits, "WARM_UP", 0)
    monkeypatch.setattr(parallel_fits, "WORTH_WORKERS", 0)


@pytest.mark.parametrize(
    "clusterer",
    [
        None,
        GaussianMixture(),
        make_pipeline(PCA(n_components=2), GaussianMixture()),
        make_pipeline(StandardScaler(copy=False), make_pipeline("passthrough", KMeans(n_init=2))),
        lambda X, k: [f"c{label}" for label in AgglomerativeClustering(k).fit_predict(X)],
    ],
)
def test_kinds_of_clusterer_and_that_none_is_changed(clusterer):
    X = BLOBS.copy()
    before = pickle.dumps(clusterer) if hasattr(clusterer, "fit") else None
    assert cv.choose_k(X, clusterer, **QUICK).best_k == 3
    assert cv.prediction_strength(X, clusterer, ks=[3], n_splits=1, rng=0).best_k == 3
    assert np.array_equal(X, BLOBS)
    assert before is None or pickle.dumps(clusterer) == before


def test_a_pipeline_is_scored_on_what_its_last_step_sees():
    stretched = BLOBS * [1, 1, 1000]
    result = cv.choose_k(stretched, make_pipeline(StandardScaler(), KMeans(n_init=2)), **QUICK)
    scaled = StandardScaler().fit_transform(stretched)
    assert result.best_k == 3
    assert result.curves["silhouette"][2] == pytest.approx(cv.silhouette_score(scaled, TRUE))


def test_pipelines_get_their_input_as_it_was_given():
    pandas = pytest.importorskip("pandas")
    frame = pandas.DataFrame(BLOBS, columns=list("abc"), index=np.arange(90)[::-1])
    by_name = make_column_transformer((StandardScaler(), ["a", "b"]))
    pipeline = make_pipeline(by_name, AgglomerativeClustering(3))
    assert cv.stability(frame, pipeline, 3, rng=0).ari.min() == 1
    assert cv.structure_test(frame, pipeline, 3, against="uniform", rng=0).pvalue == 0.25
    assert cv.prediction_strength(frame, pipeline, [3], n_splits=1, rng=0).best_k == 3
    texts = ["cat cat dog", "cat dog", "tax law", "tax law law"] * 5
    pipeline = make_pipeline(TfidfVectorizer(), KMeans(2, n_init=3))
    assert cv.stability(texts, pipeline, 3, rng=0).ari.min() == 1


def check_every_function(X, clusterer, parameter):
    """Each function finds the three clusters, with a clusterer that is set to three."""
    assert cv.choose_k(X, clusterer, **QUICK).best_k == 3
    assert cv.gap_statistic(X, clusterer, **QUICK).picks["globalSEmax"] == 3
    assert cv.prediction_strength(X, clusterer, [3, 4], n_splits=1, rng=0).strength[0] == 1
    assert cv.stability(X, clusterer, 2, rng=0).ari.min() == 1
    assert cv.structure_test(X, clusterer, rng=0).pvalue < 0.01
    assert cv.structure_test(X, clusterer, 3, against="uniform", rng=0).pvalue == 0.25
    assert cv.tune(X, clusterer, {parameter: [2, 3, 4]}, rng=0).best_params == {parameter: 3}


@pytest.mark.parametrize("library", ["pandas", "polars", "pyarrow"])
def test_every_function_takes_a_mixed_table_through_a_pipeline(library):
    module = pytest.importorskip(library)
    columns = dict(zip("abc", BLOBS.T, strict=True)) | {"kind": [f"k{code}" for code in TRUE]}
    table = (module.table if library == "pyarrow" else module.DataFrame)(columns)

    def encoded(table):
        kinds = np.array(list(map(str, table["kind"])))[:, None] == ["k0", "k1", "k2"]
        return np.column_stack([*(np.asarray(table[name]) for name in "abc"), kinds])

    pipeline = make_pipeline(FunctionTransformer(encoded), KMeans(3, n_init=3))
    check_every_function(table, pipeline, "kmeans__n_clusters")


def test_every_function_takes_distances_made_by_a_pipeline():
    last = AgglomerativeClustering(3, metric="precomputed", linkage="average")
    pipeline = make_pipeline(FunctionTransformer(pairwise_distances), last)
    check_every_function(BLOBS, pipeline, "agglomerativeclustering__n_clusters")
    expected = pytest.approx(cv.silhouette_score(BLOBS, TRUE))
    assert cv.choose_k(BLOBS, pipeline, **QUICK).curves["silhouette"][2] == expected
    assert cv.scorer("silhouette")(pipeline.fit(BLOBS), BLOBS) == expected


def test_a_function_gets_the_container_that_was_passed():
    frame, seen = pytest.importorskip("pandas").DataFrame(BLOBS, columns=list("abc")), set()

    def by_column(X, k=3):
        seen.add((type(X), *X.columns))
        return AgglomerativeClustering(k).fit_predict(X)

    cv.choose_k(frame, by_column, **QUICK)
    cv.prediction_strength(frame, by_column, [3], n_splits=1)
    cv.stability(frame, by_column, 2)
    cv.structure_test(frame, by_column, 2, against="uniform")
    cv.tune(frame, by_column, {"k": [2, 3]})
    assert seen == {(type(frame), "a", "b", "c")}


def test_rng_seeds_only_an_unset_random_state():
    def labels(estimator, rng):
        return cv.stability(BLOBS, estimator, 1, rng=rng).labels.tolist()

    unset, fixed = KMeans(9), KMeans(9, random_state=5)
    assert labels(unset, 0) == labels(unset, 0) != labels(unset, 1)
    assert labels(fixed, 0) == labels(fixed, 1) == fixed.fit_predict(BLOBS).tolist()


def test_an_estimators_own_set_params_is_used():
    class Doubling(AgglomerativeClustering):
        def set_params(self, n_clusters):
            return super().set_params(n_clusters=2 * n_clusters)

    assert len(set(cv.choose_k(BLOBS, Doubling(), **QUICK).labelings[2])) == 4


def test_n_jobs_changes_no_bit(eager_workers):
    X = np.random.default_rng(0).random((700, 2))

    def results(n_jobs):
        options = {"rng": 3, "n_jobs": n_jobs}
        return [
            cv.choose_k(X, KMeans(), [2, 5], stability=True, n_references=3, **options).to_dict(),
            cv.stability(X, KMeans(5), 4, **options).to_dict(),
            cv.prediction_strength(X, KMeans(), [4], n_splits=3, **options).to_dict(),
            cv.structure_test(X, KMeans(5), 4, against="uniform", **options).to_dict(),
            cv.tune(
                X, KMeans(), {"n_clusters": [2, 5]}, stability=True, n_resamples=2, **options
            ).to_dict(),
        ]

    assert results(1) == results(2)


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_each_fit_has_one_thread(eager_workers, n_jobs):
    def thread_count(X):
        from joblib import effective_n_jobs

        most = max(effective_n_jobs(-1), *(pool["num_threads"] for pool in threadpool_info()))
        return np.full(len(X), most)

    assert cv.stability(BLOBS, thread_count, 1, n_jobs=n_jobs).names.tolist() == [1]


def test_workers_get_the_callers_settings(eager_workers):
    def setting(X):
        return np.full(len(X), sklearn.get_config()["working_memory"])

    with sklearn.config_context(working_memory=7):
        assert cv.stability(BLOBS, setting, 1, n_jobs=2).names.tolist() == [7]


def test_a_clusterer_that_cannot_be_pickled_runs_here(eager_workers):
    lock = threading.Lock()

    def locking(X):
        with lock:
            return X.argmax(axis=1)

    assert cv.stability(BLOBS, locking, 3, n_jobs=2).ari.tolist() == [1, 1, 1]


def test_overlapping_calls_restore_the_thread_limits():
    before = threadpool_info()
    with ThreadPoolExecutor(3) as pool:
        results = pool.map(lambda _: cv.stability(BLOBS, KMeans(5), 5, rng=0).to_dict(), range(6))
        assert len({str(result) for result in results}) == 1
    assert threadpool_info() == before


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_a_failed_fit_is_reported_with_its_k_and_resample(eager_workers, n_jobs):
    def fragile(X, k):
        if k == 3 and len(X) < 90:
            raise ArithmeticError("too few rows")
        return np.arange(len(X)) % k

    with pytest.raises(cv.FitError, match=r"k=3 on resample \d+: ArithmeticError: too few rows"):
        cv.choose_k(BLOBS, fragile, stability=True, n_jobs=n_jobs, **QUICK)


def test_what_is_not_a_clusterer():
    with pytest.raises(TypeError, match=r"such as KMeans\(\)"):
        cv.choose_k(BLOBS, KMeans)
    with pytest.raises(TypeError, match=r"function f\(X\)"):
        cv.stability(BLOBS, TRUE)
    with pytest.raises(ValueError, match="DBSCAN has no n_clusters"):
        cv.choose_k(BLOBS, make_pipeline(PCA(2), DBSCAN()))
    with pytest.raises(cv.FitError, match="returned 2 labels for 90 rows"):
        cv.stability(BLOBS, lambda X: [0, 1])


def test_one_progress_bar(capsys, monkeypatch):
    import tqdm.auto

    bars, make = [], tqdm.auto.tqdm
    monkeypatch.setattr(tqdm.auto, "tqdm", lambda **options: bars.append(1) or make(**options))
    cv.choose_k(BLOBS, KMeans(), stability=True, n_resamples=2, progress=True, **QUICK)
    assert len(bars) == 1
    assert "clusterval" in capsys.readouterr().err


FORK = """
import os, signal, numpy as np, clusterval as cv
from sklearn.cluster import KMeans
from clusterval._selection import parallel_fits
parallel_fits.WARM_UP = parallel_fits.WORTH_WORKERS = 0
X = np.random.default_rng(0).random((2000, 2))
KMeans(3).fit(X)
run = lambda: cv.stability(X, KMeans(3), 3, rng=0, n_jobs=2).ari.tolist()
expected = run()
if (child := os.fork()) == 0:
    signal.alarm(60)
    os._exit(run() != expected)
print(os.waitpid(child, 0)[1])
"""


@pytest.mark.skipif(sys.platform != "linux" or not hasattr(os, "fork"), reason="needs a safe fork")
def test_a_forked_child_after_workers_and_openmp(tmp_path):
    command = [sys.executable, "-c", FORK]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    assert done.stdout.strip() == "0"


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_long_doubles_even_where_they_are_as_wide_as_doubles(container):
    found, expected = (
        cv.choose_k(container(BLOBS.astype(dtype)), **QUICK).to_dict() for dtype in "gd"
    )
    assert found == expected
