"""Which duals may meet."""

import math
import pickle

import numpy as np
import pytest

import chunkdiff as cd
from chunkdiff.dual import Dual, derivative, dual_erf, dual_exp, dual_log, dual_tanh, jvp
from support import MODES, assert_close, jacobian_in

HAND = Dual(2.0, 1.0)
X = np.array([0.5, 1.5])


def test_hand_built_duals_share_a_level_even_through_pickle():
    assert (pickle.loads(pickle.dumps(HAND)) * Dual(3.0, 10.0)).eps == 23


def test_a_constant_combines_with_anything():
    two = Dual(2.0)
    assert (two * HAND).eps == (HAND * two).eps == 2
    assert derivative(lambda x: two / x + x**two - dual_log(1.0), 4.0) == 7.875
    assert jvp(lambda x: Dual(X) * x, X, [1, 2])[1].tolist() == [0.5, 3]


def test_a_constant_that_is_given_a_tangent_is_no_longer_one():
    seeded = Dual(2.0)
    seeded.eps = 1.0
    assert (seeded * HAND).eps == 4
    assert (seeded * Dual(X)).eps.tolist() == X.tolist()
    with pytest.raises(TypeError, match="different levels"):
        derivative(lambda x: x * seeded, 1.0)


@pytest.mark.parametrize(
    "mix",
    [
        lambda: derivative(lambda x: x * HAND, 1.0),
        lambda: derivative(lambda x: HAND, 1.0),
        lambda: derivative(lambda x: x * derivative(lambda y: x + y, 1.0), 1.0),
        lambda: derivative(lambda x: derivative(lambda y: x * x, 1.0), 1.0),
        lambda: jvp(lambda x: x @ Dual(X, X), X, X),
        lambda: jvp(lambda x: [x[0], HAND], X, X),
        lambda: jvp(lambda x: jvp(lambda y: x * y, X, X)[1], X, X),
        lambda: cd.jacobian(lambda x: x * HAND, X),
        lambda: cd.jacobian(lambda x: HAND * x, X),
        lambda: cd.jacobian(lambda x: HAND, X),
        lambda: cd.gradient(lambda x: derivative(lambda y: y * x[0], 1.0), X),
        lambda: derivative(lambda x: cd.derivative(lambda y: y * x, 1.0), 1.0),
        lambda: derivative(lambda x: cd.derivative(np.sin, x), 1.0),
    ],
)
def test_any_other_mix_raises(mix):
    with pytest.raises(TypeError, match="level"):
        mix()


@pytest.mark.parametrize(
    "nest",
    [
        lambda: derivative(lambda x: derivative(dual_exp, x), 1.0),
        lambda: cd.derivative(lambda x: derivative(dual_exp, x), 1.0),
        lambda: cd.derivative(lambda x: derivative(lambda y: x, 1.0), 1.0),
        lambda: cd.jacobian(lambda x: Dual(x), X),
    ],
)
def test_nesting_raises(nest):
    with pytest.raises(TypeError, match="cannot hold another dual"):
        nest()


def test_a_dual_kept_from_one_call_cannot_join_the_next():
    kept = []
    derivative(lambda x: kept.append(x) or x, 1.0)
    with pytest.raises(TypeError, match="different levels"):
        derivative(lambda x: x + kept[0], 1.0)


def test_separate_calls_may_be_nested():
    assert derivative(lambda x: x * derivative(lambda y: y**3, 2.0), 1.0) == 12


@pytest.mark.parametrize("mode", MODES)
def test_code_for_duals_runs_under_the_engine(mode):
    def f(x):
        return dual_log(x) * dual_exp(1.0) + Dual(2.0) * dual_tanh(x) + Dual(np.eye(2)) @ dual_erf(x) + x[0]

    slopes = math.e / X + 2 / np.cosh(X) ** 2 + 2 / math.sqrt(math.pi) * np.exp(-X * X)
    assert_close(jacobian_in(mode, f, X), np.diag(slopes) + np.array([1, 0]))
    assert_close(jacobian_in(mode, lambda x: dual_exp(x[1]), X), np.array([0, math.exp(1.5)]))
    assert_close(jacobian_in(mode, lambda x: dual_exp(X), X), np.zeros((2, 2)))


def test_an_engine_array_stays_one():
    assert type(dual_exp(cd.DualArray(X, np.eye(2)))) is cd.DualArray
