"""Roots with closed forms, whose derivatives are the oracle."""

import math

import numpy as np
import pytest
from scipy import optimize

import chunkdiff as cd
from support import assert_close, complex_step, jacobian_in

P = np.array([2.0, 5.0])


def gap(t, a, b):
    return a * math.exp(t) - b


def gaps(t, p):
    out = np.zeros(len(t))
    out[:] = p[0] * np.exp(t) - p[1]
    return out


def exact(p):
    return np.log(p[1] / p[0])


SEARCHES = {
    **{
        name: lambda p, name=name: getattr(optimize, name)(gap, 0, 3, args=(p[0], p[1]))
        for name in ("bisect", "brenth", "brentq", "ridder", "toms748")
    },
    "closure": lambda p: optimize.brentq(lambda t: gap(t, *p), 0, 3),
    "dual bracket": lambda p: optimize.brentq(lambda t: gap(t, *p), -p[0], p[1], xtol=1e-13 * p[0]),
    "report": lambda p: optimize.brentq(gap, 0, 3, tuple(p), full_output=True)[1].root,
    "secant": lambda p: optimize.newton(gap, p[0], args=tuple(p)),
    "newton": lambda p: optimize.newton(gap, 1.0, lambda t, a, b: a * math.exp(t), tuple(p)),
    "newton on arrays": lambda p: optimize.newton(gaps, np.ones(3), args=(p,), full_output=True).root.mean(),
    "root_scalar": lambda p: optimize.root_scalar(gap, tuple(p), bracket=[0, p[1]]).root,
    "value and slope": lambda p: (
        optimize.root_scalar(lambda t: (gap(t, *p), p[0] * math.exp(t)), x0=1.0, fprime=True).root
    ),
    "fsolve": lambda p: optimize.fsolve(gaps, [1.0], p)[0],
    "fsolve of a scalar": lambda p: optimize.fsolve(lambda t: gap(t[0], *p), 1, full_output=True)[0][0],
    "root": lambda p: optimize.root(gaps, [1.0, 1.0], (p,), method="lm").x[1],
    "fixed_point": lambda p: optimize.fixed_point(lambda t: t - gap(t, *p) / 5, 1.0),
}


@pytest.mark.parametrize("mode", ["direct", "chunked", "reverse"])
@pytest.mark.parametrize("name", SEARCHES)
def test_first_derivatives(mode, name):
    assert_close(jacobian_in(mode, SEARCHES[name], P), complex_step(exact, P), 1e-8)


@pytest.mark.parametrize("name", SEARCHES)
def test_value_and_second_derivatives(name):
    assert cd.value_and_gradient(SEARCHES[name], P)[0] == SEARCHES[name](P)
    assert_close(cd.hessian(SEARCHES[name], P), np.diag([1 / 4, -1 / 25]), 1e-8)


def test_third_derivative():
    def cube_root(a):
        return optimize.brentq(lambda t: t**3 - a, 0, 9)

    assert_close(cd.derivative(cube_root, 8.0, order=3), 10 / 27 / 256, 1e-10)


def test_a_coupled_system():
    def f(p):
        return optimize.fsolve(lambda z: [z[0] * z[1] - p[0], z[0] / z[1] - p[1]], [3, 1], xtol=1e-13)

    assert_close(cd.jacobian(f, P), complex_step(lambda p: np.sqrt([p[0] * p[1], p[0] / p[1]]), P), 1e-10)


def test_a_search_inside_a_search():
    def f(a):
        return optimize.brentq(lambda s: optimize.brentq(lambda t: t * t - s, 0, 9) - a, 1, 50)

    assert_close(cd.derivative(f, 3.0), 6.0, 1e-9)


def test_what_the_function_keeps_has_the_derivative_at_the_root():
    def f(a):
        kept = {}

        def error(t):
            kept["square"] = t * t
            return kept["square"] * t - a

        optimize.brentq(error, 0, 9)
        return kept["square"]

    assert_close(cd.derivative(f, 8.0), 1 / 3, 1e-10)


def test_a_start_does_not_move_the_root():
    assert cd.derivative(lambda a: optimize.newton(lambda t: t * t - 2, a), 1.0) == 0


@pytest.mark.parametrize(
    "f",
    [
        lambda a: optimize.newton(lambda t: t * t - a, 2.0),
        lambda a: optimize.newton(lambda t: t * t - a, 2.0, lambda t: 2 * t),
        lambda a: optimize.toms748(lambda t: t * t - a, 2.0, 3.0),
        lambda a: optimize.root_scalar(lambda t: t * t - a, x0=2.0).root,
        lambda a: optimize.fixed_point(lambda t: t + (a - t * t) / 9, 2.0),
        lambda a: optimize.fixed_point(lambda t: t + (a - t * t) / 9, 2.0, method="iteration"),
    ],
)
def test_a_start_at_the_root_still_has_its_derivative(f):
    assert_close(cd.derivative(f, 4.0), 0.25)


def test_compiled_runs_direct_and_says_why():
    fast = cd.compile(SEARCHES["closure"])
    for p in (P, P + 1):
        assert_close(fast.gradient(p), complex_step(exact, p), 1e-10)
    assert "brentq" in fast.explain(P)


@pytest.mark.filterwarnings("ignore:The iteration is not making")
@pytest.mark.parametrize(
    "f",
    [
        lambda a: optimize.brentq(lambda t: t + a * np.sign(t - a) * 9, 0, 5),
        lambda a: optimize.fsolve(lambda t: np.cos(t) + a, 1.0),
    ],
)
def test_an_answer_that_is_no_root_raises(f):
    with pytest.raises(ValueError, match="not a root"):
        cd.derivative(f, 2.0)


def test_a_fit_raises():
    with pytest.raises(TypeError, match="custom_rule"):
        cd.derivative(lambda a: optimize.root(lambda t: [t[0] - a, t[0]], [0.0], method="lm").x, 2.0)
