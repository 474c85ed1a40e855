"""What each operator returns, for ordinary and odd inputs."""

import math
import tracemalloc
from fractions import Fraction

import numpy as np
import pytest
from scipy.optimize import rosen, rosen_der, rosen_hess

import chunkdiff as cd
from support import MODES, assert_close, complex_step, jacobian_in

RNG = np.random.default_rng(0)
W, X, V = RNG.normal(size=(5, 13)), RNG.normal(size=13), RNG.normal(size=(13, 4))
CHUNKS = [1, 4, 6, 12, 13, 100, None]


def layer(x):
    return np.tanh(W @ x) * x[:5] / (1 + np.sum(x * x))


def rosenbrock(x):
    return np.sum(100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2)


J = complex_step(layer, X)


@pytest.mark.parametrize("chunk", CHUNKS)
def test_chunk_size_changes_nothing(bound, chunk):
    y, jacobian = bound(layer).value_and_jacobian(X, chunk=chunk)
    assert_close(y, layer(X))
    assert_close(jacobian, J)
    assert_close(bound(layer).pushforward(X, V, chunk=chunk)[1], J @ V)
    assert_close(bound(rosenbrock).hessian(X, chunk=chunk), rosen_hess(X))


@pytest.mark.parametrize("chunk", CHUNKS[:-1])
def test_passes_are_few_and_even(chunk):
    widths = []
    cd.jacobian(lambda x: widths.append(x.tangent.shape[-1]) or x, X, chunk=chunk)
    assert (len(widths), sum(widths)) == (math.ceil(13 / chunk), 13)
    assert max(widths) - min(widths) <= 1


def test_products(bound):
    v, w = V[:, 0], W[:, 0]
    for (y, product), expected in [(bound(layer).jvp(X, v), J @ v), (bound(layer).vjp(X, w), w @ J)]:
        assert_close(y, layer(X))
        assert_close(product, expected)
    assert_close(bound(rosenbrock).hvp(X, v), rosen_hess(X) @ v)
    assert bound(layer).pushforward(X, np.zeros((13, 0)))[1].shape == (5, 0)


def test_gradient(bound):
    y, gradient = bound(rosenbrock).value_and_gradient(X)
    assert_close(y, rosen(X))
    assert_close(gradient, rosen_der(X))
    assert_close(bound(rosenbrock).gradient(X), rosen_der(X))


def test_derivative_is_a_float_or_shaped_like_y(bound):
    slope = bound(np.sin).derivative(0)
    assert (type(slope), slope) == (float, 1)
    assert_close(bound(lambda t: t * t * W).derivative(3.0), 6 * W)


def read_only(x):
    x.flags.writeable = False
    return x


ODD_INPUTS = {
    "empty": np.zeros(0),
    "empty rows": np.zeros((0, 3)),
    "empty list": [],
    "0-d": np.array(1.5),
    "float": 1.5,
    "int": 2,
    "fraction": Fraction(3, 2),
    "NumPy scalar": np.float64(1.5),
    "length 1": np.array([1.5]),
    "axes of length 1": X[:3].reshape(1, 3, 1),
    "strided": X[::-3],
    "Fortran order": np.asfortranarray(W[:2, :3]),
    "broadcast": np.broadcast_to(X[:3], (2, 3)),
    "read-only": read_only(X[:3].copy()),
    "big-endian": X[:3].astype(">f8"),
    "integers": np.array([1, 3]),
    "bytes": np.array([100, 200], np.uint8),
    "booleans": np.array([True, False]),
    "list": [1, 2.5],
    "tuple": (1, 2.5),
    "nested list": [[1, 2], [3, 4]],
    "range": range(3),
}


@pytest.mark.parametrize("x", ODD_INPUTS.values(), ids=ODD_INPUTS)
def test_odd_inputs_keep_their_axes(bound, x):
    values = np.array(x, float)
    identity = np.eye(values.size).reshape(values.shape * 2)
    cube, total = bound(lambda x: x * x * x / 8), bound(lambda x: np.sum(x * x * x / 8))
    for chunk in (None, 1):
        np.testing.assert_allclose(cube.jacobian(x, chunk=chunk), identity * 3 * values**2 / 8, strict=True)
        np.testing.assert_allclose(total.hessian(x, chunk=chunk), identity * 6 * values / 8, strict=True)
    assert_close(total.gradient(x), 3 * values**2 / 8)
    assert_close(total.hvp(x, x), 6 * values**2 / 8)
    assert_close(cube.jvp(x, x)[1], 3 * values**3 / 8)
    assert_close(cube.vjp(x, x)[1], 3 * values**3 / 8)


@pytest.mark.parametrize("x", [np.float32([1, 2]), np.float32(2)], ids=["array", "scalar"])
def test_float32_stays_float32(bound, x):
    f = bound(lambda x: np.sum(np.sin(2.0 * x) / 3 + x**2))
    v = np.ones(x.shape)
    results = [
        *f.value_and_jacobian(x),
        f.gradient(x),
        f.hessian(x),
        f.jvp(x, v)[1],
        f.vjp(x, 1)[1],
        f.hvp(x, v),
    ]
    assert {result.dtype for result in results} == {np.dtype(np.float32)}
    assert_close(results[1], 2 / 3 * np.cos(2.0 * x) + 2 * x, 1e-6)


@pytest.mark.parametrize("real", [np.float16, np.longdouble])
def test_other_floats_keep_their_type(real):
    result = cd.jacobian(lambda x: x / (1 + x), np.array([1, 3], real))
    np.testing.assert_array_equal(result, np.diag(np.array([1 / 4, 1 / 16], real)), strict=True)


def test_float32_promotes_as_numpy_does(bound):
    result = bound(lambda x: W @ x).jacobian(X.astype(np.float32))
    np.testing.assert_array_equal(result, W, strict=True)


@pytest.mark.parametrize(
    ("f", "expected"),
    [
        (lambda x: [x[0] * x[1], 1.0, x[1]], [[3, 2], [0, 0], [0, 1]]),
        (lambda x: (x[0], 2), [[1, 0], [0, 0]]),
        (lambda x: [[x[0], x[1]], [0, x[0]]], [[[1, 0], [0, 1]], [[0, 0], [1, 0]]]),
        (lambda x: x, np.eye(2)),
        (lambda x: 7, [0, 0]),
        (lambda x: np.ones((3, 1)), np.zeros((3, 1, 2))),
        (lambda x: x > 0, np.zeros((2, 2))),
        (lambda x: x[:0], np.zeros((0, 2))),
    ],
)
@pytest.mark.parametrize("mode", MODES)
def test_odd_outputs(mode, f, expected):
    assert_close(jacobian_in(mode, f, np.array([2.0, 3.0])), np.array(expected, float))


@pytest.mark.parametrize("chunk", [1, None])
def test_arguments_are_untouched_and_fresh_in_each_pass(bound, chunk):
    def f(x, scale):
        scale *= 2
        x *= scale
        return x

    x, scale = np.array([1.0, 2.0]), np.array([3.0, 4.0])
    assert_close(bound(f).jacobian(x, scale, chunk=chunk), np.diag([6.0, 8.0]))
    assert (x.tolist(), scale.tolist()) == ([1, 2], [3, 4])


@pytest.mark.parametrize("f", [lambda x: x, lambda x: x + 1, lambda x: X, lambda x: np.sum(x) + X])
def test_results_are_the_callers_own(bound, f):
    x, v, f = X.copy(), V.copy(), bound(f)

    def results():
        return [*f.value_and_jacobian(x), *f.pushforward(x, v), *f.jvp(x, v[:, 0]), *f.vjp(x, v[:, 0])]

    first = results()
    for result in first:
        assert type(result) is np.ndarray and result.flags.writeable
        assert not any(np.shares_memory(result, other) for other in [x, v, X, *results()])


@pytest.mark.parametrize("mode", MODES)
def test_constant_overwritten_after_use(mode):
    def f(x):
        buffer = np.full(2, 3.0)
        y = x * buffer
        buffer[:] = 5
        return y * buffer

    assert_close(jacobian_in(mode, f, np.ones(2)), 15 * np.eye(2))


def test_default_chunk_bounds_memory():
    x = np.linspace(0, 1, 3000)
    cd.jacobian(np.tanh, X)
    tracemalloc.start()
    try:
        result = cd.jacobian(np.tanh, x)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 1.25 * result.nbytes
    assert_close(np.diag(result), np.cosh(x) ** -2)


def test_default_chunk_narrows_for_a_tall_intermediate():
    widths, t = [], np.linspace(0, 1, 200_000)

    def f(x):
        y = np.sum(x[0] * t) * x
        widths.append(x.tangent.shape[-1])
        return y

    result = cd.jacobian(f, np.ones(64))
    assert max(widths) * t.size <= 1 << 22
    assert_close(result, 1e5 * (np.eye(64) + (np.arange(64) == 0)), 1e-10)
