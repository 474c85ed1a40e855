"""Singular matrices, repeated eigenvalues, the ends of the range, and what is refused."""

import itertools

import mpmath
import numpy as np
import pytest
import scipy.linalg as sl
import scipy.special as sp
from numpy import linalg as la

import chunkdiff as cd
from support import MODES, assert_close, complex_step, jacobian_in

each_mode = pytest.mark.parametrize("mode", MODES)


def leibniz(a):
    """The determinant as a polynomial."""
    n = len(a)
    orders = list(itertools.permutations(range(n)))
    signs = np.array([(-1) ** sum(i > j for i, j in itertools.combinations(order, 2)) for order in orders])
    return signs @ np.prod(a[np.arange(n), np.array(orders)], axis=1)


def of_rank(n, rank):
    random = np.random.default_rng(n + rank)
    return 1.0 * random.integers(-3, 4, (n, rank)) @ random.integers(-3, 4, (rank, n))


@each_mode
def test_det_of_a_singular_matrix(mode):
    assert_close(jacobian_in(mode, la.det, np.array([[1.0, 2], [2, 4]])), [[4, -2], [-2, 1]])
    for a in (of_rank(3, 2), of_rank(4, 3), np.diag([1.0, 1, 1, 0])):
        assert_close(jacobian_in(mode, la.det, a), complex_step(leibniz, a))


@pytest.mark.parametrize(("n", "rank"), [(3, 1), (4, 2), (4, 3), (4, 4)])
def test_hessian_of_det(n, rank):
    a = of_rank(n, rank)
    assert_close(cd.hessian(la.det, a), cd.hessian(leibniz, a))


@each_mode
def test_repeated_eigenvalues_spoil_nothing_else(mode):
    def family(x):
        return np.diag([1.0, 1, 3]) + x * np.ones((3, 3))

    for values in (la.eigvalsh, lambda a: la.eigh(a)[0], la.svdvals, lambda a: la.svd(a)[1]):
        assert_close(jacobian_in(mode, lambda x, values=values: np.sum(values(family(x)) ** 2), 0.0), 10)
    simple = jacobian_in(mode, lambda x: la.eigh(family(x))[1][:, 2] * la.eigh(family(x))[1][2, 2], 0.0)
    assert_close(simple, [0.5, 0.5, 0])
    assert_close(cd.derivative(lambda x: la.eigvalsh(family(x))[2], 0.0, order=2), 2)


def test_vectors_that_are_not_unique_have_no_derivative():
    q = la.qr(np.random.default_rng(0).normal(size=(3, 3)))[0]
    repeated = q @ np.diag([1.0, 1, 3]) @ q.T  # equal but for rounding
    slopes = cd.derivative(lambda x: la.eigh(repeated + x * np.ones((3, 3)))[1], 0.0)
    assert not np.isfinite(slopes[:, :2]).any() and np.isfinite(slopes[:, 2]).all()
    tall = np.arange(8.0).reshape(4, 2) ** 2
    slopes = cd.derivative(lambda x: la.svd(tall + x)[0], 0.0)
    assert np.isfinite(slopes[:, :2]).all() and np.isnan(slopes[:, 2:]).all()


@each_mode
@pytest.mark.filterwarnings("ignore:overflow")
@pytest.mark.parametrize("size", [1e200, 1e-200, 4e307, 2.0**-1070])
def test_norm_at_the_ends_of_the_range(mode, size):
    assert_close(jacobian_in(mode, la.norm, np.array([3, 4]) * size), [0.6, 0.8])


@each_mode
def test_norm_at_zero(mode):
    for order in (None, 1, 3, np.inf):
        assert not jacobian_in(mode, lambda x, order=order: la.norm(x, order) ** 2, np.zeros(2)).any()
    rows = jacobian_in(mode, lambda x: np.sum(la.norm(x, axis=1)), np.array([[0.0, 0], [3, 4]]))
    assert_close(rows, [[0, 0], [0.6, 0.8]])


@pytest.mark.parametrize(
    "a", [[[1, 1e8], [0, -1]], [[-49, 24], [-64, 31]], [[0, 0], [0, 0]], [[0, 1e3], [0, 0]]]
)
def test_expm_against_mpmath(a):
    a, direction = np.array(a, float), np.array([[1.0, 2], [0, -1]])
    with mpmath.workdps(60):
        block = mpmath.expm(mpmath.matrix(np.block([[a, direction], [0 * a, a]]).tolist()))
    block = np.array(block.tolist(), float)
    value, slope = cd.jvp(lambda a: sl.expm(a), a, direction)
    assert_close(value, block[:2, :2])
    assert_close(slope, block[:2, 2:])


@pytest.mark.parametrize(
    ("f", "error", "message"),
    [
        (lambda a: la.inv(a), la.LinAlgError, "Singular"),
        (lambda a: la.cholesky(-a), la.LinAlgError, "positive definite"),
        (lambda a: la.det(a[:1]), la.LinAlgError, "square"),
        (lambda a: la.qr(a, "raw"), ValueError, "raw"),
        (lambda a: la.norm(a, 3), ValueError, "norm of matrices"),
        (lambda a: la.norm(a[0], a[0, 0]), TypeError, "order of a norm"),
        (lambda a: la.eig(a * [[0, 1], [-1, 0]]), TypeError, "complex eigenvalues"),
        (lambda a: sl.sqrtm(a * [[1, 0], [0, -0.3]]), ValueError, "negative"),
        (lambda a: sl.qr(a, pivoting=True), TypeError, "pivoting"),
        (lambda a: sl.eigh(a, subset_by_value=(0, 1)), TypeError, "subset_by_value"),
        (lambda a: sl.det(a * np.nan), ValueError, "NaN"),
    ],
)
def test_refusals(f, error, message):
    with pytest.raises(error, match=message):
        cd.jacobian(f, np.ones((2, 2)))


@pytest.mark.parametrize("at", [(0.3, 1.0, 0.5), (9.0, 1.0, 0.1), (11.0, 1.0, 1e-30), (1e4, 0.5, 2.0)])
def test_voigt_profile_against_mpmath(at):
    def profile(x, sigma, gamma):
        z = mpmath.mpc(x, gamma) / (sigma * mpmath.sqrt(2))
        return (mpmath.exp(-z * z) * mpmath.erfc(-1j * z)).real / (sigma * mpmath.sqrt(2 * mpmath.pi))

    with mpmath.workdps(80):
        expected = [float(mpmath.diff(profile, at, order)) for order in np.eye(3, dtype=int).tolist()]
    np.testing.assert_allclose(
        cd.gradient(lambda p: sp.voigt_profile(*p), np.array(at)), expected, rtol=1e-10
    )
