"""Files of labels are joined to the points by id, or paired by position where that is safe."""

import numpy as np
import pytest
from command import LABELS, SCORES, N, X, in_a_new_folder

import clusterval as cv

pd = pytest.importorskip("pandas")
pytest.importorskip("pyarrow")

command = pytest.fixture(in_a_new_folder, name="command")

ROWS = np.arange(N)
ORDER = np.random.default_rng(0).permutation(N)
POINTS, GROUPS = pd.DataFrame(X, columns=list("xyz")), pd.DataFrame({"group": LABELS})
BARCODES = np.array([f"AAC{i}-1" for i in ROWS])
IDS = {
    "text": BARCODES,
    "row numbers": ROWS + 1,
    "scattered": ORDER * 37 + 1000,
    "too long for a float": ORDER + 10**17,
    "fractions": 1000 + ORDER / 8,
    "dates": pd.date_range("2020-01-01", periods=N).strftime("%Y-%m-%d"),
}


@pytest.fixture(params=["csv", "parquet"])
def score(request):
    """Writes points and labels, with an index unless it is the default, and gives the line."""

    def write(points, groups):
        for name, frame in [("d", points), ("l", groups)]:
            if request.param == "csv":
                frame.to_csv(f"{name}.csv", index=not frame.index.equals(POINTS.index))
            else:
                frame.to_parquet(f"{name}.parquet")
        return f"score d.{request.param} --features x y z --labels l.{request.param}:group"

    return write


def refuses(command, line):
    error = command.error(line)
    return "--id" in error and "--by-position" in error


@pytest.mark.parametrize("kind", IDS)
def test_ids_in_another_order_stop_the_command_until_they_are_joined(command, score, kind):
    points, groups = POINTS.assign(id=IDS[kind]), GROUPS.assign(id=IDS[kind])
    assert command.json(score(points, groups))["scores"] == SCORES
    line = score(points, groups.iloc[ORDER].reset_index(drop=True))
    assert refuses(command, line)
    assert command.json(f"{line} --id id")["scores"] == SCORES
    assert command.json(f"{line} --by-position")["scores"] == cv.evaluate(X, LABELS[ORDER]).scores


@pytest.mark.parametrize("kind", IDS)
def test_row_names(command, score, kind):
    points, groups = POINTS.set_axis(IDS[kind]), GROUPS.set_axis(IDS[kind])
    assert command.json(score(points, groups))["scores"] == SCORES
    line = score(points, groups.iloc[ORDER])
    assert refuses(command, line)
    assert command.json(f"{line} --id index")["scores"] == SCORES


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ({"id": BARCODES[ROWS % (N - 1)]}, {"id": BARCODES[ROWS % (N - 1)]}),
        ({"id": ROWS + 1000}, {"who": ROWS + 1000}),
        ({"id": BARCODES}, {"id": np.char.replace(BARCODES, "-", ".")}),
        ({}, {"who": BARCODES}),
        ({"site": ROWS // 10}, {"site": ROWS // 10}),
        ({}, {"x": X[:, 0]}),
    ],
    ids=["one twice", "other name", "other spelling", "one side", "few values", "a feature"],
)
def test_any_sign_of_another_order(command, score, ours, theirs):
    groups = GROUPS.assign(**theirs).iloc[ORDER].reset_index(drop=True)
    assert refuses(command, score(POINTS.assign(**ours), groups))


def test_equal_row_counts_do_not_vouch_for_other_ids(command, score):
    groups = GROUPS.assign(id=BARCODES).iloc[ORDER].reset_index(drop=True)
    assert refuses(command, score(POINTS.assign(id=BARCODES, n=ROWS), groups.assign(n=ROWS)))


@pytest.mark.parametrize(
    ("points", "groups"),
    [
        (POINTS, GROUPS.assign(coarse=LABELS // 2, confidence=np.where(ORDER, ORDER / 31, np.nan))),
        (POINTS.set_axis(BARCODES), GROUPS.assign(n=ROWS + 1)),
        (POINTS.set_axis(ROWS**2), GROUPS),
        (POINTS.set_axis(BARCODES), GROUPS.assign(who=BARCODES, reads=ORDER * 9)),
    ],
    ids=["no ids", "counted rows", "filtered points", "equal ids beside counts"],
)
def test_position_is_enough(command, score, points, groups):
    assert command.json(score(points, groups))["scores"] == SCORES


def test_embeddings_vouch_for_no_order(command):
    POINTS.assign(v=X.tolist(), id=BARCODES).to_parquet("d.parquet")
    GROUPS.assign(v=X.tolist(), id=BARCODES).iloc[ORDER].to_parquet("l.parquet", index=False)
    assert refuses(command, "score d.parquet --features v --labels l.parquet:group")


@pytest.mark.parametrize("name", ["id", "who"])
def test_the_points_are_the_ones_in_another_order(command, score, name):
    points = POINTS.assign(**{name: ROWS}).iloc[ORDER]
    line = score(points.reset_index(drop=True), GROUPS.assign(id=ROWS))
    assert refuses(command, line)
    assert command.json(f"{line} --id {name}=id")["scores"] == pytest.approx(SCORES)


@pytest.mark.parametrize("moved", ["points", "groups"])
@pytest.mark.parametrize("order", [ORDER, slice(None, None, -1)], ids=["shuffled", "reversed"])
def test_an_index_that_parquet_stores_as_a_range(command, moved, order):
    for name, frame in [("points", POINTS), ("groups", GROUPS)]:
        (frame.iloc[order] if name == moved else frame).to_parquet(f"{name}.parquet")
    line = "score points.parquet --labels groups.parquet"
    assert refuses(command, line)
    assert command.json(f"{line} --id index")["scores"] == pytest.approx(SCORES)


def test_a_sorted_index_beside_an_array(command):
    groups = GROUPS.sort_values("group")
    groups.to_csv("l.csv")
    groups.to_parquet("l.parquet")
    np.save("l.npy", groups.reset_index().to_numpy())
    for word, key in [("l.csv", "index"), ("l.parquet", "index"), ("l.npy:2", "index=1")]:
        assert refuses(command, f"score X.npy --labels {word}")
        assert command.json(f"score X.npy --labels {word} --id {key}")["scores"] == SCORES


def test_ids_under_two_names_and_in_two_types(command):
    POINTS.assign(who=ROWS + 50).to_parquet("d.parquet")
    GROUPS.assign(person=ROWS + 50.0).iloc[ORDER].to_csv("l.csv", index=False)
    line = "score d.parquet --labels l.csv --id who"
    assert "--id who=NAME" in command.error(line)
    report = command.json(f"{line}=person")
    assert (report["scores"], report["input"]["left_out"]) == (SCORES, ["who"])


@pytest.mark.parametrize(
    ("ours", "theirs", "message"),
    [
        (ROWS, ROWS[1:], "lacks the id 'AAC0-1'"),
        (ROWS, np.r_[ROWS, 7], "the id 'AAC7-1' is repeated"),
        (ROWS % (N - 1), ROWS, "the id 'AAC0-1' is repeated"),
    ],
)
def test_a_missing_or_repeated_id_is_named(command, score, ours, theirs, message):
    line = score(POINTS.assign(id=BARCODES[ours]), GROUPS.assign(id=BARCODES).iloc[theirs])
    assert message in command.error(f"{line} --id id")


def test_an_empty_id_matches_nothing(command, score):
    ids = pd.Series(BARCODES).where(ROWS != 3)
    line = score(POINTS.assign(id=ids), GROUPS.assign(id=ids))
    assert "the id is missing" in command.error(f"{line} --id id")


def test_labels_of_other_points_are_counted(command, score):
    groups = GROUPS.where(ROWS[:, None] > 2).assign(id=BARCODES).iloc[ORDER]
    report = command.json(f"{score(POINTS.assign(id=BARCODES)[4:], groups)} --id id")
    assert report["scores"] == cv.evaluate(X[4:], LABELS[4:]).scores
    assert [entry["rows"] for entry in report["input"]["skipped_rows"]] == [4]


def test_a_file_without_ids_beside_one_that_is_joined(command):
    POINTS.assign(id=BARCODES).to_csv("d.csv", index=False)
    GROUPS.assign(id=BARCODES, coarse=LABELS // 2).iloc[ORDER].to_csv("l.csv", index=False)
    line = "compare d.csv --labels l.csv:coarse labels.npy --reference l.csv:group --id id"
    assert "--by-position" in command.error(line)
    expected = cv.compare(X, {"l.csv:coarse": LABELS // 2, "labels.npy": LABELS}, LABELS).to_dict()
    assert command.json(f"{line} --by-position").items() >= expected.items()


@pytest.mark.parametrize(
    "line", ["score d.csv --labels l.csv", "choose-k d.csv --k 3-4 --criteria silhouette"]
)
def test_samples_carry_the_ids(command, line):
    if "choose-k" in line:
        pytest.importorskip("sklearn")
    ids = [f"{i:03}" for i in ORDER]
    POINTS.assign(who=ids).to_csv("d.csv", index=False)
    GROUPS.assign(who=ids).iloc[ORDER].to_csv("l.csv", index=False)
    command.text(f"{line} --id who --samples s.parquet")
    samples = pd.read_parquet("s.parquet")
    assert list(samples["who"]) == ids
    assert list(samples["silhouette"]) == pytest.approx(cv.silhouette_samples(X, LABELS))
