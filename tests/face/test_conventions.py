"""Ties, zeros, infinities and NaNs, where differences cannot serve as the oracle."""

import numpy as np
import pytest

import chunkdiff as cd
from support import MODES, assert_close, assert_native, jacobian_in

TAIL = np.array([0, -np.inf, 0])
GAP = np.array([1, np.nan, 1])


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize(
    ("f", "x", "expected"),
    [
        (lambda x: np.prod(x), [2, 0, 5], [0, 10, 0]),
        (lambda x: np.prod(x), [2, 0, 0], [0, 0, 0]),
        (lambda x: np.cumprod(x), [2, 0, 5], [[1, 0, 0], [0, 2, 0], [0, 10, 0]]),
        (lambda x: np.max(x), [3, 1, 3], [0.5, 0, 0.5]),
        (lambda x: np.min(x), [1, 1, 1], [1 / 3] * 3),
        (lambda x: np.max(x + TAIL), [1, 5, 1], [0.5, 0, 0.5]),
        (lambda x: np.nanmax(x * GAP), [1, 5, 2], [0, 0, 1]),
        (lambda x: np.nanvar(x * GAP), [1, 5, 2], [-0.5, 0, 0.5]),
        (lambda x: np.std(x), [2, 2, 2], [0, 0, 0]),
        (lambda x: np.sort(x), [2, 1, 2], [[0, 1, 0], [1, 0, 0], [0, 0, 1]]),
        (lambda x: np.clip(x, 0, 1), [0, 0.5, 1], np.diag([0, 1, 0])),
        (lambda x: np.clip(x, 0, None), [0, 0.5, -1], np.diag([0, 1, 0])),
        (lambda x: np.arccos(np.clip(x, -1, 1)), [1.5, 0.6], np.diag([0, -1.25])),
        (lambda x: np.interp(x, [0, 1, 2], [0, 2, 5]), [-1, 0, 1, 2, 3], np.diag([0, 2, 3, 3, 0])),
        (lambda x: np.interp(1, [0, 1, 1], x), [4, 5, 6], [0, 0, 1]),
        (lambda x: np.polyval(np.polymul(x, [1, 2]), 3), [0, 1], [15, 5]),
        (lambda x: np.vander(x, 3)[0], [0], [[0], [1], [0]]),
        (lambda x: np.divide(1, x, out=np.zeros_like(x), where=x != 0), [0, 2], np.diag([0, -0.25])),
    ],
)
def test_jacobian(f, x, expected, mode):
    assert_close(jacobian_in(mode, f, np.array(x, float)), expected)


def test_second_derivatives_of_a_product_at_zeros():
    assert_close(cd.hessian(np.prod, np.array([0.0, 0.0, 5.0])), [[0, 5, 0], [5, 0, 0], [0, 0, 0]])


@pytest.mark.parametrize("f", [np.max, np.median, lambda x: np.quantile(x, 0.2)])
def test_a_nan_spreads_as_in_numpy(f):
    value, slope = cd.jvp(lambda x: f(x * GAP), np.array([1.0, 5.0, 2.0]), np.ones(3))
    assert np.isnan(value) and np.isnan(slope)


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("gap", [np.nan, np.inf])
@pytest.mark.parametrize(
    ("f", "expected"),
    [
        (lambda x: np.convolve([2.0, 3, 4, 5], x)[[0, -1]], [[2, 0, 0], [0, 0, 5]]),
        (lambda x: np.correlate([2.0, 3, 4, 5], x, "full")[[0, -1]], [[0, 0, 2], [5, 0, 0]]),
        (lambda x: np.polymul([2.0, 3, 4, 5], x)[[0, -1]], [[2, 0, 0], [0, 0, 5]]),
        (lambda x: np.interp([0, 2], [0, 1, 2], x), [[1, 0, 0], [0, 0, 1]]),
    ],
)
def test_a_gap_spoils_only_what_numpy_spoils(f, expected, gap, mode):
    x = np.array([1, gap, 3])
    assert_close(jacobian_in(mode, f, x), expected)
    fast = cd.compile(f)
    fast(np.ones(3))
    assert_close(fast(x), f(x))


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize(
    ("f", "diagonal"),
    [
        (lambda x: np.sum(np.where(x > 0, x * np.log(x), 0)), [0, 0, 0.5]),
        (lambda x: np.sum(np.where(x > 0, x**1.5, -x)), [0, 0, 0.75 / 2**0.5]),
        (lambda x: np.sum(np.where(x != 0, 1 / x, 0)), [-2, 0, 0.25]),
        (lambda x: np.nansum((x - GAP) ** 2), [2, 0, 2]),
    ],
)
def test_an_unselected_nan_leaves_second_derivatives_native(f, diagonal):
    fast, x = cd.compile(f), np.array([-1.0, 0, 2])
    assert_close(fast.hessian(x), np.diag(diagonal))
    assert_close(fast.hvp(x, np.ones(3)), diagonal)
    assert_native(fast)
