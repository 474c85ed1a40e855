"""Paths that direct mode takes only for certain sizes and layouts, against closed forms."""

import numpy as np
import pytest

import chunkdiff as cd
from support import assert_close

RANDOM = np.random.default_rng(0)


def dual(shape, lanes, real=np.float64):
    x, dx = RANDOM.normal(size=shape).astype(real), RANDOM.normal(size=(*shape, lanes)).astype(real)
    return cd.DualArray(x, dx), x, dx


@pytest.mark.parametrize("real", [np.float64, np.float32])
@pytest.mark.parametrize(
    ("function", "slope"),
    [(np.tanh, lambda x: np.cosh(x) ** -2), (np.expm1, np.exp), (np.cos, lambda x: -np.sin(x))],
)
def test_slopes_of_long_arrays(function, slope, real):
    a, x, dx = dual((3000,), 3, real)
    tangent = function(a).tangent
    assert tangent.dtype == real
    assert_close(tangent, slope(x)[:, None] * dx, 16 * np.finfo(real).eps)


@pytest.mark.parametrize("constant", [3, 3.0, np.float32(3), np.float64(3), np.int64(3)])
@pytest.mark.parametrize("real", [np.float64, np.float32])
def test_scalar_operands_of_every_type(constant, real):
    a, x, dx = dual((5,), 2, real)
    for result, expected in [(constant * a, 3 * dx), (a / constant, dx / 3)]:
        assert result.dtype == (x * constant).dtype
        assert_close(result.tangent, expected, 4 * np.finfo(real).eps)


@pytest.mark.parametrize("axis", [0, 1, (0, 1), (1, 2), (0, 2), None])
def test_sums_of_tall_tangents(axis):
    a, _, dx = dual((70, 80, 2), 3)
    assert_close(np.sum(a, axis).tangent, dx.sum((0, 1, 2) if axis is None else axis))


@pytest.mark.parametrize("axis", [0, 1])
def test_running_sums_of_wide_tangents(axis):
    a, x, dx = dual((30, 40), 9)
    sums = np.cumsum(a, axis)
    assert np.array_equal(sums.primal, x.cumsum(axis)) and np.array_equal(sums.tangent, dx.cumsum(axis))


@pytest.mark.parametrize("chunk", [None, 1, 3])
def test_vector_on_either_side_of_a_constant(chunk):
    A, x = RANDOM.normal(size=(4, 6)), RANDOM.normal(size=4)
    assert_close(cd.jacobian(lambda x: x @ A, x, chunk=chunk), A.T)
    assert_close(cd.jacobian(lambda x: (2 * x) @ A, x, chunk=chunk), 2 * A.T)
    assert_close(cd.jacobian(lambda x: A[:, 0] @ x + x @ A[:, 1], x, chunk=chunk), A[:, 0] + A[:, 1])


def test_cotangents_of_overlapping_views():
    def f(x):
        rows = sum(np.sum(x[i] * x[i + 1]) for i in range(2))
        return (
            rows
            + np.sum(x[..., ::-1][1:] ** 3)
            + x[0, 0] * x[0, 0] * x[-1, -1]
            + np.sum(x[None, :, 1])
            + x.sum()
        )

    x = RANDOM.normal(size=(3, 2))
    assert_close(cd.gradient(f, x), cd.jacobian(f, x))
    assert_close(cd.hessian(f, x), cd.jacobian(lambda x: cd.jacobian(f, x), x))
    assert_close(cd.gradient(lambda x: cd.gradient(f, x)[0, 0], x), cd.hessian(f, x)[0, 0])


def test_vjp_with_constant_results_of_different_shapes():
    weights = {"a": np.ones(2), "b": np.ones(3), "c": np.ones(4)}
    _, pulled = cd.vjp(lambda x: {"a": np.zeros(2), "b": np.zeros(3), "c": 2 * x}, np.ones(4), weights)
    assert_close(pulled, np.full(4, 2.0))
