"""Derivatives of the incomplete gamma and beta functions in their shapes, against mpmath."""

import numpy as np
import pytest
import scipy.special as sp

import chunkdiff as cd
from rules.oracles import ORACLES, mp
from support import MODES, assert_close, jacobian_in

GAMMA = [
    (2.5, 0.7),
    (1.0, 9.0),
    (3.0, 7.01),
    (0.01, 3.9),
    (0.01, 4.1),
    (0.3, 1e-20),
    (400.0, 395.0),
    (4e3, 4005.0),
]
BETA = [(2.5, 1.5, 0.7), (1.0, 1.0, 0.2), (0.02, 30.0, 0.03), (900.0, 700.0, 0.561), (3.0, 2.0, 1e-9)]
POINTS = {
    "gammainc": GAMMA,
    "gammaincc": [*GAMMA, (2.0, 300.0)],
    "chdtr": [(3.0, 2.0)],
    "chdtrc": [(3.0, 20.0)],
    "gammaincinv": [(2.5, 0.7), (0.2, 0.5), (80.0, 0.99)],
    "gammainccinv": [(3.0, 1e-6)],
    "betainc": BETA,
    "betaincc": BETA[:2],
    "betaincinv": [(2.5, 1.5, 0.7), (2.0, 9.0, 0.01)],
    "stdtr": [(5.0, 0.7), (5.0, -30.0), (1.0, 1e-3), (200.0, 2.0)],
}


def exact(name, at, orders):
    with mp.workdps(50):
        return float(mp.diff(ORACLES[name].function, at, orders.tolist(), h=mp.mpf(at[-1]) * 1e-12))


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize(("name", "at"), [(name, at) for name in POINTS for at in POINTS[name]])
def test_first_derivatives(mode, name, at):
    expected = [exact(name, at, orders) for orders in np.eye(len(at), dtype=int)]
    actual = jacobian_in(mode, lambda p: getattr(sp, name)(*p), np.array(at))
    np.testing.assert_allclose(actual, expected, rtol=1e-10)


@pytest.mark.parametrize("name", POINTS)
def test_values_and_second_derivatives(name):
    function, at = getattr(sp, name), POINTS[name][0]
    units = np.eye(len(at), dtype=int)
    expected = [[exact(name, at, i + j) for i in units] for j in units]
    assert_close(cd.hessian(lambda p: function(*p), at), expected, 1e-11)
    for dtype in (np.float64, np.float32):
        value, gradient = cd.value_and_gradient(lambda p: function(*p), np.array(at, dtype))
        assert value == function(*np.array(at, dtype))
        assert value.dtype == gradient.dtype == dtype


@pytest.mark.parametrize("mode", MODES)
def test_both_tails_and_both_ends_in_one_array(mode):
    x = np.array([0, 0.7, 9, np.inf])
    expected = [0, *[exact("gammainc", (2.0, t), np.array([1, 0])) for t in x[1:3]], 0]
    assert_close(jacobian_in(mode, lambda a: sp.gammainc(a, x), np.array(2.0)), expected)


def test_edges():
    assert_close(cd.gradient(lambda p: sp.stdtr(*p), [1.0, 0.0]), [0, 1 / np.pi])
    assert np.isnan(cd.derivative(lambda a: sp.gammainc(a, 1.0), -1.0))
    with pytest.raises(ValueError, match="below"):
        cd.derivative(lambda a: sp.gammainc(a, 1e9), 1e9)
