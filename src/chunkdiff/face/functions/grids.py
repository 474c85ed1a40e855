"""Evenly spaced points, and grids of them."""

from typing import Any

import numpy as np

from chunkdiff.face.functions.arguments import as_array, as_operand
from chunkdiff.face.registry import implements


def _ends(*ends: Any) -> list[Any]:
    """The ends in one floating dtype and one shape."""
    dtype = np.result_type(*map(as_operand, ends), 1.0)
    return list(np.broadcast_arrays(*[as_array(end).astype(dtype, copy=False) for end in ends]))


def _finished(points: Any, dtype: Any, axis: int) -> Any:
    points = np.moveaxis(points, 0, axis) if axis else points
    return points if dtype is None else points.astype(dtype)


@implements(np.linspace)
def linspace(
    start: Any,
    stop: Any,
    num: int = 50,
    endpoint: bool = True,
    retstep: bool = False,
    dtype: Any = None,
    axis: int = 0,
    *,
    device: Any = None,
) -> Any:
    start, stop = _ends(start, stop)
    num = len(np.empty(num, [], device=device))  # NumPy checks both
    gaps = num - bool(endpoint)
    step = (stop - start) / gaps if gaps > 0 else np.nan
    counts = np.arange(num, dtype=start.dtype).reshape(-1, *[1] * start.ndim)
    points = counts * (step if gaps > 0 else 0) + start
    if endpoint and gaps > 0:
        points = np.concatenate([points[:-1], stop[None]])
    whole = dtype is not None and np.issubdtype(dtype, np.integer)
    points = _finished(np.floor(points) if whole else points, dtype, axis)
    return (points, step) if retstep else points


@implements(np.logspace)
def logspace(
    start: Any,
    stop: Any,
    num: int = 50,
    endpoint: bool = True,
    base: Any = 10.0,
    dtype: Any = None,
    axis: int = 0,
) -> Any:
    shape = np.broadcast_shapes(*[as_array(each).shape for each in (start, stop, base)])
    start, stop = (np.broadcast_to(end, shape) for end in _ends(start, stop))
    return _finished(np.power(base, linspace(start, stop, num, endpoint)), dtype, axis)


@implements(np.geomspace)
def geomspace(
    start: Any, stop: Any, num: int = 50, endpoint: bool = True, dtype: Any = None, axis: int = 0
) -> Any:
    start, stop, _ = _ends(start, stop, np.float64(0) if dtype is None else np.zeros((), dtype))
    if np.any(start == 0) or np.any(stop == 0):
        raise ValueError("a geometric sequence cannot include zero")
    sign = np.sign(start)
    points = sign * logspace(np.log10(sign * start), np.log10(sign * stop), num, endpoint)
    if num > 0:
        last = [stop[None]] if endpoint and num > 1 else []
        points = np.concatenate([start[None], points[1 : num - len(last)], *last])
    return _finished(points, dtype, axis)


@implements(np.meshgrid)
def meshgrid(*xi: Any, copy: bool = True, sparse: bool = False, indexing: str = "xy") -> tuple[Any, ...]:
    if indexing not in ("xy", "ij"):
        raise ValueError("indexing must be 'xy' or 'ij'")
    axes = [1, 0, *range(2, len(xi))] if indexing == "xy" and len(xi) > 1 else range(len(xi))
    grids: Any = [
        as_array(x).reshape([-1 if i == axis else 1 for i in range(len(xi))]) for x, axis in zip(xi, axes)
    ]
    grids = grids if sparse else np.broadcast_arrays(*grids)
    return tuple(grid.copy() if copy else grid for grid in grids)
