"""Differences, quadrature and interpolation of sampled data."""

from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from chunkdiff.face.array import FLOAT64, unwrap, unwrap_array, wrap
from chunkdiff.face.functions.arguments import along, as_array, as_operand, axes_of, floats, inspected
from chunkdiff.face.functions.ordering import insertion_points
from chunkdiff.face.registry import implements
from chunkdiff.primitives import Value, apply, broadcast, cast, concatenate, detach, gather, index
from chunkdiff_kernels.rules.arithmetic import scale


@implements(np.diff)
def diff(a: Any, n: int = 1, axis: int = -1, prepend: Any = None, append: Any = None) -> Any:
    if n < 0:
        raise ValueError(f"the order of a difference cannot be {n}")
    if n == 0:
        return a
    x = unwrap_array(a)
    axis = normalize_axis_index(axis, len(x.shape))
    if prepend is not None or append is not None:
        edge = (*x.shape[:axis], 1, *x.shape[axis + 1 :])
        parts = [unwrap_array(part) for part in (prepend, x, append) if part is not None]
        x = concatenate([part if part.shape else broadcast(part, edge) for part in parts], axis)
    difference = np.not_equal if x.dtype == bool else np.subtract
    for _ in range(n):
        x = apply(difference, index(x, along(axis, 1, None)), index(x, along(axis, None, -1)))
    return wrap(x)


@implements(np.ediff1d)
def ediff1d(ary: Any, to_end: Any = None, to_begin: Any = None) -> Any:
    steps = diff(np.ravel(as_array(ary)))
    parts = [as_array(part) for part in (to_begin, steps, to_end) if part is not None]
    return np.concatenate(parts, axis=None, dtype=steps.dtype)


@implements(np.gradient)
def gradient(f: Any, *varargs: Any, axis: Any = None, edge_order: int = 1) -> Any:
    f = wrap(floats(f))
    axes = axes_of(f, axis)
    spacings = [as_operand(h) for h in varargs or (1.0,)]
    if len(spacings) == 1 and not np.ndim(spacings[0]):
        spacings *= len(axes)
    if len(spacings) != len(axes):
        raise TypeError("numpy.gradient takes one scalar spacing, or one spacing for each axis")
    if edge_order not in (1, 2) or any(f.shape[i] <= edge_order for i in axes):
        raise ValueError(
            "numpy.gradient needs an edge_order of 1 or 2, and more points than that on each axis"
        )
    slopes = [
        np.moveaxis(_slopes(np.moveaxis(f, i, -1), h, edge_order), -1, i).astype(f.dtype, copy=False)
        for i, h in zip(axes, spacings)
    ]
    return slopes[0] if len(slopes) == 1 else tuple(slopes)


def _slopes(f: Any, spacing: Any, edge_order: int) -> Any:
    """Along the last axis: the slope of the parabola through each point and its neighbours."""
    if np.ndim(spacing):
        if spacing.shape != f.shape[-1:]:
            raise ValueError("the coordinates of numpy.gradient must be a vector as long as their axis")
        steps = diff(floats(spacing))
        chords = diff(f) / steps
        inner = (steps[1:] * chords[..., :-1] + steps[:-1] * chords[..., 1:]) / (steps[:-1] + steps[1:])
        first, last = chords[..., :1], chords[..., -1:]
    else:
        inner = (f[..., 2:] - f[..., :-2]) / (2.0 * spacing)
        first, last = diff(f[..., :2]) / spacing, diff(f[..., -2:]) / spacing
    if edge_order == 2:  # a chord's slope is the mean of the parabola's slopes at its ends
        first, last = 2 * first - inner[..., :1], 2 * last - inner[..., -1:]
    return np.concatenate([first, inner, last], -1)


@implements(np.trapezoid, *[vars(np)["trapz"]] if "trapz" in vars(np) else [])
def trapezoid(y: Any, x: Any = None, dx: Any = 1.0, axis: int = -1) -> Any:
    y = as_array(y)
    i = normalize_axis_index(axis, y.ndim)
    if x is not None:
        x = as_array(x)
        dx = diff(x).reshape(-1, *[1] * (y.ndim - 1 - i)) if x.ndim == 1 else diff(x, axis=axis)
    return np.sum(dx * (y[along(i, 1, None)] + y[along(i, None, -1)]) / 2.0, axis)


@implements(np.unwrap)
def unwrap_phase(p: Any, discont: Any = None, axis: int = -1, *, period: Any = 2 * np.pi) -> Any:
    p = as_array(p)
    axis = normalize_axis_index(axis, p.ndim)
    steps = diff(detach(unwrap(p)), axis=axis)
    # Whole periods to take away; a step of exactly half a period keeps its sign.
    turns = np.sign(steps) * np.ceil(abs(steps) / period - 0.5)
    turns = turns if discont is None else np.where(abs(steps) < discont, 0, turns)
    later = p[along(axis, 1, None)] - period * np.cumsum(turns, axis)
    return np.concatenate(
        [p[along(axis, None, 1)], later], axis, dtype=np.result_type(p, period), casting="unsafe"
    )


def _segments(x: Value, knots: Value) -> tuple[Any, ...]:
    """The two ends of the segment that holds each point, and the knot at or before the point."""
    before = np.maximum(insertion_points(knots, x, "right") - 1, 0)
    high = np.minimum(before + 1, knots.shape[0] - 1)
    return np.maximum(high - 1, 0), high, before


@implements(np.interp)
def interp(x: Any, xp: Any, fp: Any, left: Any = None, right: Any = None, period: Any = None) -> Any:
    """At a knot, the slope is that of the segment to its right; at the last knot, to its left."""
    x, xp, fp = (cast(unwrap_array(each), FLOAT64) for each in (x, xp, fp))
    if len(xp.shape) != 1 or xp.shape != fp.shape or not xp.shape[0]:
        raise ValueError("numpy.interp needs xp and fp to be vectors of one length, and not empty")
    if period is not None:
        if period == 0:
            raise ValueError("the period of numpy.interp cannot be zero")
        return _periodic(x, xp, fp, abs(unwrap(period)))
    low, high, before = _segments(x, xp)
    width = gather(xp, high) - gather(xp, low)
    with np.errstate(invalid="ignore"):  # an infinite point lies outside, where this is not used
        slope = (gather(fp, high) - gather(fp, low)) / np.where(width == 0, np.inf, width)
        # At a knot, a missing neighbour does not matter.
        inside = apply(scale, slope, x - gather(xp, before)) + gather(fp, before)
    inside = np.where(x < index(xp, (0,)), index(fp, (0,)) if left is None else unwrap(left), inside)
    return wrap(np.where(x > index(xp, (-1,)), index(fp, (-1,)) if right is None else unwrap(right), inside))


def _periodic(x: Value, xp: Value, fp: Value, period: Value) -> Any:
    xp, n = xp % period, xp.shape[0]
    order = gather(inspected(np.argsort, xp), np.arange(-1, n + 1) % n)
    return interp(x % period, gather(xp, order) + period * (np.arange(-1, n + 1) // n), gather(fp, order))
