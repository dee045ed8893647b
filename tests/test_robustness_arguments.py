"""Every public function, found by looking: junk in any argument, and its points stored oddly."""

import inspect

import numpy as np
import odd_inputs as odd
import plain
import pytest

import clusterval as cv

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

FUNCTIONS = {
    name: value
    for name, value in inspect.getmembers(cv)
    if name in cv.__all__
    if inspect.isfunction(value)
}
FUNCTIONS["from_counts"] = cv.Contingency.from_counts
DATA = {"X", "labels", "labels_true", "labels_pred", "labelings", "table", "counts"}


class Slices:
    """A clusterer that cuts the first feature into parts of equal size."""

    def __init__(self, n_clusters=2):
        self.n_clusters = n_clusters

    def get_params(self, deep=True):
        return {"n_clusters": self.n_clusters}

    def set_params(self, **params):
        vars(self).update(params)
        return self

    def fit_predict(self, X):
        ranks = np.asarray(X, float)[:, 0].argsort(kind="stable").argsort()
        return ranks * self.n_clusters // len(ranks)


def valid_arguments(function):
    """Arguments on which a call succeeds, quickly."""
    X, labels = plain.gaussians(12, 2, 3)
    table = [[5, 1], [2, 4]]
    required = dict.fromkeys(["labels", "labels_true", "labels_pred", "reference"], labels)
    required |= {"X": X, "labelings": {"a": labels}, "name": "silhouette", "n_samples": 12}
    required |= dict.fromkeys(["table", "counts", "contingency"], table)
    required |= {"grid": {"n_clusters": [2, 3]}}
    quick = {"clusterer": Slices(), "ks": [1, 2, 3], "rng": 0, "n_jobs": 1}
    quick |= dict.fromkeys(["n_references", "n_resamples", "n_splits"], 3)
    arguments = {}
    for name, parameter in inspect.signature(function).parameters.items():
        if name in quick:
            arguments[name] = quick[name]
        elif parameter.default is not parameter.empty:
            arguments[name] = parameter.default
        elif parameter.kind is not parameter.VAR_KEYWORD:
            arguments[name] = required[name]
    if "clusterer" in arguments:
        pytest.importorskip("sklearn")
    return arguments


# Where numpy 2.2 raises a ValueError, older versions warn.
@pytest.mark.filterwarnings("ignore:The truth value of an empty array:DeprecationWarning")
@pytest.mark.parametrize("name", FUNCTIONS)
def test_junk_is_refused_or_harmless(name):
    function = FUNCTIONS[name]
    arguments, faults = valid_arguments(function), []
    function(**arguments)
    for argument in arguments:
        for junk in odd.junk():
            try:
                repr(function(**arguments | {argument: junk}))
            except (ValueError, TypeError):
                continue
            except Exception as error:
                faults.append(f"{argument}={junk!r:.40} raised {error!r:.150}")
            else:
                may_be_none = argument == "X" or arguments[argument] is None
                if argument in DATA and not (may_be_none and junk is None):
                    faults.append(f"{argument}={junk!r:.40} was accepted")
    assert not faults, "\n".join(faults)


@pytest.mark.parametrize(
    "name", [name for name, f in FUNCTIONS.items() if "X" in inspect.signature(f).parameters]
)
@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf])
def test_one_value_that_is_not_finite_is_found(name, value):
    if name == "cluster_profiles" and np.isnan(value):
        pytest.skip("it skips missing values")
    rng, arguments = np.random.default_rng(0), valid_arguments(FUNCTIONS[name])
    for layout in odd.LAYOUTS:
        X = rng.normal(size=(12, odd.pick(rng, odd.FEATURES))).astype(odd.pick(rng, "efd"))
        X.flat[rng.integers(X.size)] = value
        with pytest.raises(ValueError, match=r"NaN|infinity"):
            FUNCTIONS[name](**arguments | {"X": layout(X)})


@pytest.mark.parametrize(
    "name",
    [name for name, f in FUNCTIONS.items() if "clusterer" in inspect.signature(f).parameters],
)
@pytest.mark.parametrize("seed", odd.SEEDS[::6])
def test_resampling_sees_only_the_values(name, seed):
    rng, function = np.random.default_rng(seed), FUNCTIONS[name]
    X = np.empty((0, 1))
    # Too few distinct rows, or values near the largest float, would be refused in any layout.
    while len(np.unique(X, axis=0)) < 8 or np.abs(X.astype(float)).max() > 1e30:
        X = odd.points(rng, odd.codes(rng, odd.pick(rng, odd.ROWS)))
    given = odd.laid_out(rng, X)
    if not isinstance(given, np.ndarray) or given.dtype == object:
        X = X.astype(float)  # Python's numbers have one precision.
        given = X.tolist()
    found, expected = (function(**valid_arguments(function) | {"X": each}) for each in (given, X))
    assert found.to_dict() == expected.to_dict()


@pytest.mark.parametrize(
    ("name", "field"),
    [
        ("choose_k", "best_k"),
        ("gap_statistic", "gap"),
        ("prediction_strength", "strength"),
        ("stability", "jaccard"),
        ("structure_test", "statistic"),
    ],
)
@pytest.mark.parametrize("exponent", [-900, 900])
def test_resampling_in_any_unit(name, field, exponent):
    function, X = FUNCTIONS[name], plain.gaussians(60, 2, 3)[0]
    expected, found = (
        getattr(function(**valid_arguments(function) | {"X": np.ldexp(X, shift)}), field)
        for shift in (0, exponent)
    )
    assert found == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_reference_box_that_would_overflow_is_refused(dtype):
    X = np.array([[-1, 1], [1, 1], [1, -1], [0, 0]], dtype) * np.finfo(dtype).max
    with pytest.raises(ValueError, match="too large"):
        cv.gap_statistic(**valid_arguments(cv.gap_statistic) | {"X": X})
