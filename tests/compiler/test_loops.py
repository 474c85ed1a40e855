"""The executor's own loops give what NumPy's give, at every length of row."""

import mpmath
import numba
import numpy as np
import pytest

import chunkdiff as cd
from chunkdiff.compiler.lowering import instructions, loading
from chunkdiff_kernels.executor import elementary

ODD = np.array([0, -0.0, np.inf, -np.inf, np.nan, 1e300, 709.7, 710.4, 711, -745, -746, 5e-324])


def natively(f, *args):
    fast = cd.compile(f)
    result = fast(*args)
    assert not fast.fallbacks and not fast.redone
    return result


@pytest.mark.parametrize("ufunc", elementary.FUNCTIONS, ids=lambda ufunc: ufunc.__name__)
def test_elementary_functions(ufunc, monkeypatch):
    monkeypatch.setattr(instructions, "FASTER", tuple(elementary.FUNCTIONS))  # whatever the processor
    rng = np.random.default_rng(0)
    x = np.append(rng.normal(size=(4, 100)) * [[1e-5], [0.5], [3], [150]], np.arange(1, 20) * np.pi / 2)
    with mpmath.workdps(40):
        errors = [
            abs(y - getattr(mpmath, ufunc.__name__)(t)) / np.spacing(abs(y))
            for t, y in zip(x, natively(ufunc, x))
        ]
    assert max(errors) < 3
    with np.errstate(all="ignore"):
        for odd in (ODD, ODD[abs(ODD) < 1e3]):
            np.testing.assert_allclose(natively(ufunc, odd), ufunc(odd), rtol=1e-15)
            assert np.array_equal(np.signbit(natively(ufunc, odd)[:2]), np.signbit(ufunc(odd)[:2]))


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_products_and_transposes(dtype):
    rng = np.random.default_rng(1)
    for m, k, n in rng.choice([1, 2, 3, 4, 5, 7, 8, 9, 15, 16, 17, 31, 33, 70], (60, 3)):
        a, b = (rng.integers(-9, 9, shape).astype(dtype) for shape in ((m, k), (k, n)))

        def f(a, b, c):
            return a @ b, a @ c.T, a.T + 0, a.sum(1), np.stack(list(b[:9] * 2), -1), b.T.copy()

        for actual, expected in zip(natively(f, a, b, b.T.copy()), f(a, b, b.T), strict=True):
            np.testing.assert_array_equal(actual, expected, strict=True)


@pytest.mark.parametrize("length", [1, 2, 13, 400])
def test_searches(length):
    def f(x, knots):
        found = [np.searchsorted(knots, x, side) for side in ("left", "right")]
        return *found, np.argmax(x, -1), np.argmin(x, 1), np.argmin(x[0]), np.sort(x)

    rng = np.random.default_rng(length)
    x = rng.choice([*ODD, *range(5)], (9, length))
    x[:4] = np.nan_to_num(x[:4])
    knots = np.sort(rng.choice(ODD, 20))
    for actual, expected in zip(natively(f, x, knots), f(x, knots), strict=True):
        np.testing.assert_array_equal(actual, expected, strict=True)


def test_tied_entries_keep_their_own_derivatives():
    x = np.random.default_rng(2).integers(5, size=90).astype(float)
    np.testing.assert_array_equal(cd.compile(np.sort).jacobian(x), np.eye(90)[np.argsort(x, stable=True)])


@pytest.mark.parametrize("is_terminal", [True, False])
def test_compilation_is_announced_once_on_a_terminal(is_terminal, capsys, monkeypatch):
    monkeypatch.setattr("sys.stderr.isatty", lambda: is_terminal)
    with loading.announcing():
        assert [numba.njit(lambda x: x + 1)(n) for n in (1, 2)] == [2, 3]
    assert capsys.readouterr().err.count(loading.NOTICE) == is_terminal


@pytest.mark.parametrize("length", [200, 300, 20_000, 60_000])
def test_a_long_dot_product_keeps_its_digits(length):
    x = np.full(length, 0.1, np.float32)
    np.testing.assert_allclose(natively(lambda x: x @ x, x), length * float(x[0]) ** 2, rtol=2e-5)


@pytest.mark.parametrize("side", [4, 40, 150])
@pytest.mark.parametrize(
    "key",
    [np.s_[1:], np.s_[:, :-1], np.s_[1:-1, 2:-1], np.s_[::2], np.s_[1], np.s_[3:1], np.s_[..., 1:]],
    ids=str,
)
def test_cotangents_of_slices_are_padded_with_zeros(side, key):
    x, v = np.random.default_rng(0).normal(size=(2, side, side))
    inside = np.zeros_like(x)
    inside[key] = 1
    fast = cd.compile(lambda x: np.sum(x[key] ** 3) + np.sum(np.sin(x[key])) + x[0, 0])
    corner = np.eye(1, x.size).reshape(x.shape)
    np.testing.assert_allclose(fast.gradient(x), inside * (3 * x**2 + np.cos(x)) + corner, atol=1e-13)
    np.testing.assert_allclose(fast.hvp(x, v), inside * (6 * x - np.sin(x)) * v, atol=1e-13)
    assert not fast.fallbacks and not fast.redone


SPARED_VALUES = {
    "residual": lambda x, data: x[0] * np.exp(x[1]) + x[2] - data,
    "bounded": lambda x, data: np.tanh(x + data) * 2,
    "periodic": lambda x, data: x + np.sin(data),
    "sum": lambda x, data: np.sum(x * x - data * data + data),
    "cancelling overflows": lambda x, data: x + (data * data - data * 1e200),
}


@pytest.mark.parametrize("odd", [np.nan, np.inf, 1e200, 3.0])
@pytest.mark.parametrize("f", SPARED_VALUES.values(), ids=SPARED_VALUES)
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_a_value_that_is_never_computed_still_spoils_its_derivatives(f, odd):
    x, fast = np.array([0.5, 1.0, 2.0]), cd.compile(f)
    fast.jacobian(x, np.ones(3))
    data = np.array([1.0, odd, 2.0])
    np.testing.assert_allclose(fast.jacobian(x, data), cd.jacobian(f, x, data), rtol=1e-14)
    assert not fast.fallbacks
