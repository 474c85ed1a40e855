"""Every case of the table gives NumPy's results, and their derivatives in every mode."""

import numpy as np
import pytest

import chunkdiff as cd
from face_cases import ANALYTIC, CASES, POINTS, function_of, listed, results
from support import MODES, assert_close, complex_step, jacobian_in

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")
MIXING = np.random.default_rng(0).normal(size=(3, 1000))
each_case = pytest.mark.parametrize("case", CASES, ids=lambda case: case[:40])


def as_function(case):
    """Three mixtures of all the results, since reverse mode takes a call for each."""
    function = function_of(case)

    def f(x):
        entries = np.concatenate([np.ravel(result) * 1.0 for result in listed(function(x))])
        return MIXING[:, : entries.size] @ entries

    return f


def differences(f, x, h=2.0**-13):
    """Central differences of fourth order."""
    steps = h * np.eye(x.size)
    return np.stack([8 * (f(x + e) - f(x - e)) - (f(x + 2 * e) - f(x - 2 * e)) for e in steps], -1) / (12 * h)


def check_jacobian(actual, case, x):
    f = as_function(case)
    if case in ANALYTIC:
        assert_close(actual, complex_step(f, x), 1e-13)
    else:
        assert_close(actual, differences(f, x), 1e-9)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@each_case
def test_results_are_those_of_numpy(case, dtype):
    x = POINTS[0].astype(dtype)
    dual = cd.DualArray.constant(x, 2)
    for i, (actual, expected) in enumerate(zip(results(case, dual), results(case, x), strict=True)):
        value = np.asarray(cd.primal(actual))
        assert value.shape == np.shape(expected), i
        if type(expected) is not float:  # a dual stays a NumPy scalar
            assert value.dtype == np.asarray(expected).dtype, i
        assert np.shares_memory(actual, dual) == np.shares_memory(expected, x), i
        tolerance = 200 * np.finfo(dtype).eps
        np.testing.assert_allclose(
            value * 1.0, np.multiply(expected, 1.0), tolerance, tolerance, err_msg=str(i)
        )


@pytest.mark.parametrize("mode", MODES)
@each_case
def test_derivatives(case, mode):
    check_jacobian(jacobian_in(mode, as_function(case), POINTS[0]), case, POINTS[0])


@each_case
def test_a_record_holds_nothing_of_the_point_that_it_was_made_at(case):
    fast = cd.compile(as_function(case))
    fast.value_and_jacobian(POINTS[0])
    value, jacobian = fast.value_and_jacobian(POINTS[1])
    assert_close(value, as_function(case)(POINTS[1]))
    check_jacobian(jacobian, case, POINTS[1])


@each_case
def test_second_derivatives(case):
    f, x, direction = as_function(case), *POINTS

    def slope(step):
        return cd.jvp(lambda x: f(x)[0], x + step * direction, direction)[1]

    expected = differences(lambda step: slope(step[0]), np.zeros(1), 2.0**-15)[0]
    assert cd.derivative(slope, 0.0) == pytest.approx(expected, rel=1e-7, abs=1e-7)
