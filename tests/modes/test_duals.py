"""Hand-built duals: their parts, their arithmetic and their levels."""

import operator
import pickle

import numpy as np
import pytest

import chunkdiff as cd
from chunkdiff import DualArray

X, DX = np.array([2.0, -3.0]), np.array([[1.0, 4.0], [0.5, 0.0]])
Y, DY = np.array([4.0, 0.5]), np.array([[2.0, 0.0], [1.0, -1.0]])
x_, y_ = X[:, None], Y[:, None]


@pytest.mark.parametrize(
    ("function", "expected"),
    [
        (lambda x, y: -x, -DX),
        (operator.add, DX + DY),
        (operator.sub, DX - DY),
        (operator.mul, DX * y_ + x_ * DY),
        (operator.truediv, (DX * y_ - x_ * DY) / y_**2),
        (np.maximum, DY),
        (np.minimum, DX),
    ],
)
def test_arithmetic(function, expected):
    result = function(DualArray(X, DX), DualArray(Y, DY))
    np.testing.assert_array_equal(result.primal, function(X, Y))
    np.testing.assert_array_equal(result.tangent, expected)


def test_projections_and_embedding():
    dual = DualArray(X, DX)
    np.testing.assert_array_equal(cd.primal(dual), X)
    np.testing.assert_array_equal(cd.tangent(dual), DX)
    np.testing.assert_array_equal(DualArray.constant([1, 0], 3).tangent, np.zeros((2, 3)), strict=True)
    assert cd.primal(X) is X
    assert not cd.tangent(X).any()


def test_parts_are_copies():
    primal, tangent = X.copy(), DX.copy()
    dual = DualArray(primal, tangent)
    primal[:] = tangent[:] = dual.primal[:] = dual.tangent[:] = 0
    np.testing.assert_array_equal(dual.primal, X)
    np.testing.assert_array_equal(dual.tangent, DX)


@pytest.mark.parametrize("name", ["eq", "ne", "lt", "le", "gt", "ge"])
def test_comparisons_read_primals_only(name):
    compare, other = getattr(operator, name), np.array([2.0, 0.0])
    np.testing.assert_array_equal(compare(DualArray(X, DX), DualArray(other, DY)), compare(X, other))


def test_repr_shows_both_parts():
    assert repr(DualArray(2.0, [1.0, 0.0])) == "DualArray(primal=2., tangent=[1., 0.])"


def test_duals_must_agree_in_directions():
    with pytest.raises(ValueError, match="directions"):
        DualArray(X, DX) + DualArray(X, np.ones((2, 3)))
    with pytest.raises(ValueError, match=r"\(K,\)"):
        DualArray(X, X)


def test_duals_of_duals_give_second_derivatives():
    x = DualArray(DualArray(2.0, [1.0]), DualArray.constant([1.0], 1))
    cube = x * x * x
    assert (cube.primal.primal, cube.primal.tangent, cube.tangent.primal, cube.tangent.tangent) == (
        8,
        12,
        12,
        12,
    )
    assert type(cd.detach(cube)) is np.float64


def test_hand_built_dual_passes_through_an_operator():
    slope = cd.gradient(lambda x: np.sum(x**3), DualArray(X, DX))
    np.testing.assert_array_equal(slope.primal, 3 * X**2)
    np.testing.assert_array_equal(slope.tangent, 6 * x_ * DX)


@pytest.mark.parametrize(("numerator", "divisor"), [(np.inf, 2.0), (1.0, 0.0)])
def test_quotient_of_non_finite_coefficients_keeps_its_native_result(numerator, divisor):
    with np.errstate(all="ignore"):
        assert (DualArray(1.0, [numerator]) / DualArray(divisor, [0.0])).tangent == np.inf


def test_dual_cannot_be_pickled():
    with pytest.raises(TypeError, match="detach"):
        pickle.dumps(DualArray(X, DX))
