"""Every form of labels becomes the same partition, and every bad one a clear error."""

from collections import deque
from datetime import date
from decimal import Decimal

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import clusterval as cv
from clusterval._inputs.labels import encode_labels
from clusterval._runtime.threads import Runner

CODES = np.array([2, 0, 0, 1, 2, 2])


def encode(labels):
    with Runner() as runner:
        return encode_labels(labels, "labels", runner)


def spelled(*names):
    return [names[code] for code in CODES]


def check_form(labels, names=None):
    partition = encode(labels)
    assert partition.codes.dtype == np.int32
    assert_array_equal(partition.codes, CODES)
    assert partition.sizes.tolist() == [2, 1, 3]
    if names is not None:
        assert partition.names.tolist() == list(names)
    assert cv.adjusted_rand_score(labels, CODES) == 1
    assert cv.contingency(labels, CODES).to_numpy().tolist() == np.diag([2, 1, 3]).tolist()


def check_missing(labels):
    with pytest.raises(ValueError, match=r"labels has 1 missing value \(first at row 2\)"):
        encode(labels)


def check_against_unique(labels):
    names, codes, sizes = np.unique(labels, return_inverse=True, return_counts=True)
    partition = encode(labels)
    assert_array_equal(partition.names, names)
    assert_array_equal(partition.codes, codes)
    assert_array_equal(partition.sizes, sizes)
    assert partition.names.dtype == names.dtype


@pytest.mark.parametrize(
    "names",
    [
        (-1, 0, 7),
        (-(2**63), 0, 2**63 - 1),
        (2**63 - 3, 2**63 - 2, 2**63 - 1),
        (-1, 2**63, 2**63 + 1),
        (2.0**53, 2**53 + 1, 2**80),
        (-3.0, 0.0, 1e300),
        ("", "a", "é"),
        ("a", "a\0", "a\0\0"),
        (b"a", b"b", b"c"),
        (1, "1", b"1"),
        (False, True, "maybe"),
        ((1, "a"), (1, "b"), (2, "a")),
        (("a", 1), ("a", 2), (1, "a")),
        (1j, 2j, 3j),
        (date(2020, 1, 1), date(2020, 1, 2), date(2021, 1, 1)),
        (Decimal(1), Decimal(2), Decimal(10)),
    ],
)
@pytest.mark.parametrize("container", [list, tuple, deque, lambda items: np.fromiter(items, "O")])
def test_objects_keep_their_identity_and_order(names, container):
    check_form(container(spelled(*names)), names)


def test_equal_objects_are_one_label():
    check_form([2, 0, False, True, 2.0, np.int8(2)])
    check_form(np.array([2, 0.0, -0.0, 1, 2, 2]))


DTYPES = "i1 i2 i4 i8 u1 u2 u4 u8 >i4 >u8 f2 f4 f8 >f8 g c16 U1 U3 >U2 S1 S3 S9 M8[ns] m8[s] O"


@pytest.mark.parametrize("dtype", DTYPES.split())
def test_numpy_types_and_layouts(dtype):
    array = CODES.astype(dtype)
    for labels in array, array[:, None], array.repeat(2)[::2], array[::-1].copy()[::-1]:
        labels.flags.writeable = False
        check_form(labels)


def test_other_array_forms():
    unaligned = np.frombuffer(b"\0" + CODES.tobytes(), CODES.dtype, offset=1)
    records = np.array([(code, 1) for code in CODES], "i4,i1")
    for labels in unaligned, records, np.ma.array(CODES), CODES[:, None].tolist(), list(CODES):
        check_form(labels)
    assert encode(range(3)).sizes.tolist() == [1, 1, 1]
    assert encode(np.array([True, False])).names.tolist() == [False, True]


@pytest.mark.skipif(not hasattr(np.dtypes, "StringDType"), reason="needs numpy 2")
def test_variable_width_strings():
    check_form(np.array(spelled("a", "b", "c" * 40), "T"), ["a", "b", "c" * 40])
    for missing in None, np.nan:
        check_missing(np.array(["a", "b", missing], np.dtypes.StringDType(na_object=missing)))


@pytest.mark.parametrize("dtype", ["i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8"])
@pytest.mark.parametrize("n", [300, 40_000])
def test_integers_at_the_ends_and_the_middle_of_their_type(dtype, n):
    limits, rng = np.iinfo(dtype), np.random.default_rng(0)
    steps = rng.integers(9, size=n).astype(dtype)
    for low in limits.min, limits.max - 8, limits.max // 2 - 4:
        check_against_unique(steps + np.array(low, dtype))
    check_against_unique(rng.integers(limits.min, limits.max, n, dtype, endpoint=True))


@pytest.mark.parametrize("rare", [-2, -1, 25, 26, 5000, 2**31, 2**32 + 3, -(2**63)])
@pytest.mark.parametrize("row", [1, 70_001, 139_998])
def test_a_rare_label_outside_the_sampled_range(rare, row):
    labels, other = np.random.default_rng(0).integers(10, size=(2, 140_000))
    labels[row] = rare
    check_against_unique(labels)
    for pair in (labels, other), (other.astype("i2"), labels), (labels, other * 3000):
        table = cv.contingency(*pair)
        assert table.n == table.counts.sum() == 140_000
        assert_array_equal(table.class_sizes, np.unique(pair[0], return_counts=True)[1])
        assert_array_equal(table.cluster_names, np.unique(pair[1]))


@pytest.mark.parametrize("dtype", ["U", "S", "O"])
def test_many_distinct_strings(dtype):
    numbers = np.random.default_rng(0).integers(60_000, size=70_000)
    check_against_unique(np.array([f"cluster {number}" for number in numbers], dtype))


def test_codes_never_alias_the_input():
    labels = CODES.astype(np.int32)
    assert not np.shares_memory(encode(labels).codes, labels)


def test_pandas_forms():
    pd = pytest.importorskip("pandas")
    words = spelled("a", "b", "c")
    for labels in words, pd.Index(words), pd.DataFrame({"x": words}), pd.array(words, "string"):
        check_form(labels, "abc")
    for dtype in None, object, "string[python]", "category":
        check_form(pd.Series(words, dtype=dtype), "abc")
    for dtype in "int8", "UInt8", "Float64", pd.SparseDtype(int):
        check_form(pd.Series(CODES, dtype=dtype), [0, 1, 2])
    check_form(pd.Series(2**60 + CODES, dtype="Int64"), 2**60 + np.arange(3))
    check_form(pd.Categorical(spelled("z", "x", "a"), list("zyxa")), "zxa")
    days = pd.to_datetime(CODES, unit="D")
    for labels in days, days.tz_localize("UTC"), days.to_period("D"), pd.cut(CODES, 3):
        check_form(pd.Series(labels))
    check_form(pd.MultiIndex.from_arrays([CODES, words]))


def test_arrow_forms():
    pa = pytest.importorskip("pyarrow")
    words = spelled("a", "b", "c")
    for kind in pa.string(), pa.large_string():
        check_form(pa.array(["skipped", *words], kind)[1:], "abc")
        check_form(pa.chunked_array([words[:1], [], words[1:]], kind), "abc")
    check_form(pa.table({"x": words}), "abc")
    for kind in pa.uint8(), pa.float32(), pa.timestamp("s"), pa.time64("ns"), pa.decimal128(5):
        check_form(pa.array(CODES.tolist(), kind))
    coded = pa.DictionaryArray.from_arrays
    check_form(coded(CODES.astype("u1"), ["z", "x", "a", "unused"]), "zxa")
    check_form(coded([2, 0, 3, 1, 2, 2], ["a", "b", "c", "a"]), "abc")
    check_form(
        pa.chunked_array([coded([2, 0, 0], list("abc")), coded([1, 0, 0], list("cb"))]), "abc"
    )
    check_missing(pa.chunked_array([["a"], ["b", None]]))
    check_missing(pa.array([1, 2, np.nan]))
    check_missing(coded([0, 0, 1], ["a", None]))
    check_missing(list(pa.array([1, 2, None])))
    pd = pytest.importorskip("pandas")
    for dtype in "string[pyarrow]", pd.ArrowDtype(pa.string()):
        check_form(pd.Series(words, dtype=dtype), "abc")
        check_missing(pd.Series(["a", "b", None], dtype=dtype))


@pytest.mark.parametrize("library", ["polars", "pyarrow"])
@pytest.mark.parametrize("names", [[""], ["", "\0", "\0\0", "\0a", "a", "ab", "é" * 9, "é" * 10]])
def test_texts_of_unequal_lengths_in_a_slice(library, names, monkeypatch):
    module = pytest.importorskip(library)
    monkeypatch.setattr("clusterval._inputs.labels.JOINED_AT_ONCE", 7)
    codes = np.random.default_rng(0).integers(len(names), size=200)
    words = [names[code] for code in codes]
    column = module.Series(words) if library == "polars" else module.array(words)
    table = cv.contingency(column[3:], codes[3:])
    assert table.class_names.tolist() == names
    assert np.array_equal(table.to_numpy(), np.diag(np.bincount(codes[3:])))


def test_polars_forms():
    pl = pytest.importorskip("polars")
    words = spelled("a", "b", "c")
    others = pl.Series(["unrelated", "b"], dtype=pl.Categorical)
    for dtype in pl.String, others.dtype, pl.Enum(list("abc")):
        check_form(pl.Series(words, dtype=dtype), "abc")
        check_missing(pl.Series(["a", "b", None], dtype=dtype))
    check_form(pl.Series(spelled("z", "x", "a"), dtype=pl.Enum(list("zyxa"))), "zxa")
    check_form(pl.DataFrame({"x": words}), "abc")
    for dtype in pl.UInt8, pl.Int128, pl.Float32, pl.Date, pl.Datetime, pl.Time, pl.Decimal(5, 0):
        check_form(pl.Series(CODES).cast(dtype))
    check_missing(pl.Series([1.0, 2.0, np.nan]))


@pytest.mark.parametrize(
    "labels",
    [
        [0, 1, None],
        ["a", "b", np.nan],
        ["a", "b", np.datetime64("NaT", "s")],
        [0, 1, Decimal("NaN")],
        [0, 1, np.ma.masked],
        [(0, 0), (0, 1), (0, None)],
        [[0], [1], [None]],
        np.array([0, 1, np.nan], "f4"),
        np.array([0, 1, np.nan], complex),
        np.array([0, 1, "NaT"], "m8[s]"),
        np.ma.array([0, 1, 1], mask=[0, 0, 1]),
    ],
)
def test_missing_values(labels):
    check_missing(labels)


def test_missing_values_in_pandas():
    pd = pytest.importorskip("pandas")
    for dtype in object, "Int64", "Float32", "boolean", "category", "string[python]":
        check_missing(pd.Series([0, 1, pd.NA], dtype=dtype))
    check_missing(["a", "b", pd.NaT])
    check_missing(pd.to_datetime([0, 1, None], utc=True))


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        ([], "is empty"),
        (np.empty((0, 1)), "is empty"),
        (np.eye(3), r"shape \(3, 3\)"),
        (np.array(3), r"shape \(\)"),
        ([[0, 1], [1, 0]], "row 0 holds list"),
        ([[0], 1], "row 1 holds int"),
        ([0, {1}], "row 1 holds set"),
        ("aab", "not str"),
        (None, "not NoneType"),
        ({0, 1}, "not set"),
        ({0: 1}, "type dict"),
        (iter([0, 1]), "not list_iterator"),
    ],
)
def test_malformed_labels(labels, message):
    with pytest.raises(ValueError, match=f"labels .*{message}"):
        encode(labels)


@pytest.mark.parametrize("labels", [[0.5, 1.0], np.float32([0.5, 1]), [0.5, "a"]])
def test_fractional_floats_look_like_scores(labels):
    with pytest.warns(UserWarning, match="look like scores") as caught:
        assert len(encode(labels).sizes) == 2
    assert [warning.filename for warning in caught] == [__file__]
