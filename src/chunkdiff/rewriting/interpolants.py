"""SciPy's splines at dual points. Compiled code evaluates them, so they cannot be rewritten.

They are known by name, which spares importing their modules. Each form takes SciPy's function first.
"""

import functools
import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from chunkdiff.face.array import unwrap, wrap, wrap_array
from chunkdiff.primitives import Opaque, Shape, Value, bind, chain, reshape
from chunkdiff.rewriting.duals import as_floats, holds_derivative, holds_dual

Function = Callable[..., Any]


def _spline(
    evaluate: Function, points: Sequence[Value], orders: Sequence[int], shapes: Sequence[Shape]
) -> Value:
    """`evaluate(*points, *orders)`, a derivative of those orders. `shapes` lines each point up with it."""

    def differential(points: Sequence[Value], results: Any, changes: Sequence[Value]) -> list[Value]:
        shares = []
        for i, change in enumerate(changes):
            if change is not None:
                slope = _spline(evaluate, points, [n + (j == i) for j, n in enumerate(orders)], shapes)
                shares.append(chain(None, slope, reshape(change, shapes[i])))
        return [functools.reduce(np.add, shares)]

    return bind(Opaque(lambda *at: (evaluate(*at, *orders),), differential), *points)[0]


def _holder(spline: Any) -> Any:
    return getattr(spline, "_delegate_to", spline)  # from SciPy 1.18


def _field(self: Any, name: str) -> Any:
    """SciPy's public property would convert a dual to a plain array."""
    self = _holder(self)
    return getattr(self, f"_{name}") if hasattr(self, f"_{name}") else getattr(self, name, None)


def _piecewise(call: Function, self: Any, x: Any, nu: int = 0, extrapolate: Any = None) -> Any:
    if holds_dual(_field(self, "t")):
        return NotImplemented
    if holds_dual(_field(self, "c"), _field(self, "x")):
        by_coefficients = _basis_sum if hasattr(self, "k") else _horner
        y = by_coefficients(call, self, x, nu, self.extrapolate if extrapolate is None else extrapolate)
        axes = range(np.ndim(x))
        return y if y is NotImplemented else np.moveaxis(y, axes, [self.axis + i for i in axes])
    x, others = as_floats(x), self.c.ndim - (1 if hasattr(self, "k") else 2)
    shape = (1,) * self.axis + x.shape + (1,) * (others - self.axis)
    return wrap(_spline(lambda x, nu: call(self, x, nu, extrapolate), [x], [nu], [shape]))


def _basis_sum(call: Function, self: Any, x: Any, nu: int, extrapolate: Any) -> Any:
    count = len(self.t) - self.k - 1
    basis = type(self).construct_fast(self.t, np.eye(count), self.k)
    return np.tensordot(_piecewise(call, basis, x, nu, extrapolate), _field(self, "c")[:count], 1)


def _horner(call: Function, self: Any, x: Any, nu: int, extrapolate: Any) -> Any:
    from scipy.interpolate import PPoly

    knots, table, x = _field(self, "x"), _field(self, "c"), wrap_array(as_floats(x))
    if not isinstance(self, PPoly) or knots[0] > knots[-1]:
        return NotImplemented
    if extrapolate == "periodic":
        x = knots[0] + (x - knots[0]) % (knots[-1] - knots[0])
    piece, spread = _interval(knots, x), (..., *[None] * (table.ndim - 2))
    offset, coefficients = (x - _picked(knots, piece))[spread], _picked(table, slice(None), piece)
    y = np.zeros(coefficients.shape[1:])
    for power in range(len(coefficients) - 1, nu - 1, -1):
        y = y * offset + math.perm(power, nu) * coefficients[-1 - power]
    return y if extrapolate else np.where(((x < knots[0]) | (x > knots[-1]))[spread], np.nan, y)


def _interval(knots: Any, x: Any) -> Any:
    return np.searchsorted(knots[1:-1], x, "right")


def _picked(table: Any, *key: Any) -> Any:
    """`table[key]`, where a recorded index stays in the record."""
    return wrap_array(unwrap(table))[key]


def _fitted_spline(
    make: Function,
    x: Any,
    y: Any,
    k: int = 3,
    t: Any = None,
    bc_type: Any = None,
    axis: int = 0,
    check_finite: bool = True,
) -> Any:
    """`make_interp_spline`, whose coefficients are linear in its data."""
    if holds_dual(x, k, t) or bc_type not in (None, "not-a-knot", "natural", "clamped"):
        return NotImplemented
    spline, y = make(x, np.eye(len(x)), k, t, bc_type), wrap(as_floats(y))
    holder = _holder(spline)
    setattr(holder, "_c" if hasattr(holder, "_c") else "c", np.tensordot(spline.c, y, (1, axis)))
    holder.axis = axis % y.ndim
    return spline


def _on_grid(call: Function, self: Any, xi: Any, method: Any = None, *, nu: Any = None) -> Any:
    """`RegularGridInterpolator`, when it is linear."""
    if (method or self.method) != "linear" or nu is not None:
        return NotImplemented
    points: Any
    if isinstance(xi, tuple) and len(xi) > 1:
        points = np.stack(np.broadcast_arrays(*[wrap_array(as_floats(each)) for each in xi]), -1)
    else:
        points = wrap_array(as_floats(xi[0] if isinstance(xi, tuple) and len(self.grid) > 1 else xi))
        points = points.reshape(-1, len(self.grid)) if points.ndim < 2 else points
    if points.shape[-1] != len(self.grid) or min(map(len, self.grid)) < 2:
        return NotImplemented
    values = _field(self, "values")
    spread, outside, sides = (..., *[None] * (values.ndim - len(self.grid))), np.zeros((), bool), []
    for knots, x in zip(self.grid, np.moveaxis(points, -1, 0)):
        low = _interval(knots, x)
        share = (x - _picked(knots, low)) / _picked(np.diff(knots), low)
        sides.append(((low, 1 - share), (low + 1, share)))
        outside = outside | (x < knots[0]) | (x > knots[-1])
    if self.bounds_error and np.any(outside | np.isnan(points).any(-1)):
        raise ValueError("One of the requested xi is out of bounds")
    corners = [tuple(zip(*corner)) for corner in itertools.product(*sides)]
    y = sum(_picked(values, *key) * functools.reduce(np.multiply, shares)[spread] for key, shares in corners)
    return (
        y if self.bounds_error or self.fill_value is None else np.where(outside[spread], self.fill_value, y)
    )


def _interpn(
    interpn: Function, points: Any, values: Any, xi: Any, method: str = "linear", *args: Any, **options: Any
) -> Any:
    from scipy.interpolate import RegularGridInterpolator as Table

    if holds_dual(points, values) or method != "linear" or len(args) > 2:
        return NotImplemented
    options |= dict(zip(("bounds_error", "fill_value"), args))
    return _on_grid(Table.__call__, Table(points, values, **options), xi)


def _splev(splev: Function, x: Any, tck: Any, der: int = 0, ext: int = 0) -> Any:
    if holds_dual(tck):
        return NotImplemented
    knots, coefficients, degree = tck
    if np.ndim(coefficients[0]):
        return [_splev(splev, x, (knots, each, degree), der, ext) for each in coefficients]

    def evaluate(x: np.ndarray, order: int) -> Any:
        if order > max(degree, der):
            return np.zeros(x.shape)
        if ext == 3 and order > der:  # constant beyond the ends
            return splev(x, tck, order, 1)
        return splev(x, tck, order, ext)

    x = as_floats(x)
    return wrap(_spline(evaluate, [x], [der], [x.shape]))


def _surface(call: Function, tck: Any, x: Any, y: Any, orders: Sequence[int], grid: bool) -> Any:
    knots, coefficients, degrees = tuple(tck[:2]), tck[2], tuple(tck[3:])
    points = [as_floats(each) for each in ([np.ravel(x), np.ravel(y)] if grid else np.broadcast_arrays(x, y))]
    shapes = [(*points[0].shape, 1), points[1].shape] if grid else [points[0].shape] * 2
    shape = np.broadcast_shapes(*shapes)

    def evaluate(x: np.ndarray, y: np.ndarray, dx: int, dy: int) -> Any:
        if (dx, dy) == tuple(orders) or (dx < degrees[0] and dy < degrees[1]):
            values = np.reshape(call(x, y, dx, dy), shape)
        else:  # FITPACK refuses a derivative that has jumps
            from scipy.interpolate import NdBSpline

            table = np.reshape(coefficients, [len(t) - k - 1 for t, k in zip(knots, degrees)])
            inside = [np.clip(at, t[0], t[-1]).reshape(form) for at, t, form in zip((x, y), knots, shapes)]
            values = NdBSpline(knots, table, degrees)(np.stack(np.broadcast_arrays(*inside), -1), nu=(dx, dy))
        for point, order, asked, edges, lined_up in zip((x, y), (dx, dy), orders, knots, shapes):
            if order > asked:  # FITPACK holds the surface constant beyond its edges
                values = values * np.reshape((edges[0] <= point) & (point <= edges[-1]), lined_up)
        return values

    return wrap(_spline(evaluate, points, orders, shapes))


def _bivariate(call: Function, self: Any, x: Any, y: Any, dx: int = 0, dy: int = 0, grid: bool = True) -> Any:
    return _surface(
        functools.partial(call, self, grid=grid), (*self.tck, *self.degrees), x, y, (dx, dy), grid
    )


def _bisplev(bisplev: Function, x: Any, y: Any, tck: Any, dx: int = 0, dy: int = 0) -> Any:
    z = _surface(lambda x, y, dx, dy: bisplev(x, y, tck, dx, dy), tck, x, y, (dx, dy), True)
    return z if len(z) > 1 else z[0] if z.size > 1 else z[0, 0]


def _table(call: Function, self: Any, x: Any) -> Any:
    """`interp1d` and its kin are Python, and get rewritten; but at a recorded constant one step will do."""
    if holds_derivative(x) or holds_dual(vars(self)):
        return NotImplemented
    return wrap(bind(Opaque(lambda at: (call(self, at),)), as_floats(x))[0])


FORMS: dict[str, Function] = {
    "scipy.interpolate._interpolate._PPolyBase.__call__": _piecewise,
    "scipy.interpolate._interpolate.PPoly.__call__": _piecewise,  # from SciPy 1.18
    "scipy.interpolate._interpolate.BPoly.__call__": _piecewise,
    "scipy.interpolate._bsplines.BSpline.__call__": _piecewise,
    "scipy.interpolate._bsplines.make_interp_spline": _fitted_spline,
    "scipy.interpolate._rgi.RegularGridInterpolator.__call__": _on_grid,
    "scipy.interpolate._rgi.interpn": _interpn,
    "scipy.interpolate._fitpack_impl.splev": _splev,
    "scipy.interpolate._fitpack_impl.bisplev": _bisplev,
    "scipy.interpolate._fitpack2._BivariateSplineBase.__call__": _bivariate,
    "scipy.interpolate._polyint._Interpolator1D.__call__": _table,
}
"""A form returns NotImplemented for a call that it does not cover."""
