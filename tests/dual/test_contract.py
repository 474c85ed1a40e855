"""The contract of `chunkdiff.dual`. Each test's docstring names the mistakes that it would catch."""

import math

import mpmath as mp
import numpy as np
import pytest

from chunkdiff.dual import Dual, derivative, dual_erf, dual_exp, dual_log, dual_tanh, jvp
from support import assert_close

W = np.random.default_rng(0).standard_normal((3, 4))
X = np.array([0.3, -1.1, 0.8, 2.0])


def layer(x):
    return dual_tanh(W @ x) * dual_exp(x[:3]) + x[1:] ** 2


def layer_jacobian(x):
    h, e = np.tanh(W @ x), np.exp(x[:3])
    return ((1 - h * h) * e)[:, None] * W + np.eye(3, 4) * (h * e)[:, None] + np.eye(3, 4, 1) * 2 * x


def test_value_and_slope_come_together():
    """Half of the product rule gives e for 2e."""
    x = Dual(1.0, 1.0)
    y = x * dual_exp(x) + 3
    assert (y.val, y.eps) == pytest.approx((math.e + 3, 2 * math.e), rel=1e-15)
    assert type(y.val) is type(y.eps) is float


CASES = {
    "x + c": (lambda x: x + 4, 7, 1),
    "c + x": (lambda x: 4 + x, 7, 1),
    "x - c": (lambda x: x - 4, -1, 1),
    "c - x": (lambda x: 4 - x, 1, -1),
    "x * c": (lambda x: x * 2.5, 7.5, 2.5),
    "c * x": (lambda x: 2.5 * x, 7.5, 2.5),
    "x / c": (lambda x: x / 6, 0.5, 1 / 6),
    "c / x": (lambda x: 6 / x, 2, -2 / 3),
    "sum": (lambda x: x + x * x, 12, 7),
    "difference": (lambda x: x - x * x, -6, -5),
    "quotient": (lambda x: (x + 1) / (x - 1), 2, -0.5),
    "-x": (lambda x: -x, -3, -1),
    "+x": (lambda x: +x, 3, 1),
    "abs": (lambda x: abs(1 - x), 2, 1),
    "exp": (dual_exp, math.exp(3), math.exp(3)),
    "log": (dual_log, math.log(3), 1 / 3),
    "tanh": (dual_tanh, math.tanh(3), math.cosh(3) ** -2),
    "erf": (dual_erf, math.erf(3), 2 * math.exp(-9) / math.sqrt(math.pi)),
    "square": (lambda x: x**2, 9, 6),
    "cube": (lambda x: x**3, 27, 27),
    "cube of a negative": (lambda x: (-x) ** 3, -27, -27),
    "root": (lambda x: x**0.5, 3**0.5, 0.5 / 3**0.5),
    "inverse": (lambda x: x**-1, 1 / 3, -1 / 9),
    "c ** x": (lambda x: 2**x, 8, 8 * math.log(2)),
    "x ** x": (lambda x: x**x, 27, 27 * (math.log(3) + 1)),
}


@pytest.mark.parametrize("name", CASES)
@pytest.mark.parametrize("shape", [(), (2,)])
def test_each_operation_and_power(name, shape):
    """Swapped reflections, a sign in the quotient or tanh rule, erf's factor, a wrong exponent, no ln c."""
    f, value, slope = CASES[name]
    y = f(Dual(np.full(shape, 3.0), -2.0))
    assert_close(y.val, np.full(shape, value), 1e-14)
    assert_close(y.eps, np.full(shape, -2 * slope), 1e-14)
    assert type(y.val) is type(y.eps) is (np.ndarray if shape else float)


ACTIVATIONS = {
    "sigmoid": lambda x, exp, log, tanh, erf: 1 / (1 + exp(-x)),
    "tanh": lambda x, exp, log, tanh, erf: tanh(x),
    "SiLU": lambda x, exp, log, tanh, erf: x / (1 + exp(-x)),
    "GELU": lambda x, exp, log, tanh, erf: 0.5 * x * (1 + erf(x / math.sqrt(2))),
    "tanh GELU": lambda x, exp, log, tanh, erf: 0.5 * x * (1 + tanh(0.7978845608 * (x + 0.044715 * x**3))),
    "softplus": lambda x, exp, log, tanh, erf: log(1 + exp(x)),
}


@pytest.mark.parametrize("name", ACTIVATIONS)
def test_activations_far_into_their_tails(name):
    def ours(x):
        return ACTIVATIONS[name](x, dual_exp, dual_log, dual_tanh, dual_erf)

    def exact(x):
        return ACTIVATIONS[name](x, mp.exp, mp.log, mp.tanh, mp.erf)

    points = np.linspace(-40, 40, 1001)
    with mp.workdps(30):
        expected = [float(mp.diff(exact, point)) for point in points]
    for found in ([derivative(ours, point) for point in points], jvp(ours, points, np.ones(1001))[1]):
        np.testing.assert_allclose(found, expected, rtol=1e-12, atol=1e-15)


def test_jvp_agrees_with_central_differences():
    v = np.array([1.0, -2.0, 0.5, 0.25])
    y, pushed = jvp(layer, X, v)
    assert_close(y, np.tanh(W @ X) * np.exp(X[:3]) + X[1:] ** 2)
    assert_close(pushed, (layer(Dual(X + 1e-6 * v)).val - layer(Dual(X - 1e-6 * v)).val) / 2e-6, 1e-8)
    assert y.dtype == pushed.dtype == np.float64


@pytest.mark.parametrize("left", [np.float64(2), np.float32(2), np.int64(2), np.array(2.0), np.full(3, 2.0)])
def test_numpy_on_the_left_leaves_the_operation_to_the_dual(left):
    """Without `__array_ufunc__ = None`, NumPy would make an object array."""
    assert Dual.__array_ufunc__ is None
    x = Dual(4.0, 1.0)
    results = [left + x, left - x, left * x, left / x, left**x]
    for y, slope in zip(results, [1, -1, 2, -1 / 8, 16 * math.log(2)]):
        assert type(y) is Dual
        assert_close(y.eps, np.full(np.shape(left), slope))


def test_only_a_constant_has_no_derivative():
    """A seed of zero would make every function look constant."""
    assert derivative(lambda x: x, 5) == 1.0
    for constant in (lambda x: 7, lambda x: Dual(7.0), lambda x: dual_exp(2.0)):
        assert repr(derivative(constant, 1.5)) == "0.0"
    y, pushed = jvp(lambda x: np.arange(3), X, X)
    assert (y.tolist(), pushed.tolist()) == ([0, 1, 2], [0, 0, 0])
    assert y.dtype == pushed.dtype == np.float64


@pytest.mark.parametrize("inner", [Dual(1.0), Dual(1.0, 1.0), [Dual(1.0), 2.0], np.array([Dual(1.0, 1.0)])])
def test_a_dual_cannot_hold_a_dual(inner):
    for args in ((inner,), (1.0, inner)):
        with pytest.raises(TypeError, match="cannot hold another dual"):
            Dual(*args)


def test_composition_is_the_chain_rule():
    for x in np.linspace(-3, 1.5, 40):
        expected = (1 + x) * math.exp(x) / math.cosh(x * math.exp(x)) ** 2
        assert derivative(lambda x: dual_tanh(x * dual_exp(x)), x) == pytest.approx(expected, rel=1e-13)


def test_jvp_is_linear_and_unit_vectors_give_columns():
    u, v = np.random.default_rng(1).standard_normal((2, 4))
    assert_close(jvp(layer, X, 2 * u - 3 * v)[1], 2 * jvp(layer, X, u)[1] - 3 * jvp(layer, X, v)[1])
    assert_close(np.column_stack([jvp(layer, X, e)[1] for e in np.eye(4)]), layer_jacobian(X))


@pytest.mark.parametrize(
    "key", [2, -1, slice(1, None), slice(None, None, -2), [3, 0, 0], X > 0.5, (..., None)]
)
def test_indexing_moves_the_tangent_too(key):
    v = np.arange(4.0)
    y = Dual(X, v)[key]
    assert_close(y.val, X[key], 0)
    assert_close(y.eps, v[key], 0)


def test_matrix_products_move_the_tangent_too():
    v, V = np.arange(4.0), np.arange(12.0).reshape(3, 4)
    x = Dual(X, v)
    for y in (W @ x, x @ W.T, W.tolist() @ x):
        assert_close(y.val, W @ X)
        assert_close(y.eps, W @ v)
    assert_close((Dual(W, V) @ x).eps, V @ X + W @ v)
    assert type((x @ x).eps) is float
    assert (x @ x).eps == pytest.approx(2 * X @ v)
