"""No row of a Dask input is dropped, or scored with the label of another."""

import gc
import os
import sys

import numpy as np
import pytest
from dask_inputs import scheduler as scheduler

import clusterval as cv

dask = pytest.importorskip("dask")
da = pytest.importorskip("dask.array")
dd = pytest.importorskip("dask.dataframe")
pd = pytest.importorskip("pandas")

from clusterval._dask import keys, shuffle

on_a_cluster_too = pytest.mark.usefixtures("scheduler")

N, XYZ = 600, list("xyz")
RNG = np.random.default_rng(0)
LABELS, ORDER = RNG.integers(3, size=N), RNG.permutation(N)
WHOLE = pd.DataFrame(RNG.normal(size=(N, 3)) + 4 * LABELS[:, None], columns=XYZ)
WHOLE = WHOLE.assign(label=LABELS, key=np.arange(N) % 7, id=ORDER)
NO_ORDER = "cannot tell that the rows"

score = cv.calinski_harabasz_score


def right(frame=WHOLE):
    return pytest.approx(score(frame[XYZ].to_numpy(float), frame["label"].to_numpy()), rel=1e-9)


def values_of(frame):
    with dask.config.set(scheduler="sync"):  # Or Dask deadlocks on partition_size=, on Python 3.11.
        return frame.values


def persisted(collection):
    kept = collection.persist()
    distributed = sys.modules.get("distributed")
    if distributed and (futures := distributed.futures_of(kept)):
        distributed.wait(futures)  # On Python 3.11, Dask can deadlock planning two frames at once.
    return kept


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("rows")
    (folder / "parquet").mkdir()
    for i in range(6):
        part = WHOLE.iloc[100 * i : 100 * (i + 1)]
        part.to_parquet(folder / "parquet" / f"{i}.parquet", index=False)
        part.to_csv(folder / f"{i}.csv", index=False)
    return folder


@pytest.fixture
def lazy(folder):
    return dd.read_parquet(folder / "parquet")


def joined(frame, **options):
    return frame.merge(dd.from_pandas(WHOLE[["id"]].sort_values("id"), 5), on="id", **options)


@pytest.fixture
def predict():
    """Made here, so that a worker gets it whole and need not import this file."""
    return lambda X: np.digitize(np.asarray(X).mean(axis=1), [2, 6])


KEEP_ORDER = {
    "nothing": lambda f: f,
    "filters": lambda f: f[f.key > 1].query("key < 6").dropna().loc[lambda g: g.x > -1],
    "an empty partition": lambda f: f[~f.id.isin(list(ORDER[100:200]))],
    "columns": lambda f: f.assign(x=np.abs(f.x) * 2).astype({"key": "f4"}).drop(columns="id"),
    "standardised": lambda f: f.assign(x=(f.x - f.x.mean()) / f.x.std()).fillna(0),
    "renumbered": lambda f: f.reset_index(drop=True).rename(columns={"id": "name"}),
}
KEEP_ORDER_ON_DASK = {
    "smaller": lambda f: f.repartition(partition_size="1kB"),
    "larger": lambda f: f.repartition(partition_size="12kB"),
    "filtered and smaller": lambda f: f[f.key >= 0].repartition(partition_size="2kB"),
    "more": lambda f: f.repartition(npartitions=11),
    "fewer": lambda f: f.repartition(npartitions=4),
    "stacked": lambda f: dd.concat([f.partitions[:2], f.partitions[2:]]),
    "a function": lambda f: f.map_partitions(lambda p: p.assign(x=p.x + 0)),
    "a function of values": lambda f: f.map_partitions(lambda p: p.copy().astype({"key": "f4"})),
    "side by side": lambda f: dd.concat([f[XYZ], f[["label", "key"]]], axis=1),
}
REARRANGE = {
    "merge": joined,
    "merge on disk": lambda f: joined(f, shuffle_method="disk", broadcast=False),
    "set_index": lambda f: f.set_index("key"),
    "shuffle": lambda f: f.shuffle("key"),
    "shuffle and split": lambda f: f.shuffle("key").repartition(partition_size="2kB"),
    "shuffle and renumber": lambda f: f.shuffle("key").repartition(npartitions=1).reset_index(),
    "sort": lambda f: f.sort_values("key"),
    "groupby": lambda f: f.groupby("id").first(split_out=3).reset_index(),
    "drop_duplicates": lambda f: f.drop_duplicates("id", split_out=3),
    "sample": lambda f: f.sample(frac=1),
    "a function": lambda f: f.map_partitions(lambda p: p.sample(frac=1)),
    "a function that renumbers": lambda f: f.map_partitions(
        lambda p: p.sample(frac=1, ignore_index=True)
    ),
    "delayed": lambda f: dd.from_delayed(f.shuffle("key").to_delayed(), f.head(0)),
    "from_pandas": lambda f: dd.from_pandas(WHOLE.set_axis(ORDER // 2), 4),
}


def each(cases):
    return pytest.mark.parametrize("step", cases.values(), ids=list(cases))


def assert_pairs_with_anything(frame, expected):
    X, labels = frame[XYZ], expected["label"].to_numpy()
    assert cv.contingency(frame["label"], frame["key"]).n == len(expected)
    assert score(X, frame["label"]) == right(expected)
    assert score(X, labels) == right(expected)
    assert score(values_of(X), values_of(frame["label"])) == right(expected)


@each(KEEP_ORDER)
def test_steps_that_keep_the_order(lazy, step):
    expected = step(WHOLE)
    assert_pairs_with_anything(step(lazy), expected)
    assert score(step(lazy)[XYZ], pd.Series(expected["label"].to_numpy())) == right(expected)


@each(KEEP_ORDER_ON_DASK)
@on_a_cluster_too
def test_no_row_is_dropped_when_partitions_change(lazy, step):
    assert_pairs_with_anything(step(lazy), WHOLE)


@pytest.mark.parametrize(
    "read",
    [
        lambda folder: dd.read_csv(folder / "*.csv"),
        lambda folder: dd.from_pandas(WHOLE, 4),
        lambda folder: dd.from_pandas(WHOLE.set_axis(ORDER), 4, sort=False),
        lambda folder: dd.from_dask_array(da.from_array(WHOLE.to_numpy(), 250), list(WHOLE)),
        lambda folder: persisted(dd.read_csv(folder / "*.csv")),
        lambda folder: persisted(dd.read_parquet(folder / "parquet")),
        lambda folder: persisted(dd.from_pandas(WHOLE, 4)),
    ],
)
def test_frames_as_they_were_read(folder, read):
    assert_pairs_with_anything(read(folder), WHOLE)


def test_a_ufunc_keeps_the_order(lazy):
    assert score(WHOLE[XYZ], np.floor(lazy["label"] + 0.5)) == right()


def test_files_that_are_read_in_any_order(folder):
    frame = dd.read_parquet(str(folder / "parquet"), filesystem="arrow")
    assert score(frame[XYZ], frame["label"]) == right()
    with pytest.raises(ValueError, match=NO_ORDER):
        score(frame[XYZ], LABELS)


@on_a_cluster_too
def test_columns_that_were_read_and_persisted(lazy):
    assert score(persisted(lazy[XYZ]), persisted(lazy["label"])) == right()
    assert score(persisted(lazy[XYZ].values), LABELS) == right()


@each(REARRANGE)
@on_a_cluster_too
def test_columns_of_one_frame_pair_whatever_made_it(lazy, step):
    frame = step(lazy)
    report = cv.evaluate(frame[XYZ], frame["label"], frame["label"] + 1)
    assert report.scores == pytest.approx(cv.evaluate(WHOLE[XYZ], LABELS, LABELS).scores)
    kept = persisted(frame)
    assert score(kept[XYZ], kept["label"].values) == right()


@each(REARRANGE)
@on_a_cluster_too
def test_rearranged_rows_pair_with_nothing_else(lazy, step):
    frame = step(lazy)
    X, labels = frame[XYZ], frame["label"]
    for pair in [
        (X, LABELS),
        (X, lazy["label"]),
        (values_of(X), da.from_array(LABELS, 100)),
        (persisted(X), LABELS),
        (persisted(values_of(X)), LABELS),
        (WHOLE[XYZ], labels),
    ]:
        with pytest.raises(ValueError, match=NO_ORDER):
            score(*pair)
    with pytest.raises(ValueError, match=NO_ORDER):
        cv.evaluate(X, labels, reference=LABELS)


@pytest.mark.parametrize("name", ["merge", "set_index", "shuffle and renumber"])
@on_a_cluster_too
def test_sides_that_were_computed_apart_are_refused(lazy, name):
    frame = REARRANGE[name](lazy)
    X, labels = frame[XYZ], frame["label"]
    kept = persisted(X)
    for pair in [
        (kept, labels),
        (kept, persisted(labels)),
        (X, labels.compute()),
        (X.values, labels.values),
        (persisted(X.values.astype("f4")), persisted(labels.values.astype("i4"))),
        (dd.from_dask_array(X.values), labels),
    ]:
        with pytest.raises(ValueError, match=NO_ORDER):
            score(*pair)


@on_a_cluster_too
def test_arrays_made_by_hand_are_traced_too(lazy):
    parts = persisted(joined(lazy)[XYZ]).to_delayed()
    blocks = [da.from_delayed(dask.delayed(np.asarray)(p), (np.nan, 3), float) for p in parts]
    unchecked = lazy[XYZ].map_partitions(lambda p: p[::-1].to_numpy(), enforce_metadata=False)
    for X in da.concatenate(blocks), unchecked, dask.optimize(joined(lazy)[XYZ].values + 1)[0]:
        with pytest.raises(ValueError, match=NO_ORDER):
            score(X, LABELS)
    X, mask = da.from_array(WHOLE[XYZ].to_numpy(), (200, 3)), WHOLE["key"].to_numpy() > 1
    assert score(persisted(X[da.from_array(mask, 200)]), LABELS[mask]) == right(WHOLE[mask])


@on_a_cluster_too
def test_a_frame_that_was_persisted_twice(lazy):
    frame = REARRANGE["a function that renumbers"](lazy)
    first, second = persisted(frame), persisted(frame)
    if first["id"].compute().equals(second["id"].compute()):  # A cluster holds only one copy.
        assert score(first[XYZ], second["label"]) == right()
    else:
        with pytest.raises(ValueError, match=NO_ORDER):
            score(first[XYZ], second["label"])


@on_a_cluster_too
def test_the_advice_gives_the_right_answer(lazy, predict, tmp_path):
    frame, labels = lazy.drop(columns="label").shuffle("key"), WHOLE[["id", "label"]]
    predicted = right(WHOLE.assign(label=predict(WHOLE[XYZ])))
    with pytest.raises(ValueError, match=r"join .* on an id.*map_partitions.*to_parquet.*persist"):
        score(frame[XYZ], frame[XYZ].map_partitions(predict))
    both = frame.merge(labels, on="id")
    assert score(both[XYZ], both["label"]) == right()
    both = frame.map_partitions(lambda p: p.assign(label=predict(p[list("xyz")])))
    assert score(both[XYZ], both["label"]) == predicted
    frame.to_parquet(tmp_path)
    X = dd.read_parquet(tmp_path)[XYZ]
    assert score(X, predict(X.compute())) == predicted
    X = persisted(frame)[XYZ]
    assert score(X, X.map_partitions(predict)) == predicted


@on_a_cluster_too
def test_from_pandas_sorts():
    shuffled = WHOLE.set_axis(ORDER)
    with pytest.raises(ValueError, match="sort=False"):
        score(dd.from_pandas(shuffled, 3)[XYZ], LABELS)
    assert score(dd.from_pandas(shuffled, 3, sort=False)[XYZ], LABELS) == right()
    frame, filtered = dd.from_pandas(shuffled, 3), WHOLE[WHOLE.key > 1]
    assert score(frame[XYZ].values, frame["label"].values) == right()
    assert score(dd.from_pandas(filtered, 3)[XYZ], filtered["label"].to_numpy()) == right(filtered)


@on_a_cluster_too
def test_predictions(lazy, predict):
    expected = right(WHOLE.assign(label=predict(WHOLE[XYZ])))
    X = lazy[XYZ]
    series = X.map_partitions(lambda p: pd.Series(predict(p)), meta=(None, int))
    column = X.map_partitions(lambda p: pd.Series(predict(p), p.index), meta=(None, int))
    for labels in X.map_partitions(predict), series, X.assign(label=column)["label"]:
        assert score(X, labels) == expected
    for array in X.values, persisted(joined(lazy)[XYZ].values.compute_chunk_sizes()):
        assert score(array, array.map_blocks(predict, drop_axis=1, dtype=int)) == expected


@on_a_cluster_too
def test_predictions_made_through_delayed(predict):
    expected = right(WHOLE.assign(label=predict(WHOLE[XYZ])))
    for frame in dd.from_pandas(WHOLE, 4), persisted(dd.from_pandas(WHOLE, 4).shuffle("key")):
        X = frame[XYZ].to_dask_array(lengths=True)
        blocks = zip(X.to_delayed().flat, X.chunks[0], strict=True)
        labels = [da.from_delayed(dask.delayed(predict)(block), (n,), int) for block, n in blocks]
        assert score(X, da.concatenate(labels)) == expected


@on_a_cluster_too
def test_the_estimate_on_a_joined_frame(lazy):
    exact = cv.silhouette_score(WHOLE[XYZ], LABELS)
    for frame in joined(lazy), persisted(joined(lazy)):
        found = cv.estimate_silhouette(frame[XYZ], frame["label"], tol=0.05, rng=0)
        assert found.low - 1e-12 <= exact <= found.high + 1e-12


def test_a_column_made_by_an_unlisted_step(lazy):
    frame = lazy.assign(label=(lazy["key"].cumsum() % 2))
    assert score(frame[XYZ], frame["label"]) == right(WHOLE.assign(label=WHOLE.key.cumsum() % 2))


@on_a_cluster_too
def test_a_random_part_of_a_frame_is_drawn_once(lazy):
    frame = lazy.map_partitions(lambda p: p.sample(frac=0.5).sort_index())
    table = cv.contingency(frame["id"] % 9, frame["id"] % 9 + 1)
    assert (table.n, table.ari()) == (N // 2, 1)


@on_a_cluster_too
def test_equal_keys_pair_whatever_made_them(lazy):
    X, labels = lazy[[*XYZ, "id"]].set_index("id"), WHOLE.set_index("id")["label"]
    assert score(X, labels.sort_index()) == right()
    assert score(X, lazy[["id", "label"]].set_index("id", npartitions=2)["label"]) == right()
    with pytest.raises(ValueError, match=NO_ORDER):
        score(X, labels)
    kept = persisted(dd.from_pandas(WHOLE, 4).shuffle("key"))
    assert score(kept[XYZ], kept["label"].compute()) == right()


NUMBERS = pd.Index(np.arange(N))
TEXT = NUMBERS.map("c{}".format)
DAYS = pd.date_range("2020", periods=N)


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (TEXT, TEXT),
        (TEXT, TEXT[ORDER]),
        (TEXT, pd.CategoricalIndex(TEXT[ORDER])),
        (TEXT, NUMBERS[ORDER]),
        (NUMBERS, 2 * NUMBERS),
        (NUMBERS, NUMBERS[ORDER]),
        (NUMBERS + 1, NUMBERS + 2),
        (NUMBERS + 1, NUMBERS[ORDER] + N + 1),
        (NUMBERS + 1, NUMBERS[ORDER] + N),
        (NUMBERS - 9, (NUMBERS - 9).astype("int16")),
        (NUMBERS - N, (NUMBERS[ORDER] - N).astype("int16")),
        (NUMBERS + 1, NUMBERS[ORDER] + 1.0),
        (NUMBERS + 1, (NUMBERS + 1).astype(str)),
        (NUMBERS + 1, (NUMBERS[ORDER] + 1).astype(str)),
        (DAYS, DAYS[ORDER].as_unit("s")),
        (NUMBERS, NUMBERS[np.argsort(LABELS, kind="stable")]),
    ],
)
def test_indexes_follow_the_rule_for_pandas(first, second):
    def outcome(*pair):
        try:
            return cv.rand_score(*pair)
        except ValueError as error:
            return str(error).partition(". ")[0]

    pair = [pd.Series(LABELS, index) for index in (first, second)]
    on_dask = [dd.from_pandas(side, 2 + i, sort=False) for i, side in enumerate(pair)]
    assert outcome(on_dask[0], pair[1]) == outcome(*on_dask) == outcome(*pair)


@pytest.mark.parametrize("direct_batches", [0, 1024])
@on_a_cluster_too
def test_keys_are_searched_in_buckets(monkeypatch, direct_batches):
    monkeypatch.setattr(keys, "BUCKET_KEYS", 250)
    monkeypatch.setattr(shuffle, "DIRECT_BATCHES", direct_batches)
    first = dd.from_pandas(pd.Series(LABELS, NUMBERS + 1), 3)
    assert cv.rand_score(first, pd.Series(LABELS, ORDER + N + 1)) == 1
    with pytest.raises(ValueError, match="share keys"):
        cv.rand_score(first, pd.Series(LABELS, ORDER + N))


def test_the_advice_on_indexes_gives_the_right_answer():
    X, labels = dd.from_pandas(WHOLE[XYZ], 3), WHOLE["label"].iloc[ORDER]
    with pytest.raises(ValueError, match=r"labels\.to_numpy\(\).*join both in one Dask frame"):
        score(X, labels)
    both = X.join(labels.to_frame())
    assert score(both[XYZ], both["label"]) == right()
    X = dd.from_pandas(WHOLE[XYZ].iloc[ORDER], 3, sort=False)
    labels = dd.from_pandas(pd.Series(LABELS[ORDER]), 2)
    with pytest.raises(ValueError, match=r"reset_index\(drop=True\) on both"):
        score(X, labels)
    assert score(X.reset_index(drop=True), labels.reset_index(drop=True)) == right()


def assert_right_for_each_row(frame, metric="euclidean", whole=WHOLE):
    expected = cv.silhouette_samples(whole[XYZ], whole["label"], metric=metric)
    found = frame.set_index("id")["silhouette"]
    np.testing.assert_allclose(found.loc[whole["id"]], expected, atol=1e-10)


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@on_a_cluster_too
def test_values_join_back(lazy, metric):
    step = KEEP_ORDER["an empty partition"]
    for frame in step(lazy), persisted(joined(step(lazy))):
        values = cv.silhouette_samples(frame[XYZ], frame["label"], metric=metric)
        assert_right_for_each_row(frame.assign(silhouette=values).compute(), metric, step(WHOLE))


@on_a_cluster_too
def test_frames_of_results_carry_the_index(lazy):
    named = WHOLE.set_axis(TEXT).sort_index()
    frame, array = dd.from_pandas(named, 4), da.from_array(named[XYZ].to_numpy(), 250)
    for pair in (frame[XYZ], frame.label), (array, frame.label), (array, named.label):
        assert_right_for_each_row(frame.join(cv.silhouette(*pair).to_frame()).compute())
    for frame in lazy.set_index("id"), lazy.set_index("id").shuffle("key"):
        result = cv.evaluate(frame[XYZ], frame["label"]).silhouette
        assert_right_for_each_row(result.to_frame().compute().reset_index())


def test_results_for_rows_that_cannot_be_found_again_are_refused(lazy):
    frame = joined(lazy)
    result = cv.silhouette(frame[XYZ], frame["label"])
    assert repr(result) == repr(cv.silhouette(WHOLE[XYZ], LABELS))
    for read in lambda: result.values, lambda: result.neighbor, result.to_frame:
        with pytest.raises(ValueError, match="Persist the whole frame"):
            read()


@on_a_cluster_too
def test_results_pair_with_what_their_inputs_do(lazy):
    result = cv.silhouette(lazy[XYZ], lazy["label"])
    expected = cv.silhouette(WHOLE[XYZ], LABELS).neighbor
    assert cv.rand_score(result.neighbor, expected) == 1
    assert cv.rand_score(result.to_frame()["neighbor"], expected) == 1
    kept = persisted(joined(lazy))
    neighbor = cv.silhouette(kept[XYZ], kept["label"]).neighbor
    assert cv.rand_score(neighbor, kept["label"]) == cv.rand_score(expected, LABELS)
    with pytest.raises(ValueError, match=NO_ORDER):
        cv.rand_score(neighbor, LABELS)


def test_a_frame_that_is_computed_once_leaves_no_files(lazy, tmp_path):
    frame = joined(lazy)
    with dask.config.set({"temporary-directory": str(tmp_path)}):
        assert score(frame[XYZ], frame["label"]) == right()
    gc.collect()
    assert os.listdir(tmp_path) == []


def test_chunks_that_misstate_their_lengths():
    X, labels = da.from_array(WHOLE[XYZ].to_numpy(), (200, 3)), da.from_array(LABELS, 200)
    short_X, short_labels = (each.map_blocks(lambda block: block[1:]) for each in (X, labels))
    for pair in (short_X, labels), (X, short_labels):
        with pytest.raises(ValueError, match=r"199 rows in place of 200.*compute_chunk_sizes"):
            score(*pair)
    ours = score(short_X.compute_chunk_sizes(), short_labels.compute_chunk_sizes())
    assert ours == right(WHOLE.drop([0, 200, 400]))
