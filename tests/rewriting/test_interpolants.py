"""Splines through samples of a cubic are that cubic, so its derivatives are the oracle."""

import functools

import numpy as np
import pytest
import scipy.interpolate as si
from scipy.spatial import distance

import chunkdiff as cd
from support import MODES, assert_close, complex_step, jacobian_in

GRID = np.linspace(0, 2, 7)
X = np.array([0.3, 0.7, 1.1])


def cubic(t):
    return t**3 - 2 * t


def bicubic(s, t):
    return cubic(s) * t**2 + s


TCK = si.splrep(GRID, cubic(GRID))
CURVES = {
    "CubicSpline": si.CubicSpline(GRID, cubic(GRID)),
    "BSpline": si.make_interp_spline(GRID, cubic(GRID)),
    "UnivariateSpline": si.InterpolatedUnivariateSpline(GRID, cubic(GRID)),
    "interp1d": si.interp1d(GRID, cubic(GRID), "cubic"),
    "splev": lambda x: si.splev(x, TCK),
}


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("name", CURVES)
def test_curve(mode, name):
    assert_close(jacobian_in(mode, CURVES[name], X), np.diag(3 * X**2 - 2))


@pytest.mark.parametrize("name", CURVES)
def test_higher_derivatives_of_a_curve(name):
    for order, expected in ((2, 4.2), (3, 6.0)):
        assert_close(cd.derivative(CURVES[name], 0.7, order=order), expected, 1e-11)
    assert cd.derivative(CURVES[name], 0.7, order=4) == 0


@pytest.mark.parametrize("kind", [si.CubicSpline, si.make_interp_spline])
def test_a_curve_along_an_inner_axis(kind):
    scales = np.arange(1.0, 7).reshape(2, 1, 3)
    spline = kind(GRID, scales * cubic(GRID)[:, None], axis=1)
    assert_close(cd.jacobian(spline, X), complex_step(lambda x: scales * cubic(x)[:, None], X))


def test_linear_interpolation_by_its_points_and_its_data():
    assert_close(cd.jacobian(si.interp1d([0, 1, 2], [0, 3, 4]), X), np.diag([3.0, 3, 1]))
    assert_close(cd.gradient(lambda y: si.interp1d([0, 1, 2], y)(1.25), X), [0, 0.75, 0.25])


def test_no_slope_where_a_spline_is_held_constant():
    curve = si.InterpolatedUnivariateSpline(GRID, cubic(GRID), ext="const")
    assert_close(cd.jacobian(curve, np.array([-1.0, 1, 3])), np.diag([0.0, 1, 0]))
    assert_close(cd.gradient(lambda p: SURFACE.ev(*p), np.array([3.0, 1])), [0, 8.0])


SURFACE = si.RectBivariateSpline(GRID, GRID, bicubic(GRID[:, None], GRID))


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize(
    ("f", "exact"),
    [
        (lambda x: SURFACE(x, x[1:]), lambda x: bicubic(x[:, None], x[1:])),
        (lambda x: SURFACE.ev(x, x[0]), lambda x: bicubic(x, x[0])),
        (lambda x: si.bisplev(x[0], x[1], (*SURFACE.tck, 3, 3)), lambda x: bicubic(x[0], x[1])),
        (lambda x: distance.cdist(x[None], [[1, 2, 3]]), lambda x: np.sqrt([[np.sum((x - [1, 2, 3]) ** 2)]])),
        (lambda x: distance.pdist(x[:, None], "sqeuclidean"), lambda x: (x[[0, 0, 1]] - x[[1, 2, 2]]) ** 2),
    ],
)
def test_surfaces_and_distances(mode, f, exact):
    assert_close(jacobian_in(mode, f, X), complex_step(exact, X))


def test_dual_data_in_a_compiled_fit_raises():
    with pytest.raises(TypeError, match="derivative"):
        cd.derivative(lambda a: si.splev(0.5, si.splrep(GRID, a * GRID)), 1.0)


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("grid", [False, True])
def test_a_bilinear_surface(mode, grid):
    table = si.RectBivariateSpline(GRID, GRID, (GRID[:, None] + 1) * GRID, kx=1, ky=1)
    expected = complex_step(lambda x: ((x[:, None] if grid else x) + 1) * x**2, X)
    assert_close(jacobian_in(mode, lambda x: table(x, x**2, grid=grid), X), expected)
    assert_close(cd.hessian(lambda p: table.ev(*p), X[:2]), [[0, 1], [1, 0]])
    assert_close(cd.gradient(lambda p: table.ev(*p), [3.0, 0.5]), [0, 3])


def data(p):
    return np.stack([p[0] * cubic(GRID) + p[1] * GRID**2, p[2] * GRID])


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize(
    "fit", [si.CubicSpline, si.make_interp_spline, functools.partial(si.interp1d, kind=3)]
)
def test_a_spline_through_dual_data_at_dual_points(mode, fit):
    def exact(p):
        return np.stack([p[0] * cubic(p) + p[1] * p**2, p[2] * p])

    assert_close(jacobian_in(mode, lambda p: fit(GRID, data(p), axis=1)(p), X), complex_step(exact, X))


def test_dual_coefficients():
    assert_close(cd.jacobian(lambda c: si.BSpline([0, 0, 0, 2, 2, 2], c, 2)(1.0), X), [0.25, 0.5, 0.25])
    assert_close(cd.jacobian(lambda c: si.PPoly(c[:, None], [1, 4])(3.0, 1), X), [4, 1, 0])
    assert_close(cd.jacobian(lambda c: si.PPoly(c[:, None], [1, 4], "periodic")(6.0), X), [4, 2, 1])
    assert np.isnan(cd.jvp(lambda c: si.PPoly(c[:, None], [1, 4], False)(6.0), X, X)[0])
    assert_close(cd.derivative(lambda a: si.PchipInterpolator(GRID * a, GRID)(1.1), 2.0), -1.1 / 4)


TABLE = (GRID[:, None] + 1) * GRID[::-1]


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize(
    ("f", "exact"),
    [
        (
            lambda x: si.RegularGridInterpolator((GRID, GRID[::-1]), TABLE)(x[:2]),
            lambda x: (x[:1] + 1) * x[1],
        ),
        (lambda x: si.interpn((GRID, GRID[::-1]), TABLE, (x, x[0])), lambda x: (x + 1) * x[0]),
        (
            lambda x: si.RegularGridInterpolator((GRID, GRID), TABLE[:, ::-1] * x[2])([[0.5, 0.25]]),
            lambda x: 0.375 * x[2:],
        ),
        (lambda x: si.interpn([GRID], GRID, 2 * x, "linear", False, 7), lambda x: 2 * x * [1, 1, 0]),
        (lambda x: si.interpn([GRID], GRID, 2 * x, bounds_error=False, fill_value=None), lambda x: 2 * x),
    ],
)
def test_a_table_on_a_grid(mode, f, exact):
    assert_close(cd.jvp(f, X, X)[0], f(X))
    assert_close(jacobian_in(mode, f, X), complex_step(exact, X))


def test_a_compiled_table_follows_its_point_from_cell_to_cell_and_out_of_bounds():
    table = si.RegularGridInterpolator([GRID], GRID**2)
    fast = cd.compile(lambda x: table(x))
    for x, slope in ((0.1, 1 / 3), (1.9, 11 / 3)):
        assert_close(fast.jacobian(np.array([x])), [[slope]])
    with pytest.raises(ValueError, match="out of bounds"):
        fast.jacobian(np.array([3.0]))
