"""Construction, bad input, and numbers that are not ordinary."""

import itertools
import math
import operator

import numpy as np
import pytest

import chunkdiff as cd
from chunkdiff.dual import Dual, derivative, dual_erf, dual_exp, dual_log, dual_tanh, jvp

NUMBERS = [0.0, 1.0, -2.0, 0.5, 3.0, 1e-200, 1e200, math.inf, math.nan]


def test_parts_are_floats_or_float64_arrays_of_their_own():
    assert repr(Dual(2)) == "Dual(2.0, 0.0)"
    assert repr(Dual(np.array(2), np.float32(1))) == "Dual(2.0, 1.0)"
    given = np.ones(2)
    x = Dual(given, 3)
    (x + 0).eps[0] = x[:].val[0] = given[0] = 9
    assert (x.val.tolist(), x.eps.tolist()) == ([1, 1], [3, 3])
    assert Dual(np.float32([1, 2]), [1, 0]).eps.dtype == Dual([1, 2]).val.dtype == np.float64


def test_comparisons_read_values_only():
    x = Dual(2.0, 1.0)
    assert x == 2 == Dual(2.0, 5.0) and x != 3 and 1 < x <= Dual(2.0) and np.float64(3) > x >= 2
    assert (Dual([1, 3], 1) > x).tolist() == [False, True]
    assert not Dual(0.0, 1.0)
    assert derivative(lambda x: x * x if x > 0 else -x, -1.0) == -1


def test_unpacking_and_a_list_of_results():
    def f(x):
        a, b = x
        return [a * b, a + b**2, 5]

    for function in (f, lambda x: np.array(f(x))):
        y, pushed = jvp(function, [2, 3], [1, 0])
        assert (y.tolist(), pushed.tolist()) == ([6, 11, 5], [3, 1, 0])


@pytest.mark.parametrize(
    ("f", "x", "slope"),
    [
        (abs, 0.0, 0),
        (lambda x: x**0, 0.0, 0),
        (lambda x: x**0.5, 0.0, math.inf),
        (lambda x: 0.0**x, 2.0, 0),
        (lambda x: x ** Dual(2.0), -3.0, -6),
        (lambda x: 1 / x, 0.0, -math.inf),
        (lambda x: 1 / (1 + dual_exp(-x)), -800.0, 0),
        (lambda x: (0 * x) ** 0.5, 1.0, 0),
        (dual_log, -1.0, math.nan),
    ],
)
def test_conventions(f, x, slope):
    np.testing.assert_equal(derivative(f, x), slope)


@pytest.mark.filterwarnings("error")
def test_a_saturated_tanh_is_silent():
    y = dual_tanh(Dual(2000.0, 1.0))
    assert (y.val, y.eps) == (1, 0)


@pytest.mark.parametrize(
    "operation", [operator.add, operator.sub, operator.mul, operator.truediv, operator.pow]
)
def test_scalar_arithmetic_equals_the_engine_on_arrays(operation):
    pairs = np.array(list(itertools.product(NUMBERS, NUMBERS)))
    for da, db in ((1.5, 0.0), (0.0, -2.0), (1.5, -2.0)):
        with np.errstate(all="ignore"):
            found = [operation(Dual(a, da) if da else a, Dual(b, db) if db else b) for a, b in pairs.tolist()]
        v = np.broadcast_to([da, db], pairs.shape)
        values, slopes = cd.jvp(lambda x: operation(x[:, 0], x[:, 1]), pairs, v)
        np.testing.assert_allclose([y.val for y in found], values, rtol=1e-14)
        np.testing.assert_allclose([y.eps for y in found], slopes, rtol=1e-14)


@pytest.mark.parametrize("f", [dual_exp, dual_log, dual_tanh, dual_erf, abs])
def test_scalar_functions_equal_the_engine_on_arrays(f):
    expected = cd.jvp(f, NUMBERS, np.ones(len(NUMBERS)))[1]
    np.testing.assert_allclose([derivative(f, x) for x in NUMBERS], expected, rtol=1e-14)


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda: Dual([1, 2], [1, 2, 3]), ValueError, "eps must"),
        (lambda: Dual(1.0, [1, 2]), ValueError, "eps must"),
        (lambda: Dual("1"), TypeError, "real numbers"),
        (lambda: Dual(1.0) * 1j, TypeError, "complex"),
        (lambda: Dual(1.0, 1.0) + None, TypeError, "real numbers"),
        (lambda: Dual(1.0, 1.0) @ 2, ValueError, "matmul"),
        (lambda: list(Dual(1.0)), TypeError, "scalar"),
        (lambda: derivative(math.sin, 1.0), TypeError, "drop the derivative"),
        (lambda: derivative(dual_exp, [1.0]), ValueError, "scalar x"),
        (lambda: derivative(lambda x: x * np.ones(2), 1.0), ValueError, "return a scalar"),
        (lambda: derivative(lambda x: None, 1.0), TypeError, "returned None"),
        (lambda: jvp(dual_exp, [1, 2], [1]), ValueError, "v must have shape"),
    ],
)
def test_bad_input(call, error, words):
    with pytest.raises(error, match=words):
        call()
