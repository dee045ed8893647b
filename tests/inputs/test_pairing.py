"""pandas inputs pair by position only where their indexes allow it."""

import numpy as np
import plain
import pytest

import clusterval as cv

pd = pytest.importorskip("pandas")

X, LABELS = plain.gaussians(60, 3, 3)
RIGHT = cv.silhouette_score(X, LABELS)
ROWS = np.arange(60)
ORDER = np.random.default_rng(0).permutation(60)
IDS = np.array([f"c{row}" for row in ROWS])


def score(keys, other_keys):
    return cv.silhouette_score(pd.DataFrame(X, keys), pd.Series(LABELS, other_keys))


@pytest.mark.parametrize(
    ("keys", "other_keys"),
    [
        (IDS, IDS),
        (ORDER, ORDER),
        (ROWS // 2, ROWS // 2),
        (ORDER, ORDER.astype(str)),
        (IDS, None),
        (IDS, ORDER),
        (ROWS * 2, None),
        (ROWS + 1, ROWS),
        ((ROWS * 2).astype(str), None),
        (ORDER + 100, ORDER),
        (pd.date_range("2020", periods=60), None),
        ([ROWS // 6, ROWS % 6], None),
        ([LABELS, ORDER], ORDER),
    ],
)
def test_safe_indexes(keys, other_keys):
    assert score(keys, other_keys) == score(other_keys, keys) == RIGHT


@pytest.mark.parametrize(
    ("keys", "other_keys"),
    [
        (IDS, IDS[ORDER]),
        (IDS, np.r_[IDS[1:], ["new"]]),
        (ROWS + 1, ROWS + 2),
        (ORDER, None),
        (ORDER * 2, None),
        (ROWS // 2, ORDER // 2),
        (ORDER.astype(str), ROWS),
        (ORDER.astype(float), ROWS),
        (pd.CategoricalIndex(IDS), IDS[ORDER]),
        ([LABELS, ORDER], None),
        ([LABELS, IDS[ORDER]], IDS),
        ([ROWS // 6, ROWS % 6], [ORDER // 6, ORDER % 6]),
    ],
)
def test_any_other_shared_keys_are_refused(keys, other_keys):
    for pair in (keys, other_keys), (other_keys, keys):
        with pytest.raises(ValueError, match=r"(?s)(?=.*by key)(?=.*labels\.to_numpy\(\))"):
            score(*pair)


def test_the_first_advice_is_the_likely_one():
    shuffled = pd.DataFrame(X, ORDER)
    with pytest.raises(ValueError, match=r"by position.*by key"):
        cv.silhouette_score(shuffled, pd.Series(LABELS))
    frame, labels = pd.DataFrame(X, IDS), pd.Series(LABELS, IDS).iloc[ORDER]
    with pytest.raises(ValueError, match=r"labels\.loc\[X\.index\].*by position"):
        cv.silhouette_score(frame, labels)
    assert cv.silhouette_score(frame, labels.loc[frame.index]) == RIGHT


def test_advice_for_keys_that_only_overlap():
    labels = pd.Series(LABELS, IDS)
    first, second = labels.iloc[1:], labels.iloc[:-1]
    with pytest.raises(ValueError, match=r"align\(labels_pred, join='inner', axis=0\)"):
        cv.adjusted_rand_score(first, second)
    assert cv.adjusted_rand_score(*first.align(second, join="inner", axis=0)) == 1


def test_every_input_is_checked():
    frame, labels = pd.DataFrame(X, IDS), pd.Series(LABELS, IDS)
    for call in (
        lambda bad: cv.evaluate(X, labels, bad),
        lambda bad: cv.silhouette_score(frame, LABELS, sample_weight=bad),
        lambda bad: cv.compare(X, {"a": labels, "b": bad}),
    ):
        with pytest.raises(ValueError, match="share keys"):
            call(labels.iloc[ORDER])


def test_per_row_frames_keep_the_index():
    frame, labels = pd.DataFrame(X, IDS), pd.Series(LABELS, IDS)
    for result in (
        cv.silhouette(frame, LABELS),
        cv.silhouette(X, labels),
        cv.evaluate(frame, LABELS).silhouette,
        cv.compare(X, labels.to_frame("a")).reports["a"].silhouette,
    ):
        assert frame.join(result.to_frame()).silhouette.tolist() == result.values.tolist()


def test_advice_after_a_groupby():
    frame = pd.DataFrame(X)
    labels = pd.Series(LABELS).groupby(ROWS % 2).apply(lambda part: part)
    with pytest.raises(ValueError, match=r"droplevel.*by position"):
        cv.silhouette_score(frame, labels)
    assert cv.silhouette_score(frame, labels.droplevel(0).loc[frame.index]) == RIGHT
