"""Compiled functions and the adapters, inside SciPy's real solvers."""

import math

import numpy as np
import pytest
from scipy import integrate, linalg, optimize
from scipy.sparse.linalg import gmres, lsqr

import chunkdiff as cd
from support import assert_close, complex_step

T = np.linspace(0, 4, 30)
TRUTH = np.array([2.5, 1.3, 0.5])
A = np.random.default_rng(0).standard_normal((6, 4))
X = np.array([0.3, -0.2, 0.5, 0.1])


def decay(t, height, rate, offset):
    return height * np.exp(-rate * t) + offset


def rosenbrock(x, steepness):
    return np.sum(steepness * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2)


def layer(x):
    return np.tanh(A @ x)


@pytest.fixture(params=["plain", "compiled"])
def given(request):
    """The adapters take a function either way."""
    return cd.compile if request.param == "compiled" else lambda f: f


@pytest.mark.parametrize(
    ("method", "operator"), [("trf", "jacobian"), ("lm", "jacobian"), ("trf", "sparse_jacobian")]
)
def test_least_squares(method, operator):
    fast = cd.compile(lambda p, t, y: decay(t, *p) - y)
    data = (T, decay(T, *TRUTH))
    fit = optimize.least_squares(fast, [1, 1, 0], getattr(fast, operator), method=method, args=data)
    assert_close(fit.x, TRUTH, 1e-7)
    assert not fast.fallbacks


@pytest.mark.parametrize("method", ["hybr", "lm"])
def test_root(method):
    fast = cd.compile(lambda x, radius: [x @ x - radius**2, x[0] - x[1]])
    for f, jac in ((fast, fast.jacobian), (fast.value_and_jacobian, True)):
        found = optimize.root(f, [1, 2], args=(2.0,), jac=jac, method=method)
        assert_close(found.x, np.full(2, 2**0.5), 1e-9)
    assert not fast.fallbacks


@pytest.mark.parametrize(
    ("method", "second"),
    [
        ("BFGS", {}),
        ("L-BFGS-B", {}),
        ("trust-exact", {"hess": "hessian"}),
        ("Newton-CG", {"hessp": "hvp"}),
        ("trust-ncg", {"hessp": "hvp"}),
    ],
)
def test_minimize(method, second):
    fast = cd.compile(rosenbrock)
    callbacks = {keyword: getattr(fast, name) for keyword, name in second.items()}
    for f, jac in ((fast, fast.gradient), (fast.value_and_gradient, True)):
        found = optimize.minimize(f, X, (10.0,), method, jac, tol=1e-10, **callbacks)
        assert_close(found.x, np.ones(4), 1e-4)
    assert not fast.fallbacks


@pytest.mark.parametrize("method", ["BDF", "Radau", "LSODA"])
def test_solve_ivp(method):
    M = np.array([[-1000.0, 1, 0], [2, -3, 1], [0, 1, -0.5]])
    fast = cd.compile(lambda t, u, speed: speed * t * (M @ u), wrt=1)
    for jac in [fast.jacobian] + [fast.sparse_jacobian] * (method != "LSODA"):
        found = integrate.solve_ivp(
            fast, (0, 1), np.ones(3), method, args=(2.0,), jac=jac, rtol=1e-7, atol=1e-9
        )
        assert_close(found.y[:, -1], linalg.expm(M) @ np.ones(3), 1e-5)
        assert found.njev
    assert not fast.fallbacks


@pytest.mark.parametrize("method", ["lm", "trf"])
def test_curve_fit(given, method):
    jac = cd.scipy.curve_fit_jacobian(given(decay))
    J = np.column_stack([np.exp(-1.3 * T), -2.5 * T * np.exp(-1.3 * T), np.ones_like(T)])
    assert_close(jac(T, *TRUTH), J)
    options = {"sigma": np.full(30, 0.1), "absolute_sigma": True, "method": method, "jac": jac}
    found, covariance = optimize.curve_fit(decay, T, decay(T, *TRUTH), [1, 1, 0], **options)
    assert_close(found, TRUTH, 1e-7)
    assert_close(covariance, 0.01 * np.linalg.inv(J.T @ J), 1e-6)


def test_curve_fit_with_two_predictors_and_new_data():
    jac = cd.scipy.curve_fit_jacobian(lambda xy, a, b: a * xy[0] + b * b * xy[1])
    for u in (T, T + 1, T[:5]):
        assert_close(jac(np.stack([u, u * u]), 1, 3), np.column_stack([u, 6 * u * u]))


def test_constraint_hessian_weighs_each_constraint(given):
    hess = cd.scipy.constraint_hessian(given(lambda x: [x[0] ** 2 * x[1], x[1] ** 3]))
    for a, b in ((1.0, 0.0), (2.0, -3.0)):
        expected = a * np.array([[10, 4], [4, 0]]) + b * np.array([[0, 0], [0, 30]])
        assert_close(hess(np.array([2.0, 5.0]), [a, b]), expected)
    with pytest.raises(ValueError, match="shapes"):
        hess(np.ones(2), [1.0])


def test_adapters_take_code_that_needs_its_calls_rewritten(given):
    jac = cd.scipy.curve_fit_jacobian(given(lambda t, a: math.exp(a) * t))
    assert_close(jac(T, 1.0), math.e * T[:, None])
    hess = cd.scipy.constraint_hessian(given(lambda x: np.array([math.exp(x[0]), x[1]])))
    assert_close(hess(np.ones(2), np.ones(2)), np.diag([math.e, 0]))


def test_a_model_that_changes_is_not_stale():
    scale = np.ones(1)
    jac = cd.scipy.curve_fit_jacobian(lambda t, a: a * t * np.exp(scale))
    for scale[0] in (1, 2):
        assert_close(jac(T, 1.0), np.exp(scale) * T[:, None])


def test_nonlinear_constraint():
    cost, circle = cd.compile(lambda x: 3 * x[0] + 4 * x[1]), cd.compile(lambda x: x @ x)
    on_circle = optimize.NonlinearConstraint(
        circle, 1, 1, circle.jacobian, cd.scipy.constraint_hessian(circle)
    )
    found = optimize.minimize(
        cost, [-1.0, 0.0], method="trust-constr", jac=cost.gradient, hess=cost.hessian, constraints=on_circle
    )
    assert_close(found.x, np.array([-0.6, -0.8]), 1e-6)


def test_linear_operator_is_the_jacobian_where_it_was_made(given):
    x, J = X.copy(), complex_step(layer, X)
    operator = cd.scipy.linear_operator(given(layer), x)
    x += 1
    assert_close(operator @ np.eye(4), J)
    assert_close(operator.T @ np.eye(6), J.T)
    assert_close(operator @ X[:, None], J @ X[:, None])
    assert_close(lsqr(operator, J @ X, atol=1e-14, btol=1e-14)[0], X, 1e-10)


def test_newton_krylov_on_a_grid():
    def residual(load, u):
        return 4 * u - np.roll(u, 1, 0) - np.roll(u, 1, 1) + u**3 - load

    solution = np.random.default_rng(1).uniform(size=(3, 4))
    load = residual(0, solution)
    for f, options in ((residual, {"wrt": 1}), (cd.compile(residual, wrt=1), {})):
        u = np.zeros((3, 4))
        for _ in range(7):
            step, failed = gmres(cd.scipy.linear_operator(f, u, load, **options), residual(load, u).ravel())
            assert not failed
            u -= step.reshape(3, 4)
        assert_close(u, solution, 1e-10)


def test_bad_input():
    for adapter in (cd.scipy.curve_fit_jacobian, cd.scipy.constraint_hessian):
        with pytest.raises(TypeError, match="expected a function"):
            adapter(X)
    with pytest.raises(TypeError, match="one array"):
        cd.scipy.linear_operator(lambda x: {"y": x}, X)
