"""Each handler against the real function: equal values, and derivatives equal to its central differences.

Inputs are not symmetric, so a handler that reads the wrong triangle fails.
"""

import numpy as np
import pytest
import scipy.linalg as sl
import scipy.special as sp
from numpy import linalg as la

import chunkdiff as cd
from support import MODES, assert_close, jacobian_in

RANDOM = np.random.default_rng(5)


def matrix(*shape):
    """Distinct singular values, and positive definite by either triangle."""
    rows, columns = shape[-2:]
    return RANDOM.uniform(-0.5, 0.5, shape) + np.eye(rows, columns) * np.arange(2.0, 2 + columns)


SQUARE, STACK, TALL, WIDE = matrix(4, 4), matrix(2, 3, 3), matrix(4, 3), matrix(3, 4)
B = RANDOM.normal(size=(4, 2))


def joined(*parts):
    return np.concatenate([np.ravel(part) for part in parts])


def rank_two(a):
    return a[:, :2] @ a[:2]


def leading(u, s, vt):
    return joined(u[:, : len(s)], s, vt[: len(s)])


CASES = {
    "inv": (lambda a: la.inv(a), STACK),
    "solve vector": (lambda a: la.solve(a, a[0, 0] ** 2), STACK),
    "solve by a": (lambda a: la.solve(a, B), SQUARE),
    "solve by b": (lambda b: la.solve(SQUARE, b), B),
    "tensorinv": (lambda a: la.tensorinv(a.reshape(4, 2, 2), 1), SQUARE),
    "tensorsolve": (lambda a: la.tensorsolve(a.reshape(2, 4, 2), a[0] ** 2, axes=(0, 2)), SQUARE),
    "det": (lambda a: joined(*[la.det(a[:n, :n]) for n in (1, 2, 3, 4)]), SQUARE),
    "det stacked": (lambda a: la.det(a), STACK),
    "slogdet": (lambda a: joined(*la.slogdet(-a)), STACK),
    "cholesky": (lambda a: joined(la.cholesky(a), la.cholesky(a, upper=True)), STACK),
    "qr tall": (lambda a: joined(*la.qr(a), *la.qr(a, "complete"), la.qr(a, "r")), TALL),
    "qr wide": (lambda a: joined(*la.qr(a)), WIDE),
    "qr stacked": (lambda a: joined(*la.qr(a)), STACK),
    "eigh": (lambda a: joined(*la.eigh(a), *la.eigh(a, "U")), STACK),
    "eig": (lambda a: joined(*la.eig(a := a + np.diag([0, 2, 4])), la.eigvals(a)).real, STACK),
    "sqrtm": (lambda a: joined(sl.sqrtm(a), sl.sqrtm(a * 0 + np.eye(4) * a[0, 0])), SQUARE),
    "eigvalsh": (lambda a: joined(la.eigvalsh(a), la.eigvalsh(a, UPLO="U")), STACK),
    "svd stacked": (lambda a: joined(*la.svd(a), la.svdvals(a)), STACK),
    "svd tall": (lambda a: joined(*la.svd(a), *la.svd(a, full_matrices=False)), TALL),
    "svd wide": (lambda a: joined(*la.svd(a), la.svd(a, compute_uv=False)), WIDE),
    "svd with spare vectors": (lambda a: leading(*la.svd(a)), matrix(5, 2)),
    "svd hermitian": (lambda a: joined(*la.svd(a, hermitian=True)), SQUARE),
    "pinv": (lambda a: joined(la.pinv(a), la.pinv(a.T), la.pinv(a[:3], hermitian=True)), TALL),
    "pinv low rank": (lambda a: la.pinv(rank_two(a), rtol=1e-10), SQUARE),
    "pinv truncated": (lambda a: la.pinv(a, 0.7), SQUARE),
    "lstsq tall": (lambda a: joined(*la.lstsq(a, B * a[0, 0])), TALL),
    "lstsq wide": (lambda a: joined(*la.lstsq(a, a[:, 0] ** 2)), WIDE),
    "lstsq low rank": (lambda a: la.lstsq(rank_two(a), B, 1e-10)[0], SQUARE),
    "lstsq truncated": (lambda a: la.lstsq(a, B, 0.7)[0], SQUARE),
    "lstsq by b": (lambda b: la.lstsq(TALL, b)[0], B),
    "matrix_rank": (lambda a: a * (la.matrix_rank(rank_two(a)) + la.matrix_rank(a, rtol=0.7)), SQUARE),
    "matrix_power": (lambda a: joined(*[la.matrix_power(a / 3, n) for n in (0, 1, 5, -2)]), STACK),
    "multi_dot": (lambda a: la.multi_dot([a[:, 0], a, a.T, B, B[0]]), TALL),
    "vector norms": (
        lambda a: joined(*[la.norm(a - 1, p, 1) for p in (None, 0, 1, 3, -1.5, np.inf, -np.inf)]),
        TALL,
    ),
    "matrix norms": (
        lambda a: joined(
            *[la.norm(a, p, (2, 0), True) for p in ("fro", "nuc", 1, -1, 2, -2, np.inf, -np.inf)]
        ),
        STACK,
    ),
    "other norms": (
        lambda a: joined(la.norm(a), la.vector_norm(a, axis=(0, 2), ord=3), la.matrix_norm(a, ord=2)),
        STACK,
    ),
    "cond": (lambda a: joined(*[la.cond(a, p) for p in (None, -2, 1, "fro")]), STACK),
    "scipy solve": (
        lambda a: joined(
            sl.solve(a, B, transposed=True),
            sl.solve(a, B, assume_a="pos"),
            sl.solve(a, a[0], lower=True, assume_a="sym"),
            *[sl.solve(a, B, assume_a=kind) for kind in ("diagonal", "tridiagonal", "lower triangular")],
        ),
        SQUARE,
    ),
    "scipy basics": (lambda a: joined(sl.inv(a), sl.det(a), sl.norm(a, 1), sl.svdvals(a)), SQUARE),
    "scipy norm": (lambda a: sl.norm(a[0]) * a[1], SQUARE),
    "solve_triangular": (
        lambda a: joined(
            sl.solve_triangular(a, B),
            sl.solve_triangular(a, a[0] ** 2, lower=True),
            sl.solve_triangular(a, B, "T", unit_diagonal=True),
        ),
        SQUARE,
    ),
    "solve_banded": (lambda a: sl.solve_banded((1, 1), a + np.array([[0], [6], [0]]), B), WIDE),
    "cho_factor": (lambda a: joined(sl.cholesky(a), np.tril(sl.cho_factor(a, lower=True)[0])), SQUARE),
    "cho_solve": (
        lambda a: joined(sl.cho_solve(sl.cho_factor(a), B), sl.cho_solve((a, True), a[0] ** 2)),
        SQUARE,
    ),
    "lu": (lambda a: joined(*sl.lu_factor(a), *sl.lu(a), *sl.lu(a, permute_l=True)), SQUARE[[2, 0, 3, 1]]),
    "lu_solve": (
        lambda a: joined(sl.lu_solve(sl.lu_factor(a), B), sl.lu_solve(sl.lu_factor(a), a[0] ** 2, trans=1)),
        SQUARE[[2, 0, 3, 1]],
    ),
    "scipy fits": (lambda a: joined(*sl.lstsq(a, B[:, 0]), *sl.pinv(a, atol=2.6, return_rank=True)), TALL),
    "scipy qr and svd": (lambda a: joined(*sl.qr(a), *sl.qr(a, mode="economic"), *sl.svd(a)), TALL),
    "scipy eigh": (  # squared, since this driver's signs jump about
        lambda a: joined(*sl.eigh(a), sl.eigvalsh(a, lower=False), *sl.eigh(a, subset_by_index=[1, 2])) ** 2,
        SQUARE,
    ),
    "generalised eigh": (lambda a: joined(*sl.eigh(a[0] ** 2, a[1]), sl.eigvalsh(STACK[0], a[1])), STACK),
    "expm": (lambda a: joined(sl.expm(a[0] / 9), sl.expm(a * np.array([0.01, -3])[:, None, None])), STACK),
    "structured": (
        lambda a: joined(
            sl.block_diag(a, B, a[0]), sl.toeplitz(a[0], r=a[:, 1]), sl.hankel(a[0]), sl.circulant(a[1])
        ),
        TALL,
    ),
    "softmax": (lambda a: joined(sp.softmax(a), sp.log_softmax(a, axis=0), sp.logsumexp(a, axis=1)), TALL),
    "weighted logsumexp": (
        lambda a: joined(
            sp.logsumexp(a, 0, a[::-1] ** 2, True),
            *sp.logsumexp(a, 1, a[0] - TALL[0] - [0, 1, 2], return_sign=True),
        ),
        TALL,
    ),
    "polygamma": (
        lambda a: joined(sp.polygamma([0, 1, 2], a + 2), sp.multigammaln(a + 3, 3), sp.zeta(2, a + 2)),
        TALL,
    ),
    "several results": (lambda a: joined(*sp.airy(a), *sp.fresnel(a / 2), *sp.sici(a + 2)), TALL),
    "voigt_profile": (lambda a: sp.voigt_profile(a[0] * [1, 9, 90], a[1] + 1, a[2] + 1), TALL),
}


def differences(f, x, h=2.0**-10):
    def along(e):
        return (8 * (f(x + h * e) - f(x - h * e)) - f(x + 2 * h * e) + f(x - 2 * h * e)) / (12 * h)

    columns = [along(e.reshape(x.shape)) for e in np.eye(x.size)]
    return np.stack(columns, -1).reshape(np.shape(columns[0]) + x.shape)


def few_outputs(f, x):
    """`f`, mixed down to two numbers, so that reverse mode takes two passes."""
    weights = np.random.default_rng(1).normal(size=(2, np.size(f(x))))
    return lambda x: weights @ np.ravel(f(x))


@pytest.mark.parametrize("name", CASES)
def test_values_and_float32(name):
    f, x = CASES[name]
    value, slope = cd.jvp(f, x, np.cos(x))
    assert_close(value, f(x))
    single, single_slope = cd.jvp(f, x.astype(np.float32), np.cos(x).astype(np.float32))
    assert single.dtype == f(x.astype(np.float32)).real.dtype  # SciPy 1.15's sqrtm turns complex
    if "low rank" not in name:  # their cutoff is below float32's noise
        assert_close(single_slope, slope, 1e-3)


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("name", CASES)
def test_first_derivatives(name, mode):
    f, x = few_outputs(*CASES[name]), CASES[name][1]
    assert_close(jacobian_in(mode, f, x), differences(f, x), 1e-8)


@pytest.mark.parametrize("name", CASES)
def test_second_derivatives(name):
    f, x = few_outputs(*CASES[name]), CASES[name][1]
    v = np.cos(7 * x)
    expected = differences(lambda t: cd.jacobian(f, x + t[0] * v)[0], np.zeros(1), 2.0**-12)[..., 0]
    assert_close(cd.hvp(lambda x: f(x)[0], x, v) + 1, expected + 1, 1e-7)
