"""Code that goes around NumPy's protocols, in every mode, against closed forms and 40-digit derivatives."""

import collections
import functools
import math
import statistics
from collections.abc import Container, Iterable, Sized
from math import sin as sine
from numbers import Real

import mpmath
import numba
import numpy as np
import pytest
import scipy.integrate
import scipy.optimize
import scipy.sparse
import scipy.special
import scipy.stats
from numpy import array as vector

import chunkdiff as cd
from support import MODES, assert_close, complex_step, jacobian_in

X = np.array([0.3, 0.7, 1.1])
W = np.array([[1.0, 2.0, 0.0], [0.0, -1.0, 3.0], [0.5, 0.0, 0.0], [0.0, 0.0, 0.0]])


def filled(x):
    out = np.zeros(2)
    out[0] = x[0] * x[1]
    out[1] = x[1]
    return out


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize(
    ("f", "x", "expected"),
    [
        (lambda x: x + math.sin(x), 0.5, 1.8775825618903728),
        (lambda x: x * float(x), 3.0, 6.0),
        (lambda x: np.array([x[0] * x[1], 1.0]) + x, [2.0, 3.0], [[4, 2], [0, 1]]),
        (filled, [2.0, 3.0], [[3, 2], [0, 1]]),
        (lambda x: x * x / 8, np.array([1, 3]), np.diag([0.25, 0.75])),
    ],
)
def test_tangents_that_would_get_lost(mode, f, x, expected):
    assert_close(jacobian_in(mode, f, np.asarray(x)), np.asarray(expected, float), 1e-13)


# Each pair is a bypass, and the same function in a form that takes complex numbers.
def through_objects(x):
    cells = np.empty(3, object)
    cells[:] = list(x * x)
    return cells.astype(float)


def by_type(value):
    return 2 if type(value) in (float, np.float64) else 3


PAIRS = {
    "nested array": (lambda x: np.array([[x[0], 1], [x[1] * x[2], x[0]]]), None),
    "array of rows": (lambda x: np.array([x, x**2, X]), None),
    "ndmin": (lambda x: np.array(x[0] * x[1], ndmin=2), None),
    "alias": (lambda x: vector((x[0], x[1] ** 2)), None),
    "asarray": (lambda x: np.asarray(x, dtype=float) ** 2, lambda x: x**2),
    "asanyarray": (lambda x: np.asanyarray(x) ** 2, None),
    "contiguous": (lambda x: np.ascontiguousarray(x[::-1]) * np.asfortranarray(x), None),
    "checked": (lambda x: np.asarray_chkfinite(x) * np.require(x, requirements="CO"), None),
    "atleast_2d": (lambda x: np.atleast_2d([x[0], x[1] ** 2]), None),
    "fromiter": (lambda x: np.fromiter((t * t for t in x), float), lambda x: x * x),
    "float64": (lambda x: np.float64(x[0]) * np.float64(x), lambda x: x[0] * x),
    "full": (
        lambda x: np.full((2, 3), x[0] * x[1]) * np.full_like(X, x[2]),
        lambda x: np.full((2, 3), x.prod()),
    ),
    "object array": (lambda x: np.array([x[0], x[1]], dtype=object) ** 2, lambda x: x[:2] ** 2),
    "dot": (lambda x: W.dot(x * x), None),
    "dot of a list": (lambda x: W.dot([x[0], x[1] * x[2], 1.0]), None),
    "sum of a list": (lambda x: np.sum([x[0] * x[1], x[2]]), None),
    "ufunc of a list": (lambda x: np.sin([x[0], x[1] * x[2]]), None),
    "reduce of a list": (lambda x: np.add.reduce([x, x * x]), None),
    "array times list": (lambda x: X * [x[0], x[1] ** 2, 1.0], None),
    "list at array": (lambda x: [x[0], x[1] ** 2, 1.0] @ W.T, None),
    "joined lists": (lambda x: np.concatenate([[x[0] * x[1]], X, [1.0, x[2]]]), None),
    "r_": (lambda x: np.r_[1.0, x * x, 0:2, [x[0], 2]], None),
    "c_": (lambda x: np.c_[x, X, x * x], None),
    "ndenumerate": (lambda x: sum(i * t * t for (i,), t in np.ndenumerate(x)), None),
    "map": (lambda x: list(map(math.sin, x)), np.sin),
    "imported name": (lambda x: sine(x[0]) * x, lambda x: np.sin(x[0]) * x),
    "reduce": (lambda x: functools.reduce(math.pow, x), lambda x: (x[0] ** x[1]) ** x[2]),
    "fsum": (lambda x: math.fsum(t * t for t in x), lambda x: x @ x),
    "prod": (lambda x: math.prod(map(float, x)), np.prod),
    "hypot": (lambda x: math.hypot(*x) + math.dist(x, (0, 0, 0)), lambda x: 2 * np.sqrt(x @ x)),
    "tests": (
        lambda x: x * (math.isnan(x[0]) + 2 * math.isclose(x[0], 0.3) + math.isfinite(x[1])),
        lambda x: 3 * x,
    ),
    "modf": (lambda x: math.modf(10 * x[2] + 0.5)[0], lambda x: 10 * x[2]),
    "vectorize": (
        lambda x: np.vectorize(lambda t, c: c * math.exp(t))(x, [[1], [2]]),
        lambda x: np.exp(x) * [[1], [2]],
    ),
    "vectorize a closure": (
        lambda x: np.vectorize(lambda t: t * math.exp(x[0]))(X),
        lambda x: X * np.exp(x[0]),
    ),
    "vectorize to floats": (lambda x: np.vectorize(lambda t: t * x[0], [float])(X), lambda x: X * x[0]),
    "piecewise closure": (
        lambda x: np.piecewise(X, [X < 0.5, X > 1], [2.0, lambda t: t * x[0] ** 2, np.sin]),
        lambda x: X * x[0] ** 2 * (X > 1),
    ),
    "piecewise level": (
        lambda x: np.piecewise(X, [X < 0.5], [x[1] ** 2, 0]),
        lambda x: x[1] ** 2 * (X < 0.5),
    ),
    "apply_along_axis": (lambda x: np.apply_along_axis(lambda row: row @ x**2, 1, W), lambda x: W @ x**2),
    "flat": (lambda x: np.array(np.outer(x, x).T.flat), lambda x: np.outer(x, x).ravel()),
    "broadcast": (
        lambda x: np.reshape([a * b for a, b in np.broadcast(x, W)], np.broadcast(W, x).shape),
        lambda x: x * W,
    ),
    "type": (lambda x: math.sin(x[0]) * (x if type(x) is np.ndarray else 0), lambda x: np.sin(x[0]) * x),
    "percent": (lambda x: x * len("%.2f" % x[0]), lambda x: 4 * x),  # noqa: UP031
    "csr": (lambda x: scipy.sparse.csr_array(W) @ x**2, lambda x: W @ x**2),
    "csc.dot": (lambda x: scipy.sparse.csc_array(W).dot(x**2), lambda x: W @ x**2),
    "matrix star": (lambda x: scipy.sparse.csr_matrix(W) * x**2, lambda x: W @ x**2),
    "sparse on the right": (lambda x: x**2 @ scipy.sparse.coo_array(W.T), lambda x: W @ x**2),
    "sparse by matrix": (
        lambda x: scipy.sparse.csr_array(W) @ (x[:, None] * x),
        lambda x: W @ (x[:, None] * x),
    ),
    "polynomial": (lambda x: np.polynomial.polynomial.polyval(X, x * x), None),
    "pad": (lambda x: np.pad(X, 1, constant_values=x[0] ** 2), lambda x: np.r_[x[0] ** 2, X, x[0] ** 2]),
    "unbound method": (lambda x: np.ndarray.dot(W, x) * np.ndarray.sum(x), None),
    "fmean": (lambda x: statistics.fmean(x * x), lambda x: x @ x / 3),
    "trapezoids": (lambda x: scipy.integrate.cumulative_trapezoid(x * x, X, initial=0), None),
    "frozen": (lambda x: scipy.stats.norm(x[0], 2).logpdf(X), lambda x: -((X - x[0]) ** 2) / 8),
    "multivariate": (
        lambda x: scipy.stats.multivariate_normal.logpdf(X, 2 * x, np.diag(x)),
        lambda x: -np.sum(np.log(x) + (X - 2 * x) ** 2 / x) / 2,
    ),
    "deque": (lambda x: np.array(collections.deque(x * x)), lambda x: x * x),
    "r_ span": (lambda x: np.r_[0 : x[0] ** 2 : 3j, 1], lambda x: x[0] ** 2 * np.array([0, 0.5, 1, 0])),
    "slice of an object array": (through_objects, lambda x: x * x),
    "stdev": (
        lambda x: statistics.stdev(x) + statistics.mean(x),
        lambda x: np.sqrt(np.sum((x - x.mean()) ** 2) / 2) + x.mean(),
    ),
    "zscore": (
        lambda x: scipy.stats.zscore(x),
        lambda x: (x - x.mean()) / np.sqrt(np.mean((x - x.mean()) ** 2)),
    ),
    "exact type": (lambda x: x * by_type(x[0]) * (type(x) is np.ndarray), lambda x: 2 * x),
    "exact type in a helper": (lambda x: x * by_type(x[0]), lambda x: 2 * x),
    "rosen": (scipy.optimize.rosen, None),
    "logsumexp": (
        lambda x: scipy.special.logsumexp([x[0], x[1] * x[2]]),
        lambda x: np.log(np.exp(x[0]) + np.exp(x[1] * x[2])),
    ),
}


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("name", PAIRS)
def test_bypass(mode, name):
    f, analytic = PAIRS[name]
    assert_close(jacobian_in(mode, f, X), complex_step(analytic or f, X))


TRIGONOMETRIC = "sin cos tan asin acos atan sinh cosh tanh asinh atanh degrees radians"
OTHERS = "exp expm1 log log10 log1p sqrt cbrt fabs erf erfc gamma"


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("name", TRIGONOMETRIC.split() + OTHERS.split())
def test_math_function(mode, name):
    function = getattr(math, name)
    with mpmath.workdps(40):
        expected = float(mpmath.diff(getattr(mpmath, name), 0.6))
    assert_close(jacobian_in(mode, lambda x: function(x), np.array(0.6)), expected)


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize(
    ("function", "exact"),
    [(math.log, mpmath.log), (math.atan2, mpmath.atan2), (math.pow, mpmath.power), (math.fmod, mpmath.fmod)],
)
def test_math_function_of_two(mode, function, exact):
    with mpmath.workdps(40):
        expected = [float(mpmath.diff(exact, (3.5, 1.5), order)) for order in ((1, 0), (0, 1))]
    assert_close(jacobian_in(mode, lambda x: function(*x), np.array([3.5, 1.5])), expected)


TYPE_TESTS = {
    **{
        kind.__name__: lambda v, kind=kind: isinstance(v, kind) for kind in (Iterable, Sized, Container, Real)
    },
    "has __iter__": lambda v: hasattr(v, "__iter__"),
    "has __len__": lambda v: hasattr(v, "__len__"),
    "iterable": np.iterable,
    "isscalar": np.isscalar,
}


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("name", TYPE_TESTS)
def test_type_tests_answer_as_for_the_primal(mode, name):
    def f(x):
        return x * [1 + TYPE_TESTS[name](v) for v in (x, x[0], x.sum(keepdims=True).reshape(()))]

    assert_close(jacobian_in(mode, f, X), np.diag(f(X) / X))


def test_math_still_raises_outside_its_domain():
    def f(x):
        try:
            return math.log(x)
        except ValueError:
            return 5 * x

    assert cd.derivative(f, -1.0) == 5
    assert cd.derivative(f, 4.0) == 0.25
    with pytest.raises(OverflowError):
        cd.derivative(math.exp, 1e4)


def test_fsum_keeps_its_exact_value():
    value, gradient = cd.value_and_gradient(lambda x: math.fsum(x), np.array([1e30, 1.0, -1e30]))
    assert value == 1
    assert_close(gradient, np.ones(3))


def test_asarray_aliases_and_array_copies():
    def f(x):
        alias, other = np.asarray(x), np.array(x)
        alias[0] *= 2
        other[1] *= 5
        return x

    assert_close(cd.jacobian(f, X), np.diag([2.0, 1, 1]))


def test_second_derivatives_and_nesting():
    assert_close(cd.hessian(lambda x: filled(x)[0] * math.exp(x[1]), np.array([2.0, 0.0])), [[0, 1], [1, 4]])
    assert_close(cd.derivative(lambda x: x * cd.derivative(lambda y: math.sin(x * y), 0.0), 3.0), 6.0)


def test_a_huge_sparse_matrix_is_not_made_dense():
    n = 300_000
    matrix = scipy.sparse.diags_array([1.0, -1.0], offsets=[0, 1], shape=(n, n))
    v = np.arange(n, dtype=float)
    assert_close(cd.jvp(lambda x: matrix @ x, np.ones(n), v)[1], matrix @ v)


def test_python_code_of_scipy():
    gradient = cd.gradient(lambda p: scipy.stats.norm.logpdf(X, p[0], p[1]).sum(), np.array([0.5, 2.0]))
    assert_close(gradient, [(X - 0.5).sum() / 4, ((X - 0.5) ** 2).sum() / 8 - 1.5])


def test_library_code_that_meets_a_dual_only_in_a_closure():
    def f(k):
        return scipy.integrate.solve_ivp(lambda t, y: -k * y, (0, 2), [1.0], rtol=1e-10, atol=1e-12).y[0, -1]

    assert_close(cd.derivative(f, 0.5), -2 / math.e, 1e-8)


@pytest.mark.parametrize(
    "f",
    [
        lambda a: scipy.optimize.minimize(fun=lambda t: (t[0] - a) ** 2, x0=[0.0], method="Nelder-Mead").x,
        lambda a: scipy.optimize.minimize_scalar(fun=lambda t, a: (t - a) ** 2, args=(a,), bounds=(0, 5)).x,
        lambda a: scipy.optimize.golden(lambda t: (t - a) ** 2),
        lambda a: scipy.optimize.brent(lambda t: (t - a) ** 4),
        lambda a: scipy.optimize.fminbound(lambda t: (t - a) ** 4, 0, 5),
    ],
)
def test_a_search_refuses_duals_however_they_reach_it(f):
    with pytest.raises(TypeError, match="derivative"):
        cd.derivative(f, 2.0)


def test_a_search_refuses_duals():
    def f(a):
        return scipy.optimize.fmin(lambda t, a: (t[0] - a) ** 2, a, (a,), disp=False)

    with pytest.raises(TypeError, match="derivative"):
        cd.derivative(f, 2.0)


@numba.njit
def jitted(x):
    out = np.empty(len(x))
    for i in range(len(x)):
        out[i] = math.sin(x[i])
    return out


@functools.cache
def cached(t):
    return math.exp(t)


def test_the_python_function_inside_a_compiler_or_a_cache():
    assert_close(cd.jacobian(jitted, X), np.diag(np.cos(X)))
    assert_close(cd.jacobian(lambda x: 2 * jitted(x), X), np.diag(2 * np.cos(X)))
    assert_close(cd.derivative(lambda t: cached(t), 1.0), math.e)
