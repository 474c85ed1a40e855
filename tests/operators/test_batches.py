"""`batched=`: one result for each row."""

import numpy as np
import pytest

import chunkdiff as cd
from support import assert_close, complex_step

RNG = np.random.default_rng(0)
W, X, V = RNG.normal(size=(2, 3)), RNG.normal(size=(7, 3)), RNG.normal(size=(7, 3))
SCALES = RNG.normal(size=7)


def layer(x, scale=1.0):
    return scale * np.tanh(W @ x)


def cubes(x):
    return np.sum(x**3)


J = np.stack([complex_step(layer, x) for x in X])


@pytest.mark.parametrize("chunk", [2, None])
def test_jacobians(bound, chunk):
    y, jacobian = bound(layer).value_and_jacobian(X, batched=True, chunk=chunk)
    assert_close(y, np.tanh(X @ W.T))
    assert_close(jacobian, J)


def test_gradients_hessians_and_derivatives(bound):
    assert_close(bound(cubes).gradient(X, batched=True), 3 * X**2)
    assert_close(bound(cubes).hessian(X.tolist(), batched=True), 6 * X[:, None] * np.eye(3))
    assert_close(bound(np.sin).derivative(SCALES, batched=True, order=2), -np.sin(SCALES))


def test_vector_is_mapped_along_with_x(bound):
    assert_close(bound(layer).jvp(X, V, batched=True)[1], np.einsum("bij,bj->bi", J, V))
    assert_close(bound(layer).vjp(X, V[:, :2], batched=True)[1], np.einsum("bij,bi->bj", J, V[:, :2]))
    assert_close(bound(cubes).hvp(X, V, batched=True), 6 * X * V)


def test_tuple_names_the_arguments_to_map(bound):
    f, scales = bound(layer), SCALES[:, None, None]
    assert_close(f.jacobian(X, 2.0, batched=True), 2 * J)
    assert_close(f.jacobian(X, SCALES, batched=(0, 1)), scales * J)
    assert_close(f.jacobian(X[0], SCALES, batched=(1,)), scales * J[0])
    assert_close(f.jvp(X[0], V[0], SCALES, batched=(1,))[1], scales * J[0] @ V[0])
    assert_close(f.jacobian(X[0], SCALES, wrt=1, batched=True), np.tile(layer(X[0]), (7, 1)))


def test_rows_may_take_different_branches(bound):
    result = bound(lambda x: cubes(x) if x[0] > 0 else -np.sum(x)).gradient(X, batched=True)
    assert_close(result, np.where(X[:, :1] > 0, 3 * X**2, -1))


def test_trees_and_aux(bound):
    f = bound(lambda p: (np.sum(p["x"] * p["v"]), {"first": p["x"][0]}))
    gradient, aux = f.gradient({"x": X, "v": V}, batched=True, has_aux=True)
    assert_close(gradient["x"], V)
    assert_close(gradient["v"], X)
    assert_close(aux["first"], X[:, 0])


@pytest.mark.parametrize("size", [0, 1])
def test_small_batches_keep_their_axis(bound, size):
    assert_close(bound(layer).jacobian(X[:size], batched=True), J[:size])


def test_out(bound):
    out = np.empty((7, 2, 3))
    assert bound(layer).value_and_jacobian(X, batched=True, out=out)[1] is out
    assert_close(out, J)
    with pytest.raises(ValueError, match="out has shape"):
        bound(layer).jacobian(X[:3], batched=True, out=out)
    with pytest.raises(ValueError, match="tree"):
        bound(lambda x: [layer(x), x]).jacobian(X, batched=True, out=out)


def test_batch_inside_another_operator(bound):
    assert_close(bound(lambda s: cd.jacobian(layer, X, s, batched=True)).derivative(2.0), J)
    assert_close(bound(lambda x: np.sum(cd.gradient(cubes, x, batched=True))).gradient(X), 6 * X)


def test_rows_may_give_different_dtypes():
    y, _ = cd.value_and_gradient(lambda x: x / 4 if x > 0 else 0, [-1.0, 1.0], batched=True)
    assert y.tolist() == [0, 0.25]


@pytest.mark.parametrize(
    ("args", "batched", "error", "message"),
    [
        ((X, SCALES[:3]), (0, 1), ValueError, "first axis of one length"),
        ((X, 2.0), (0, 1), ValueError, "first axis of one length"),
        ((X,), (1,), ValueError, "out of range"),
        ((X,), "rows", TypeError, "batched must be"),
        ((X,), 0, TypeError, "batched must be"),
    ],
)
def test_bad_batch(bound, args, batched, error, message):
    with pytest.raises(error, match=message):
        bound(layer).jacobian(*args, batched=batched)


def test_rows_must_give_one_shape(bound):
    with pytest.raises(ValueError, match="shape"):
        bound(lambda x: x if x[0] > 0 else x[:1]).jacobian([[1.0, 2.0], [-1.0, 2.0]], batched=True)
