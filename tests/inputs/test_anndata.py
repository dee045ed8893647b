"""An AnnData gives the same results as the matrix and the columns that it holds."""

import importlib.util
import inspect

import command
import numpy as np
import plain
import pytest
from scipy import sparse

import clusterval as cv

anndata = pytest.importorskip("anndata")
pd = pytest.importorskip("pandas")

PCS, CODES = plain.gaussians(90, 4, 3)
COUNTS = np.random.default_rng(0).poisson(1 + 4 * np.eye(6)[CODES]).astype("float32")
SINGLE = [
    cv.silhouette_score,
    cv.silhouette_samples,
    cv.calinski_harabasz_score,
    cv.davies_bouldin_score,
    cv.dunn_score,
    cv.dbcv_score,
]


@pytest.fixture
def adata():
    labels = {"leiden_1": CODES, "leiden_0.5": CODES // 2, "cell_type": np.array([*"abc"])[CODES]}
    obs = pd.DataFrame(labels, [f"cell{i}" for i in range(90)]).astype(str).astype("category")
    var = pd.DataFrame(index=[f"gene{j}" for j in range(6)])
    obsm = {"X_pca": PCS.copy(), "X_umap": PCS[:, :2].copy()}
    return anndata.AnnData(sparse.csr_matrix(COUNTS), obs.assign(copies=1 + CODES), var, obsm=obsm)


@pytest.fixture
def cli(adata, tmp_path, monkeypatch, capsys):
    pytest.importorskip("pyarrow")
    run = command.in_a_new_folder(tmp_path, monkeypatch, capsys)
    write(adata, "cells.h5ad")
    return run


def write(adata, path):
    with anndata.settings.override(allow_write_nullable_strings=True):
        adata.write(path)


def test_every_function_of_points_takes_use_rep():
    functions = [f for f in map(vars(cv).get, cv.__all__) if inspect.isfunction(f)]
    takes = [inspect.signature(f).parameters for f in functions]
    assert ["use_rep" in each for each in takes] == ["X" in each for each in takes]


@pytest.mark.parametrize("function", SINGLE)
@pytest.mark.parametrize(("use_rep", "X"), [(None, PCS), ("X_umap", PCS[:, :2]), ("X", COUNTS)])
def test_representations(adata, function, use_rep, X):
    assert function(adata, "leiden_1", use_rep=use_rep) == pytest.approx(function(X, CODES), 1e-5)


def test_layers_and_raw(adata):
    adata.layers["logs"], adata.raw = np.log1p(COUNTS), adata.copy()
    fewer = adata[:, 3:]
    for use_rep, X, genes in ("logs", np.log1p(COUNTS[:, 3:]), 3), ("raw", COUNTS, 6):
        profiles = cv.cluster_profiles(fewer, "leiden_1", use_rep=use_rep)
        assert profiles.effects == pytest.approx(cv.cluster_profiles(X, CODES).effects)
        assert profiles.features.tolist() == adata.var_names[-genes:].tolist()


def test_without_components_the_points_are_x(adata):
    del adata.obsm["X_pca"]
    report = cv.evaluate(X=adata, labels="leiden_1", sample_weight="copies")
    expected = cv.evaluate(COUNTS, CODES, sample_weight=1 + CODES)
    assert report.scores == pytest.approx(expected.scores, 1e-5)
    assert "AnnData's .X;" in report.notes[-1]


def test_reports_say_which_points_were_used(adata):
    report = cv.evaluate(adata, "leiden_1", "cell_type", metric="minkowski", p=3)
    assert report.scores == cv.evaluate(PCS, CODES, CODES, metric="minkowski", p=3).scores
    assert ".obsm['X_pca']" in str(report)
    assert report.settings["use_rep"] == "X_pca"


@pytest.mark.parametrize("use_rep", ["X", "X_pca"])
def test_per_row_frames_of_a_view_join_onto_obs(adata, use_rep):
    view = adata[::-2]
    frame = cv.silhouette(view, CODES[::-2], use_rep=use_rep).to_frame()
    expected = cv.silhouette_samples((COUNTS if use_rep == "X" else PCS)[::-2], CODES[::-2])
    assert adata.obs.join(frame).silhouette.to_numpy()[::-2] == pytest.approx(expected, abs=1e-5)


def test_labels_in_another_order_are_refused(adata):
    with pytest.raises(ValueError, match=r"labels.loc\[X.obs.index\]"):
        cv.silhouette_score(adata, adata.obs.leiden_1[::-1])


def test_compare_takes_names_and_mappings(adata):
    names = ["leiden_1", "leiden_0.5"]
    expected = cv.compare(PCS, {name: adata.obs[name] for name in names}).ranks
    for labelings in names, adata.obs.columns[:2], adata.obs[names], {n: n for n in names}:
        assert cv.compare(adata, labelings).ranks == expected


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"labels": "leiden1"}, "column of obs, not 'leiden1'; did you mean 'leiden_1'"),
        (
            {"labels": "leiden_1", "use_rep": "pca"},
            "another matrix, not 'pca'; did you mean 'X_pca'",
        ),
    ],
)
def test_wrong_names(adata, options, message):
    with pytest.raises(ValueError, match=message):
        cv.evaluate(adata, **options)


def test_use_rep_needs_an_anndata():
    with pytest.raises(ValueError, match="use_rep is for an AnnData"):
        cv.silhouette_score(PCS, CODES, use_rep="X_pca")


def test_a_backed_file(adata, tmp_path):
    write(adata, tmp_path / "cells.h5ad")
    backed = anndata.read_h5ad(tmp_path / "cells.h5ad", backed="r")
    score = cv.silhouette_score(backed, "leiden_1", use_rep="X")
    if importlib.util.find_spec("sklearn"):
        with pytest.raises(ValueError, match="this one is on disk"):
            cv.stability(backed[:50], cut)
    backed.file.close()
    assert score == pytest.approx(cv.silhouette_score(COUNTS, CODES), 1e-5)


def test_profiles_are_of_the_genes(adata):
    top = cv.cluster_profiles(adata, "cell_type").top_features
    assert [top[name][0] for name in "abc"] == ["gene0", "gene1", "gene2"]
    assert cv.cluster_profiles(adata, CODES, use_rep="X_umap").features[1] == "X_umap[1]"


def test_estimators_get_the_points(adata):
    kmeans = pytest.importorskip("sklearn.cluster").KMeans(3, n_init=2)
    for call in [
        lambda X: cv.choose_k(X, ks=[2, 3], n_references=2, rng=0).curves["silhouette"],
        lambda X: cv.gap_statistic(X, kmeans, [2, 3], n_references=2, rng=0).gap,
        lambda X: cv.prediction_strength(X, kmeans, [2, 3], n_splits=2, rng=0).strength,
        lambda X: cv.stability(X, kmeans, 3, rng=0).jaccard,
        lambda X: cv.structure_test(X, kmeans, rng=0).pvalue,
        lambda X: cv.tune(X, kmeans, {"n_clusters": [2, 3]}, rng=0).labels,
    ]:
        assert np.array_equal(call(adata), call(PCS))


def slabs(X, k):
    return X[:, 0].argsort(kind="stable").argsort() * k // len(X)


def cut(adata, k=3):
    adata.obs["found"] = slabs(adata.obsm["X_pca"], k)
    return adata.obs["found"]


def test_functions_get_a_copy_of_the_anndata(adata):
    pytest.importorskip("sklearn")
    tuned = cv.tune(adata, cut, {"k": [2, 3]}, "cell_type", stability=True, n_resamples=2, rng=0)
    assert np.array_equal(tuned.labelings["k=3"], slabs(PCS, 3))
    stable = cv.stability(adata, cut, 3, labels="leiden_1", method="bootstrap", rng=0)
    assert stable.names.tolist() == ["0", "1", "2"]
    gaps = [
        cv.gap_statistic(*a, [2, 3], n_references=2, rng=0).gap
        for a in [(adata, cut), (PCS, slabs)]
    ]
    assert np.array_equal(*gaps)
    assert "found" not in adata.obs


def test_labels_that_a_function_returns_in_another_order_are_refused(adata):
    pytest.importorskip("sklearn")
    frame = pd.DataFrame(PCS, adata.obs_names)
    for X in adata, frame:
        with pytest.raises(cv.FitError, match="in another order"):
            cv.tune(X, lambda _, k: adata.obs.leiden_1[::-1], {"k": [3]}, n_jobs=1)
    plain_frame = frame.reset_index(drop=True)
    renumbered = lambda X, k=3: pd.Series(slabs(X.to_numpy(), k))  # noqa: E731
    assert cv.stability(plain_frame, renumbered, 3, rng=0, n_jobs=1).jaccard.min() > 0.7
    assert cv.prediction_strength(plain_frame, renumbered, [2], n_splits=2, n_jobs=1).ks[-1] == 2


@pytest.mark.parametrize(("flag", "X"), [("", PCS), ("--use-rep X", COUNTS)])
def test_the_command_reads_h5ad(cli, flag, X):
    found = cli.json(
        f"score cells.h5ad --labels leiden_1 --reference cell_type --samples s.csv {flag}"
    )
    assert found["scores"] == pytest.approx(cv.evaluate(X, CODES, CODES).scores, 1e-5)
    assert found["input"]["features"] == [flag[-1:] or "X_pca"]
    assert pd.read_csv("s.csv")["name"].tolist() == [f"cell{i}" for i in range(90)]


def test_the_command_does_not_read_the_counts(cli):
    with pytest.importorskip("h5py").File("cells.h5ad", "r+") as file:
        del file["X/data"]
    assert cli.json("score cells.h5ad --labels leiden_1")["k"] == 3
    assert "not a whole .h5ad" in cli.error("score cells.h5ad --labels leiden_1 --use-rep X")


def test_patterns_name_several_columns(cli, adata):
    assert cli.json("compare cells.h5ad --labels 'leiden_*'")["names"] == ["leiden_1", "leiden_0.5"]
    adata.obs[::-1].to_csv("obs.csv")
    found = cli.json("compare cells.h5ad --labels 'obs.csv:lei*' --id index --reference cell_type")
    assert found["reports"]["obs.csv:leiden_1"]["scores"]["ari"] == 1
    assert "use clusterval compare" in cli.error("score cells.h5ad --labels 'leiden_*'")
    assert "no column 'res*'" in cli.error("compare cells.h5ad --labels 'res*'")


def test_bad_files_and_flags(cli):
    command.save("not HDF5", "bad.h5ad")
    assert "bad.h5ad is not a whole .h5ad file" in cli.error("score bad.h5ad --labels a")
    assert "did you mean 'X_umap'" in cli.error("score cells.h5ad --labels leiden_1 --use-rep umap")
    assert "--use-rep is for .h5ad" in cli.error(f"{command.SCORE} --use-rep X")
