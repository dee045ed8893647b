"""Seeded inputs of odd shapes, strides, types and values, each with the plain array it holds."""

import os

import numpy as np

SEEDS = range(int(os.environ.get("TEST_SEEDS", "120")))
ROWS = [3, 4, 5, 7, 8, 9, 16, 17, 31, 33, 63, 64, 65, 129, 257]
FEATURES = [1, 1, 2, 2, 3, 5, 7, 8, 9, 15, 17, 33, 65, 131]
INTEGERS = ["i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8"]


def pick(rng, choices):
    return choices[rng.integers(len(choices))]


def unaligned(array):
    moved = np.zeros(array.nbytes + 1, "u1")[1:].view(array.dtype).reshape(array.shape)
    moved[...] = array
    return moved


def read_only(array):
    array = array.copy()
    array.flags.writeable = False
    return array


LAYOUTS = [
    np.copy,
    np.asfortranarray,
    read_only,
    unaligned,
    np.ma.array,
    np.ndarray.tolist,
    tuple,
    lambda array: array.astype(object),
    lambda array: array.astype(array.dtype.newbyteorder()),
    lambda array: np.flip(np.flip(array).copy()),
    lambda array: array.repeat(3, axis=0)[1::3],
    lambda array: array.repeat(2, axis=-1)[..., ::2],
    lambda array: np.concatenate([array, array])[len(array) :],
]


def laid_out(rng, array):
    """The same values, stored in another way."""
    return pick(rng, LAYOUTS)(array)


def codes(rng, n):
    """A pattern of clusters, numbered from 0 with none empty."""
    rows, k = np.arange(n), rng.integers(2, max(3, int(n ** rng.random())))
    patterns = [
        rng.integers(k, size=n),
        rows % k,
        rows * k // n,
        rows // 2,
        np.maximum(rows, 1),  # Singletons, but for one pair.
        np.minimum(rows, k),  # Singletons, and one giant.
        rows == rng.integers(n),
        rng.geometric(0.5, size=n),
    ]
    return np.unique(pick(rng, patterns), return_inverse=True)[1]


def named(rng, codes):
    """Labels for these codes, in the same order. None is -1."""
    k, dtype = int(codes.max()) + 1, np.dtype(pick(rng, INTEGERS))
    ranks, limits = np.arange(k), np.iinfo(dtype)
    names = [
        ranks,
        ranks * 10**15 - 2**62,
        ranks + 2.0**52,
        ranks.astype("f4") * 1e30,
        np.array([f"é{rank:04}" for rank in ranks]),
        np.array([b"%04d" % rank for rank in ranks]),
        ranks.astype("M8[D]"),
    ]
    if k < min(limits.max, 127):
        names.append(np.array([limits.max - k + 1 + rank for rank in range(k)], dtype))
        names.append(np.array([limits.min, *range(1, k - 1), limits.max][:k], dtype))
        names += [ranks.astype(dtype)] * 2
    if k <= 2:
        names.append(ranks.astype(bool))
    return laid_out(rng, pick(rng, names)[codes])


def points(rng, codes):
    """An array with a row for each code, of any real dtype."""
    n, d = len(codes), pick(rng, FEATURES)
    noise = rng.normal(size=(n, d))
    blobs = noise + pick(rng, [0, 1, 30]) * rng.normal(size=(n, d))[codes]
    shapes = [
        blobs,
        blobs,
        blobs.round(),
        blobs[rng.integers(1 + n // 3, size=n)],
        blobs * (rng.random(d) < 0.7),
        blobs * 10.0 ** rng.integers(-6, 2, size=d),
        rng.standard_cauchy(size=(n, d)).clip(-1000, 1000),
        noise[:, :1] * np.ones(d),
        noise[codes],
        np.ones((n, d)),
    ]
    X, dtype = (
        pick(rng, shapes),
        np.dtype(pick(rng, ["f8"] * 6 + ["f4"] * 5 + ["f2", "g", "?", "i"])),
    )
    if dtype.kind == "b":
        return X > 0
    if dtype.kind == "i":
        limits = np.iinfo(pick(rng, INTEGERS))
        return (X * 10).clip(max(limits.min, -(2**40)), min(limits.max, 2**40)).astype(limits.dtype)
    if dtype.itemsize > 2:
        limits = np.finfo(np.float32 if dtype.itemsize == 4 else np.float64)
        X = X + pick(rng, [0, 0, 0, limits.eps**-0.5])
        top = pick(rng, [0, 0, limits.maxexp - 1, limits.minexp + 40, limits.minexp - 5])
        X = np.ldexp(X, top - np.frexp(np.abs(X).max())[1])
    return X.astype(dtype)


def at_unit_scale(X):
    """The values in float64, times the power of two that puts the largest near 1."""
    X = X.astype(float)
    return np.ldexp(X, -np.frexp(np.abs(X).max())[1])


def junk():
    """Things that are neither points, labels nor options."""
    return [
        None,
        object(),
        "junk",
        b"\xff",
        -3,
        0,
        2.5,
        np.nan,
        np.inf,
        1j,
        [],
        [[]],
        {},
        {1, 2},
        {"a": None},
        [None] * 12,
        [[1, 2], [3]] * 6,
        [{}] * 12,
        iter(range(12)),
        np.array(1.0),
        np.zeros(0),
        np.zeros((12, 0)),
        np.zeros((12, 2, 2)),
        np.full(12, np.nan),
        np.ma.masked_all(12),
        np.full(12, "NaT", "M8[s]"),
        int,
    ]
