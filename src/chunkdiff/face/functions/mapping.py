"""Functions that call a user's function on parts of an array."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from chunkdiff.face.functions.arguments import as_array
from chunkdiff.face.registry import implements


@implements(np.apply_along_axis)
def apply_along_axis(func1d: Callable[..., Any], axis: int, arr: Any, *args: Any, **kwargs: Any) -> Any:
    arr = as_array(arr)
    axis = normalize_axis_index(axis, arr.ndim)
    lines = np.moveaxis(arr, axis, -1)
    others = lines.shape[:-1]
    # Each result is copied at once, since `func1d` may reuse its buffer.
    results = np.stack([as_array(func1d(lines[i], *args, **kwargs)).copy() for i in np.ndindex(others)])
    added = range(results.ndim - 1)
    shaped = results.reshape(others + results.shape[1:])
    return np.moveaxis(shaped, [len(others) + i for i in added], [axis + i for i in added])


@implements(np.apply_over_axes)
def apply_over_axes(func: Callable[..., Any], a: Any, axes: Any) -> Any:
    a = as_array(a)
    for axis in np.atleast_1d(axes).tolist():
        axis = normalize_axis_index(axis, a.ndim)
        result = func(a, axis)
        if result.ndim not in (a.ndim, a.ndim - 1):
            raise ValueError(
                "the function of numpy.apply_over_axes may remove only the axis that it is given"
            )
        a = result if result.ndim == a.ndim else np.expand_dims(result, axis)
    return a
