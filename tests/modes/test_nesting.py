"""Operators inside operators never confuse their perturbations."""

import itertools
import math
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import chunkdiff as cd
from support import MODES, assert_close, jacobian_in

D = cd.derivative
SCALAR_OPERATORS = {
    "derivative": D,
    "jacobian": cd.jacobian,
    "gradient": cd.gradient,
    "jvp": lambda f, x: cd.jvp(f, x, 1.0)[1],
    "vjp": lambda f, x: cd.vjp(f, x, 1.0)[1],
}
CONFUSIONS = {
    "closure added": (lambda d, x: x * d(lambda y: y * y + x, 2.0), 4),
    "closure and point": (lambda d, x: d(lambda y: x * y * y, x), 12),
    "inner ignores its input": (lambda d, x: x * d(lambda y: x, 2.0), 0),
    "inner is the identity": (lambda d, x: x * d(lambda y: y, x), 1),
    "sum of both": (lambda d, x: x * d(lambda y: x + y, 1.0), 1),
    "quotient": (lambda d, x: d(lambda y: x / y, x * x), 3 / 81),
    "two inner calls": (lambda d, x: d(np.square, x) * d(lambda y: x * y, x), 12),
}
X = np.array([0.5, -1.0, 2.0])


@pytest.mark.parametrize("name", CONFUSIONS)
@pytest.mark.parametrize("inner", SCALAR_OPERATORS)
@pytest.mark.parametrize("mode", MODES)
def test_no_confusion(mode, inner, name):
    f, expected = CONFUSIONS[name]
    assert_close(jacobian_in(mode, lambda x: f(SCALAR_OPERATORS[inner], x), 3.0), expected)


@pytest.mark.parametrize("ways", list(itertools.product([D, cd.gradient], repeat=3)))
def test_three_levels_in_every_order(ways):
    a, b, c = ways
    result = a(lambda x: b(lambda y: c(lambda z: np.sin(x * y * z), 0.5), 2.0), 3.0)
    assert_close(result, math.cos(3) - 9 * math.sin(3) - 9 * math.cos(3))


@pytest.mark.parametrize("order", [1, 2, 3, 5])
def test_higher_orders(bound, order):
    result = bound(lambda x: np.exp(2 * x) + 1 / x).derivative(0.5, order=order)
    assert type(result) is float
    assert_close(result, 2**order * math.e + (-1) ** order * math.factorial(order) * 2 ** (order + 1))


@pytest.mark.parametrize(("outer", "inner"), [(None, None), (1, 2), (2, 1)])
def test_third_derivatives_of_arrays(bound, outer, inner):
    w = np.array([1.0, 2.0, -0.5])
    result = bound(lambda x: cd.hessian(lambda y: np.exp(w @ y), x, chunk=inner)).jacobian(X, chunk=outer)
    assert_close(result, np.exp(w @ X) * np.einsum("i,j,k", w, w, w))


@pytest.mark.parametrize("mode", MODES)
def test_direction_may_vary(mode):
    assert_close(jacobian_in(mode, lambda v: cd.jvp(np.sin, X, v * v)[1], X), np.diag(2 * X * np.cos(X)))
    assert_close(jacobian_in(mode, lambda w: cd.vjp(np.sin, X, w * w)[1], X), np.diag(2 * X * np.cos(X)))


@pytest.mark.parametrize("mode", MODES)
def test_value_and_aux_of_an_inner_call_keep_outer_derivatives(mode):
    def f(x):
        y, _, aux = cd.value_and_jacobian(lambda y: (x * y, y**3), x, has_aux=True)
        return y + aux

    assert_close(jacobian_in(mode, f, X), np.diag(2 * X + 3 * X**2))


@pytest.mark.parametrize("mode", MODES)
def test_detach_stops_every_level(mode):
    assert_close(jacobian_in(mode, lambda x: x * cd.detach(x), X), np.diag(X))
    for inner in (D, cd.gradient):
        assert jacobian_in(mode, lambda x, d=inner: d(lambda y: y * cd.detach(x * y), x), 3.0) == 0


def test_primal_strips_the_highest_level_only():
    assert D(lambda x: D(lambda y: y * cd.primal(x * y), 2.0), 3.0) == 2


def test_threads_keep_their_levels_apart():
    def work(x):
        return [D(lambda s: s * D(lambda y: s * y * y, s), x) for _ in range(20)]

    points = np.arange(1.0, 9.0)
    with ThreadPoolExecutor(4) as pool:
        assert_close(np.array(list(pool.map(work, points))), np.tile(6 * points[:, None] ** 2, 20))


@pytest.mark.parametrize("outer", [D, cd.gradient])
def test_inner_calls_may_run_in_other_threads(outer):
    def f(x):
        with ThreadPoolExecutor(4) as pool:
            return sum(pool.map(lambda k: D(lambda y: k * x * x * y * y, x), range(20)))

    assert outer(f, 2.0) == 190 * 24


def escaped_from(operator):
    kept = []
    operator(lambda x: kept.append(x * 2) or x, 1.0)
    return kept[0]


@pytest.mark.parametrize("first", [D, cd.gradient])
@pytest.mark.parametrize("later", [D, cd.gradient])
@pytest.mark.parametrize(
    "use",
    [
        lambda later, old: later(lambda x: x * old, 2.0),
        lambda later, old: later(lambda x: old, 2.0),
        lambda later, old: later(np.sin, old),
        lambda later, old: later(lambda x: np.sum(np.stack([x, old])), 2.0),
    ],
    ids=["combined", "returned", "as input", "stacked"],
)
def test_escaped_dual_raises(first, later, use):
    old = escaped_from(first)
    with pytest.raises(TypeError, match="outlived"):
        use(later, old)
    assert later(lambda x: x * cd.detach(old), 1.0) == 2


def test_dual_kept_from_an_earlier_pass_raises():
    kept = []

    def f(x):
        kept.append(x)
        return x * kept[0]

    with pytest.raises(TypeError, match="outlived"):
        cd.jacobian(f, X, chunk=1)


@pytest.mark.parametrize("chunk", [None, 1, 2])
def test_a_zero_inner_tangent_survives_a_product_with_nans(chunk):
    def f(x):
        return np.sum(np.sin(np.ones((2, 2)) * x[2]) @ x[1:])

    second = cd.jacobian(lambda x: cd.jacobian(f, x, chunk=chunk), [1.0, 1.0, np.nan])
    assert_close(second, [[0, 0, 0], [0, 0, np.nan], [0, np.nan, np.nan]])
