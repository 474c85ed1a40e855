"""Derivatives at the edges: cancellation, range, powers, and zero times infinity."""

import math
from fractions import Fraction

import mpmath
import numpy as np
import pytest
import scipy.special as sp

import chunkdiff as cd
from support import MODES, jacobian_in

inf, nan = np.inf, np.nan

CANCELLATION = {
    "tanh": (np.tanh, 20, 1.6993417021166355e-17),
    "tanh, far": (np.tanh, -800, 0),
    "expit": (sp.expit, 40, 4.248354255291589e-18),
    "expit, far": (sp.expit, -2000, 0),
    "sigmoid": (cd.sigmoid, -40, 4.248354255291589e-18),
    "softplus": (cd.softplus, -40, 4.248354255291589e-18),
    "expm1": (np.expm1, -40, 4.248354255291589e-18),
    "logaddexp": (lambda x: np.logaddexp(x[0], x[1]), (0, 40), (4.248354255291589e-18, 1)),
    "arcsin": (np.arcsin, 1 - 2.0**-40, float(1 / mpmath.sqrt(2.0**-39 - 2.0**-80))),
    "arctanh": (np.arctanh, 1 - 2.0**-40, 1 / (2.0**-39 - 2.0**-80)),
}
POWERS = {
    "polynomial at 0": (lambda x: np.sum(x ** np.arange(4)), 0, 1),
    "zero base": (lambda x: 0.0**x, 2, 0),
    "zero exponent": (lambda x: x**0, 0, 0),
    "first power": (lambda x: x**1.0, 0, 1),
    "negative base": (lambda x: x**3.0, -2, 12),
    "negative base and exponent": (lambda x: x**-2, -2, 0.25),
    "varying exponent, negative base": (lambda x: x[0] ** x[1], (-2, 3), (12, nan)),
    "varying exponent, zero base": (lambda x: x[0] ** x[1], (0, 3), (0, 0)),
    "varying exponent": (lambda x: x[0] ** x[1], (2, 3), (12, 8 * math.log(2))),
    "root keeps its infinity": (lambda x: x**0.5, 0, inf),
}
ZERO_TIMES_INFINITY = {
    "where": (lambda x: np.where(x > 0, 3 * x, np.sqrt(-x)), 2, 3),
    "where, pole": (lambda x: np.where(x == 0, x, 1 / x), 0, 1),
    "where, log": (lambda x: np.where(x > 0, x * np.log(x), 0), (0, 1, -1), np.diag([0, 1, 0])),
    "clip": (lambda x: np.arccos(np.clip(x, -1, 1)), (1.5, 0.6), np.diag([0, -1.25])),
    "maximum": (lambda x: np.maximum(np.log(x), x), 0, 1),
    "max": (lambda x: np.max(np.log(x)), (0, 2), (0, 0.5)),
    "sigmoid by hand": (lambda x: 1 / (1 + np.exp(-x)), -800, 0),
    "sigmoid by hand, array": (lambda x: 1 / (1 + np.exp(-x)), (-800, 0, 800), np.diag([0, 0.25, 0])),
    "logsumexp": (
        lambda x: cd.logsumexp(x + np.array([0, -inf, 0])),
        (1, 5, 2),
        (0.2689414213699951, 0, 0.7310585786300049),
    ),
    "norm squared": (lambda x: np.linalg.norm(x) ** 2, (0, 0), (0, 0)),
    "infinite slope, other input": (lambda x: np.cbrt(x[0]) + x[1], (0, 1), (inf, 1)),
    "infinite matrix entry": (lambda x: np.array([[inf, 1], [2, 3]]) @ x, (1, 1), [[inf, 1], [2, 3]]),
    "undefined value": (np.log, (-1, 2), [[nan, 0], [0, 0.5]]),
    "undefined value, summed": (lambda x: np.sum(np.log(x)), (-1, 2), (nan, nan)),
    "undefined value, unused": (lambda x: np.log(x)[1], (-1, 2), (0, 0.5)),
}
KINKS = {
    "abs": (abs, 0, 0),
    "sqrt": (np.sqrt, 0, 0),
    "relu": (cd.relu, 0, 0),
    "maximum with a constant": (lambda x: np.maximum(x, 0), 0, 0.5),
    "maximum": (lambda x: np.maximum(x[0], x[1]), (1, 1), (0.5, 0.5)),
    "minimum": (lambda x: np.minimum(x[0], x[1]), (1, 1), (0.5, 0.5)),
    "max": (np.max, (2, 1, 2, 2), (1 / 3, 0, 1 / 3, 1 / 3)),
    "min": (np.min, (1, 1, 2), (0.5, 0.5, 0)),
    "logaddexp of equal infinities": (lambda x: np.logaddexp(x[0], x[1]), (-inf, -inf), (0.5, 0.5)),
    "clip at its bounds": (lambda x: np.clip(x, -1, 1), (-1, 0, 1), np.diag([0, 1, 0])),
    "arctan2 at the origin": (lambda x: np.arctan2(x[0], x[1]), (0, 0), (0, 0)),
    "hypot at the origin": (lambda x: np.hypot(x[0], x[1]), (0, 0), (0, 0)),
    "branch on equality": (lambda x: x[0] if x[0] == x[1] else x[1], (1, 1), (1, 0)),
}
RANGE = {
    "quotient": (lambda x: x[0] / x[1], (1e200, 1e200), (1e-200, -1e-200)),
    "quotient of tiny numbers": (lambda x: x[0] / x[1], (1e-200, 1e-200), (1e200, -1e200)),
    "one over": (lambda x: 1 / (1e-200 * x), 1, -1e200),
    "one over huge": (lambda x: 1 / (1e200 * x), 1, -1e-200),
    "reciprocal": (lambda x: np.reciprocal(1e-200 * x), 1, -1e200),
    "power": (lambda x: (1e-150 * x) ** -2.0, 1, -2e300),
    "power of huge": (lambda x: (1e150 * x) ** -2.0, 1, -2e-300),
    "log of a subnormal": (lambda x: np.log(2.0**-1070 * x), 1, 1),
    "hypot": (lambda x: np.hypot(x[0], x[1]), (3e200, 4e200), (0.6, 0.8)),
    "norm": (np.linalg.norm, (3e200, 4e200), (0.6, 0.8)),
    "arctan2": (lambda x: np.arctan2(x[0], x[1]), (3e-200, 4e-200), (1.6e199, -1.2e199)),
    "arctan2 of huge": (lambda x: np.arctan2(x[0], x[1]), (3e200, 4e200), (1.6e-201, -1.2e-201)),
    "arctan2 of subnormals": (lambda x: np.arctan2(2.0**-1070 * x, 2.0**-1070), 1, 0.5),
    "arctan": (lambda x: np.arctan(1e200 * x), 1, 1e-200),
    "arccosh": (np.arccosh, 1e200, 1e-200),
    "arcsinh": (np.arcsinh, 1e200, 1e-200),
    "true overflow": (lambda x: x / 5e-324, 0, inf),
}
SECOND = {
    "log1p": (np.log1p, 1e-10, -0.9999999998),
    "expm1": (np.expm1, -40, 4.248354255291589e-18),
    "sinc": (np.sinc, 0, -3.289868133696453),
    "tanh": (np.tanh, 20, -2 * 1.6993417021166355e-17),
    "tanh near 0": (np.tanh, 1e-10, -2e-10),
    "cube of a negative": (lambda x: x**3.0, -2, -12),
    "polynomial at 0": (lambda x: np.sum(x ** np.arange(4)), 0, 2),
    "zero base": (lambda x: 0.0**x, 2, 0),
    "where": (lambda x: np.where(x > 0, x**3, np.sqrt(-x)), 2, 12),
    "sigmoid by hand": (lambda x: 1 / (1 + np.exp(-x)), -800, 0),
    "abs": (lambda x: abs(x) * x, -3, -2),
}
EITHER_MODE = CANCELLATION | POWERS | ZERO_TIMES_INFINITY | KINKS


def rows(table):
    return pytest.mark.parametrize(("f", "x", "expected"), table.values(), ids=table)


def check(actual, expected):
    assert np.shape(actual) == np.shape(expected)
    np.testing.assert_allclose(actual, expected, rtol=1e-13, atol=0)


@rows(EITHER_MODE)
@pytest.mark.parametrize("mode", MODES)
def test_edge(mode, f, x, expected):
    check(jacobian_in(mode, f, np.array(x, float)), expected)


@rows(EITHER_MODE | RANGE)
@pytest.mark.parametrize("chunk", [1, 2, 3, None])
def test_edge_at_each_chunk_size(bound, chunk, f, x, expected):
    check(bound(f).jacobian(np.array(x, float), chunk=chunk), expected)


@rows({name: row for name, row in EITHER_MODE.items() if np.shape(row[1]) == np.shape(row[2])})
def test_edge_through_gradient(bound, f, x, expected):
    check(bound(f).gradient(np.array(x, float)), expected)


@rows(
    {name: row for name, row in (EITHER_MODE | RANGE).items() if np.isscalar(row[1]) and "poly" not in name}
)
def test_edge_among_ordinary_entries(bound, f, x, expected):
    """Scalars and arrays take different paths, and one hard entry must not disturb its neighbours."""
    xs = np.array([1.0, x, 1.0])
    result = bound(f).jacobian(xs)
    check(result[1], [0, expected, 0])
    check(result[0], [cd.derivative(f, 1.0), 0, 0])


@rows(SECOND)
def test_second_derivative(bound, f, x, expected):
    check(bound(f, may_fall_back=True).derivative(x, order=2), expected)
    check(bound(f, may_fall_back=True).hessian(x), expected)


@pytest.mark.parametrize("extreme", [np.maximum, np.minimum, np.fmax, np.fmin])
@pytest.mark.parametrize("c", [1.5e308, 5e-324, 1.5e-323])
@pytest.mark.parametrize("x", [0.0, np.zeros(1)], ids=["scalar", "array"])
def test_tie_average_is_exact(bound, extreme, c, x):
    assert bound(lambda x: extreme(c * x, c * x)).jacobian(x) == c


def test_tie_average_of_a_reduction_does_not_overflow(bound):
    assert bound(lambda x: np.max(1.5e308 * np.stack([x, x]))).jacobian(0.0) == 1.5e308


def test_zero_slope_times_infinite_tangent_is_nan(bound):
    assert np.isnan(bound(lambda x: np.cbrt(x) ** 3).jacobian(0.0))


@pytest.mark.parametrize(
    ("real", "a", "b", "expected"),
    [(np.float64, 2.0**-600, 2.0**1000, 2.0**-199), (np.float32, 2.0**-80, 2.0**120, 2.0**-39)],
)
def test_mixed_derivative_survives_underflow(bound, real, a, b, expected):
    def by_t(s):
        return cd.derivative(lambda t: a / (1 + a * t + b * s), real(0))

    def by_s(t):
        return cd.derivative(lambda s: a / (1 + a * t + b * s), real(0))

    for inner in (by_t, by_s):
        result = bound(inner, may_fall_back=True).derivative(real(0))
        assert result == expected
        assert np.asarray(result).dtype == real


def test_arctan2_survives_products_that_cancel(bound):
    (y, x), (dy, dx) = (1 + 2.0**-30, 1 - 2.0**-30), (1 + 2.0**-29, 1.0)
    y_, x_, dy_, dx_ = map(Fraction, (y, x, dy, dx))
    expected = float((x_ * dy_ - y_ * dx_) / (x_**2 + y_**2))
    check(bound(lambda p: np.arctan2(p[0], p[1])).jvp([y, x], [dy, dx])[1], expected)


@pytest.mark.parametrize(
    ("point", "direction"),
    [((2.0, 1020.0), (1.0, -735.0)), ((2.0, 3.0), (-math.log(2), 1.5)), ((1e-300, 1e-5), (1e-298, 1e-6))],
)
def test_varying_power_combines_its_terms_before_rounding(bound, point, direction):
    with mpmath.workprec(400):
        x, y, dx, dy = map(mpmath.mpf, point + direction)
        expected = float(x**y * (dy * mpmath.log(x) + y * dx / x))
    np.testing.assert_allclose(bound(lambda p: p[0] ** p[1]).jvp(point, direction)[1], expected, rtol=1e-12)


def test_constant_exponent_is_judged_over_all_nested_coefficients():
    # The exponent's tangent along t is s, which is 0 here but has a derivative.
    def along_t(s, base):
        return cd.derivative(lambda t: (base + t) ** (3 + s * t), 0.0)

    check(cd.derivative(along_t, 0.0, 2.0), 8 * math.log(2))
    check(cd.derivative(lambda s: cd.derivative(lambda t: (s + t) ** (3 + 0 * t), 0.0), -2.0), -12)


@pytest.mark.parametrize("order", [1, 2, 3, 4])
def test_log1p_and_expm1_are_analytic_at_every_order(order):
    check(cd.derivative(np.log1p, 1e-20, order=order), (-1) ** (order - 1) * math.factorial(order - 1))
    check(cd.derivative(np.expm1, 1e-20, order=order), 1)


BOUNDED_BY_A_QUOTIENT = {
    "sigmoid": lambda z: 1 / (1 + np.exp(z)),
    "reciprocal": lambda z: np.reciprocal(1 + np.exp(z)),
    "Planck": lambda z: z**3 / np.expm1(z),
    "sech": lambda z: 1 / np.cosh(z),
    "arctan": lambda z: np.arctan(np.exp(z)),
}


@pytest.mark.parametrize("g", BOUNDED_BY_A_QUOTIENT.values(), ids=BOUNDED_BY_A_QUOTIENT)
@pytest.mark.parametrize(("dtype", "bound_on_size"), [(np.float64, 1e-290), (np.float32, 1e-25)])
@pytest.mark.filterwarnings("ignore:overflow encountered")
def test_a_divisor_whose_tangent_overflows_before_it_does(bound, g, dtype, bound_on_size):
    z = (np.log(np.finfo(dtype).max) + np.linspace(-3, 3, 25)).astype(dtype)
    one = np.ones(1, dtype)
    assert abs(bound(lambda x: g(x * z)).jacobian(one)).max() < bound_on_size
    assert abs(cd.hessian(lambda x: g(x * z).sum(), one)).max() < bound_on_size
    assert abs(cd.derivative(lambda x: g(x * z), one[0], order=2)).max() < bound_on_size
    assert abs(cd.derivative(lambda x: g(x * z[10]), one[0])) < bound_on_size


def test_an_overflowed_tangent_is_not_lost_in_an_ordinary_quotient():
    assert cd.derivative(lambda x: np.exp(706 * x) / 1e300, 1.0) == inf
    assert cd.derivative(lambda x: 1e300 / np.exp(706 * x), 1.0) == -inf
