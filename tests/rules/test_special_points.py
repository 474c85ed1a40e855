"""Points that a sweep does not land on: poles, zeros, masks and ties."""

import math

import mpmath
import numpy as np
import pytest
import scipy.special as sp

import chunkdiff as cd
from support import MODES, assert_close, complex_step, jacobian_in

each_mode = pytest.mark.parametrize("mode", MODES)

ROWS = {
    "rgamma at poles": (sp.rgamma, [0, -1, -3], [1, -1, -6]),
    "poch at zeros": (lambda z: sp.poch(z, 2), [0, -1, -3], [1, -1, -5]),
    "binom at zeros": (lambda n: sp.binom(n, 3), [0, 1, 2], [1 / 3, -1 / 6, 1 / 3]),
    "binom in k at a zero": (lambda k: sp.binom(2, k), [3], [-1 / 3]),
    "xlogy with x = 0": (lambda y: sp.xlogy(0, y), [0, 2], [0, 0]),
    "boxcox at exponent 0": (lambda p: sp.boxcox(math.e, p), [0], [0.5]),
    "boxcox at x = 0": (lambda p: sp.boxcox(0, p), [2], [0.25]),
    "exprel": (sp.exprel, [0], [0.5]),
    "j1": (sp.j1, [0], [0.5]),
    "i1e": (sp.i1e, [0], [0.5]),
    "jv of order 0": (lambda x: sp.jv(0, x), [0], [0]),
    "gammainc": (lambda x: sp.gammainc(1, x), [0], [1]),
    "betainc": (lambda x: sp.betainc(1, 1, x), [0, 1], [1, 1]),
    "expn of order 0": (lambda x: sp.expn(0, x), [1], [-2 / math.e]),
    "log_ndtr": (sp.log_ndtr, [-1e200, 50], [1e200, 0]),
}


@each_mode
@pytest.mark.parametrize("name", ROWS)
def test_rows(name, mode):
    f, x, expected = ROWS[name]
    assert_close(jacobian_in(mode, f, np.array(x, float)), np.diag(expected), 1e-14)


@pytest.mark.parametrize("name", ["legendre", "chebyt", "chebyu", "laguerre"])
def test_polynomials_of_low_and_negative_degree(name):
    function, degrees = getattr(sp, f"eval_{name}"), np.arange(-4, 4)
    nodes = np.linspace(-1, 1, 5)
    fits = np.polynomial.polynomial.polyfit(nodes, function(degrees, nodes[:, None]), 4)
    for order in (1, 2, 3):
        expected = np.polynomial.polynomial.polyval(0.3, np.polynomial.polynomial.polyder(fits, order))
        assert_close(cd.derivative(lambda x: function(degrees, x), 0.3, order=order), expected)


def test_large_parameters():
    with mpmath.workdps(40):
        gamma_density = mpmath.mpf(290) ** 299 * mpmath.exp(-290) / mpmath.gamma(300)
        beta_density = mpmath.mpf(0.5) ** 1498 / mpmath.beta(700, 800)
    assert_close(cd.derivative(lambda x: sp.gammainc(300, x), 290.0), float(gamma_density), 1e-11)
    assert_close(cd.derivative(lambda x: sp.betainc(700, 800, x), 0.5), float(beta_density), 1e-11)


@each_mode
def test_softmax_family(mode):
    x = np.random.default_rng(0).normal(size=(2, 3))

    def by_hand(x):
        return np.log(np.sum(np.exp(x), -1, keepdims=True))

    for ours, formula in [
        (cd.softmax, lambda x: np.exp(x - by_hand(x))),
        (cd.log_softmax, lambda x: x - by_hand(x)),
        (lambda x: cd.logsumexp(x, axis=-1, keepdims=True), by_hand),
        (cd.logsumexp, lambda x: by_hand(x.ravel())[0]),
    ]:
        assert type(ours(x)) is type(formula(x))
        assert ours(x.astype(np.float32)).dtype == np.float32
        assert_close(ours(x), formula(x))
        assert_close(jacobian_in(mode, ours, x), complex_step(formula, x))


@each_mode
def test_masks_and_ties(mode):
    mask, x, p = np.array([0, -np.inf, 0]), np.array([1.0, 5, 2]), [0.2689414213699951, 0, 0.7310585786300049]
    assert_close(jacobian_in(mode, lambda x: cd.logsumexp(x + mask), x), p, 1e-15)
    assert_close(jacobian_in(mode, lambda x: cd.softmax(x + mask), x), np.diag(p) - np.outer(p, p))
    for tie in (3.0, np.inf, -np.inf):
        assert cd.logsumexp([tie, tie]) == np.logaddexp(tie, tie)
        assert_close(jacobian_in(mode, cd.logsumexp, np.array([tie, tie])), [0.5, 0.5])


@each_mode
def test_saturated_slices_keep_their_tails(mode):
    x, tail = np.array([0.0, -40]), 4.248354255291589e-18
    assert_close(jacobian_in(mode, cd.softmax, x), [[tail, -tail], [-tail, tail]])
    assert_close(jacobian_in(mode, lambda x: cd.log_softmax(x)[0], x), [tail, -tail])
    assert_close(cd.hessian(cd.logsumexp, x), [[tail, -tail], [-tail, tail]])
    assert_close(cd.logsumexp(x), tail)
