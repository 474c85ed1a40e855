"""The sparse operators against the complex step and closed forms."""

import tracemalloc
import types
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy import sparse

import chunkdiff as cd
from chunkdiff.sparsity import Compression, as_pattern
from support import assert_close, complex_step

RNG = np.random.default_rng(0)
X = RNG.uniform(0.5, 1.5, 24)
BAND = np.triu(np.tril(RNG.uniform(1, 2, (24, 24)), 1), -2)
STACK = RNG.uniform(1, 2, (2, 5, 3)) * (RNG.random((2, 5, 3)) < 0.5)
MASK = np.arange(24) % 3 == 0


def tridiagonal(x):
    return np.concatenate([x[:1] * x[1], x[:-2] - 2 * x[1:-1] ** 2 + np.sin(x[2:]), x[-1:] * x[-2]])


def five_point(x):
    u = x.reshape(2 * [round(x.size**0.5)])
    out = -4 * u**2
    out[1:] += u[:-1]
    out[:-1] += u[1:]
    out[:, 1:] += u[:, :-1]
    out[:, :-1] += u[:, 1:]
    return out


def periodic_five_point(x):
    u = x.reshape(2 * [round(x.size**0.5)])
    return sum(np.roll(u, shift, axis) for shift in (1, -1) for axis in (0, 1)) - 4 * u**2


def arrowhead(x):
    return np.concatenate([np.sum(x**2, keepdims=True), x[0] * np.sin(x[1:])])


def moments(x):
    centred = x - np.mean(x)
    return np.concatenate([x**2, np.stack([np.sum(centred**2), np.sum(centred**3)])])


def scalar_loop(x):
    out = np.zeros_like(x)
    for i in range(1, len(x)):
        out[i] = x[i] * x[i - 1] + np.exp(x[i]) * 2.0 + 0.0 * x[0]
    return out


def scattered(x):
    out = x[:5] * 1.0
    np.add.at(out, [0, -1, 0, 2], x[10:14] ** 2)
    return out


def stepper(x):
    for _ in range(40):
        x = np.concatenate([x[:1], x[1:] + 0.5 * np.sin(x[:-1])])
    return x


def rosenbrock(x):
    return np.sum(100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2)


FUNCTIONS = {
    **{f.__name__: f for f in (tridiagonal, arrowhead, moments, scalar_loop, scattered, stepper)},
    "five-point": lambda x: five_point(x[:16]),
    "band on the left": lambda x: BAND @ np.sin(x),
    "band on the right": lambda x: np.sin(x) @ BAND,
    "stack on the left": lambda x: STACK @ x[:12].reshape(3, 4),
    "stack on the right": lambda x: x[:10].reshape(2, 5) @ STACK,
    "product of duals": lambda x: x[:12].reshape(2, 2, 3) @ x[12:18].reshape(3, 2),
    "constant mask": lambda x: np.where(MASK, x**2, x[::-1]),
    "constant zeros": lambda x: MASK * x + x[0],
    "gather": lambda x: x[[3, 3, -1, 0]] * x[:4],
    "sum over axes": lambda x: np.sum(x.reshape(2, 3, 4) ** 2, axis=(2, 0)),
    "running sum": lambda x: np.cumsum(x.reshape(4, 6) ** 2, axis=1),
    "broadcast": lambda x: x[:3, None] * x[3:7].T,
    "scalar": lambda x: x[2] * x[5],
    "constant": lambda x: np.ones(3),
    "empty": lambda x: x[:0],
}


def stored(matrix):
    return as_pattern(matrix, matrix.shape).toarray()


def compression_of(matrix, symmetric=False):
    return Compression(as_pattern(matrix, matrix.shape), symmetric)


@pytest.mark.parametrize("name", FUNCTIONS)
def test_jacobian_has_the_true_pattern_and_values(bound, name):
    f = FUNCTIONS[name]
    expected = complex_step(f, X).reshape(-1, X.size)
    result = bound(f).sparse_jacobian(X)
    assert type(result) is sparse.csr_array
    assert result.indices.dtype == result.indptr.dtype == np.int32
    result.check_format()
    assert_close(result.toarray(), expected)
    np.testing.assert_array_equal(result.indices, np.nonzero(expected)[1])


@pytest.mark.parametrize("name", FUNCTIONS)
def test_hessian_matches_the_dense_one(bound, name):
    def energy(x):
        return np.sum(np.sin(FUNCTIONS[name](x)))

    result = bound(energy).sparse_hessian(X).toarray()
    assert_close(result, cd.hessian(energy, X))
    np.testing.assert_array_equal(result, result.T)


def test_rosenbrock_hessian_is_tridiagonal(bound):
    from scipy.optimize import rosen_hess

    result = bound(rosenbrock).sparse_hessian(X)
    assert result.nnz == 3 * 24 - 2
    assert_close(result.toarray(), rosen_hess(X))


@pytest.mark.parametrize(
    "f",
    [
        lambda x: x * x[::-1],
        lambda x: np.where(x > 0.7, x**2, x[::-1]),
        lambda x: (x > 0.7) * x[::-1],
        lambda x: np.maximum(x, x[::-1] - 0.2),
        lambda x: x.reshape(4, 6) @ x.reshape(6, 4),
    ],
)
def test_values_that_happen_to_be_zero_do_not_narrow_the_pattern(bound, f):
    jacobian = bound(f).sparse_jacobian
    at_zero, elsewhere = jacobian(0 * X), jacobian(X)
    np.testing.assert_array_equal(stored(at_zero), stored(elsewhere))
    assert_close(elsewhere.toarray(), cd.jacobian(f, X).reshape(-1, 24))


def test_pattern_follows_branches_and_computed_indices(bound):
    branching = bound(lambda x: x**2 if x[0] > 0 else x[::-1]).sparse_jacobian
    assert_close(branching(X).toarray(), np.diag(2 * X))
    assert_close(branching(-X).toarray(), np.eye(24)[::-1])
    sorting = bound(lambda x: x[np.argsort(x)]).sparse_jacobian
    for x in (X, -X):
        assert_close(sorting(x).toarray(), np.eye(24)[np.argsort(x)])


@pytest.mark.parametrize(
    ("f", "n", "lanes", "row_lanes"),
    [
        (tridiagonal, 1000, 3, 0),
        (five_point, 31**2, 7, 0),
        (periodic_five_point, 32**2, 7, 0),
        (periodic_five_point, 100**2, 7, 0),
        (lambda x: np.roll(x, 1) * x * np.roll(x, -1), 1001, 4, 0),
        (arrowhead, 1000, 2, 1),
        (moments, 1000, 1, 2),
        (lambda x: x[:3] @ np.ones((3, 997)) * x[3:], 1000, 4, 0),
        (lambda x: np.sum(x.reshape(10, 100), axis=1), 1000, 0, 1),
    ],
)
def test_colour_counts(f, n, lanes, row_lanes):
    x = np.linspace(1, 2, n)
    result = cd.sparse_jacobian(f, x)
    assert_close(result @ np.sin(9 * x), cd.jvp(f, x, np.sin(9 * x))[1].ravel())
    compression = compression_of(result)
    assert compression.lanes <= lanes
    assert compression.row_lanes == row_lanes


def test_arrowhead_hessian_takes_two_colours(bound):
    x = np.linspace(1, 2, 500)
    result = bound(lambda x: x[0] * np.sum(x[1:] ** 3)).sparse_hessian(x)
    expected = np.diag(6 * x[0] * x)
    expected[0] = expected[:, 0] = 3 * x**2
    expected[0, 0] = 0
    assert_close(result.toarray(), expected)
    compression = compression_of(result, symmetric=True)
    assert (compression.lanes, compression.row_lanes) == (2, 0)


@pytest.mark.parametrize("symmetric", [False, True])
@pytest.mark.parametrize("seed", range(12))
def test_any_matrix_is_recovered_from_its_products(seed, symmetric):
    rng = np.random.default_rng(seed)
    m, n = (150, 150) if symmetric else rng.integers(1, 150, 2)
    density = np.full((m, n), rng.choice([0.005, 0.03, 0.9]))
    density[rng.integers(m, size=seed % 4)] = density[:, rng.integers(n, size=seed % 3)] = 0.8
    dense = rng.integers(1, 100, (m, n)) * (rng.random((m, n)) < density)
    dense = dense + dense.T if symmetric else dense
    c = compression_of(dense, symmetric)
    forward = dense @ (c.column_colours[:, None] == np.arange(c.lanes))
    reverse = (c.row_colours == np.arange(c.row_lanes)[:, None]) @ dense
    np.testing.assert_array_equal(c.matrix(np.append(forward, reverse)[c.sources]).toarray(), dense)


@pytest.mark.parametrize("seed", range(8))
def test_pattern_of_a_random_deep_program(seed):
    rng = np.random.default_rng(seed)
    layers = [rng.integers(300, size=(rng.integers(1, 6), 300)) for _ in range(6)]

    def f(x):
        for layer in layers:
            x = np.sum(x[layer], axis=0)
        return x

    expected = np.eye(300)
    for layer in layers:
        expected = expected[layer].sum(0)
    result = cd.sparse_jacobian(f, np.ones(300))
    np.testing.assert_array_equal(result.toarray(), expected)
    assert result.nnz == np.count_nonzero(expected)


@pytest.mark.parametrize(
    "f",
    [
        tridiagonal,
        arrowhead,
        moments,
        lambda x: (x - np.sum(x))[:2],
        lambda x: np.stack([np.sum(np.cumsum(x) ** 2), np.cumsum(x)[-1]]),
        lambda x: np.sum(np.sin(x[0] * np.ones(x.size))) * x,
    ],
)
def test_memory_is_linear(f):
    cd.sparse_jacobian(f, X)
    x = np.linspace(1, 2, 50_000)
    tracemalloc.start()
    try:
        result = cd.sparse_jacobian(f, x)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 2000 * x.size
    assert_close(result @ x, cd.jvp(f, x, x)[1], 1e-9)


@pytest.mark.parametrize("form", [np.asarray, np.ndarray.tolist, sparse.csc_matrix, sparse.coo_array])
def test_given_pattern(bound, form):
    expected = complex_step(tridiagonal, X)
    pattern = (expected != 0) | np.eye(24, k=5, dtype=bool)
    result = bound(tridiagonal).sparse_jacobian(X, pattern=form(pattern))
    assert_close(result.toarray(), expected)
    np.testing.assert_array_equal(stored(result), pattern)


def test_an_earlier_result_or_one_triangle_serves_as_pattern(bound):
    hessian = bound(rosenbrock).sparse_hessian
    for pattern in (hessian(0 * X), np.eye(24) + np.eye(24, k=1)):
        assert_close(hessian(X, pattern=pattern).toarray(), cd.hessian(rosenbrock, X))


@pytest.mark.parametrize(
    ("pattern", "error", "message"),
    [
        (np.eye(24), ValueError, "lacks nonzero entries"),
        (np.zeros((24, 24)), ValueError, "lacks nonzero entries"),
        (np.eye(23), ValueError, r"shape \(24, 24\)"),
        ("banded", TypeError, "sparse matrix or an array"),
    ],
)
def test_wrong_pattern_raises(bound, pattern, error, message):
    with pytest.raises(error, match=message):
        bound(tridiagonal).sparse_jacobian(X, pattern=pattern)


@pytest.mark.parametrize(
    "f",
    [
        lambda x: BAND @ np.cbrt(x - X[7]),
        lambda x: np.concatenate([x, np.sum(np.log(x - np.sort(X)[1]), keepdims=True)]),
        lambda x: np.concatenate([x, np.sum(np.where(x > 1, np.sqrt(x - 1), 0), keepdims=True)]),
    ],
)
def test_non_finite_entries_are_those_of_forward_mode(bound, f):
    result = bound(f).sparse_jacobian(X)
    assert_close(result.toarray(), np.where(stored(result), cd.jacobian(f, X), 0))


def test_results_are_the_callers_own(bound):
    jacobian = bound(tridiagonal).sparse_jacobian
    first = jacobian(X)
    first.data[::2] = 0
    first.eliminate_zeros()
    assert_close(jacobian(X).toarray(), complex_step(tridiagonal, X))


def test_trees_wrt_aux_and_dtype(bound):
    def f(scale, a, b):
        return {"p": scale * a * b, "q": np.sum(b)}, a[0]

    a, b = np.float32([1, 2]), np.float32([3, 4])
    result, aux = bound(f).sparse_jacobian(2.0, a, b, wrt=(1, 2), has_aux=True)
    assert (result.dtype, aux) == (np.float32, 1)
    np.testing.assert_array_equal(result.toarray(), [[6, 0, 2, 0], [0, 8, 0, 4], [0, 0, 1, 1]])


def test_odd_inputs(bound):
    assert bound(lambda x: x * x).sparse_jacobian(3).toarray() == [[6]]
    assert bound(lambda x: x * x).sparse_jacobian(np.zeros(0)).shape == (0, 0)
    assert bound(np.sum).sparse_hessian(X).nnz == 0


def test_chunk_progress_and_executor(capsys):
    with ThreadPoolExecutor(2) as pool:
        result = cd.sparse_jacobian(tridiagonal, X, chunk=1, progress=True, executor=pool)
    assert "3/3" in capsys.readouterr().err
    assert_close(result.toarray(), complex_step(tridiagonal, X))


def test_function_that_cannot_be_recorded():
    def f(x):
        return cd.jvp(lambda y: 1 / y, 1e100 * x, np.ones(24))[1]

    assert_close(cd.sparse_jacobian(f, X).toarray(), np.diag(2e-200 / X**3))


def test_pattern_too_large_is_refused(monkeypatch):
    monkeypatch.setattr("psutil.virtual_memory", lambda: types.SimpleNamespace(available=1 << 28))
    with pytest.raises(MemoryError, match=r"pattern does not fit.*jvp"):
        cd.sparse_jacobian(lambda x: x - np.mean(x), np.ones(100_000))


def test_refusals():
    with pytest.raises(TypeError, match="batched"):
        cd.sparse_jacobian(np.sin, np.ones((2, 2)), batched=True)
    with pytest.raises(ValueError, match="scalar"):
        cd.sparse_hessian(np.sin, X)
    with pytest.raises(TypeError, match="enclosing operator"):
        cd.jacobian(lambda x: cd.sparse_jacobian(np.sin, x).data, X)
    with pytest.raises(TypeError, match="enclosing operator"):
        cd.derivative(lambda a: cd.sparse_jacobian(lambda x: a * x, X).data, 2.0)
