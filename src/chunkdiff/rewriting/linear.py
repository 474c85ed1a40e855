"""SciPy's filters and sparse solves, which are linear in their data.

Their matrix is found with one call for each entry of the data. A record does that once.
"""

import functools
import inspect
from collections.abc import Callable
from typing import Any

import numpy as np

from chunkdiff.rewriting import foreign, sparse
from chunkdiff.rewriting.duals import as_array, holds_derivative

Function = Callable[..., Any]

# By subpackage: the names of the operands that may be the data, and the functions.
_LINEAR = [
    ("signal", "in1 in2", "convolve correlate fftconvolve oaconvolve convolve2d correlate2d"),
    ("signal", "x data", "lfilter filtfilt sosfilt sosfiltfilt savgol_filter detrend resample decimate"),
    ("ndimage", "input weights", "convolve convolve1d correlate correlate1d"),
    ("ndimage", "input", "gaussian_filter gaussian_filter1d uniform_filter uniform_filter1d"),
    ("ndimage", "input", "laplace gaussian_laplace sobel prewitt shift zoom rotate map_coordinates"),
    ("sparse", "b", "spsolve spsolve_triangular"),
    ("spatial", "X", "squareform"),
]
_DENSE_FROM = 0.1
_MOST_ENTRIES = 1 << 28  # beyond that, finding the matrix would seem to hang


def _apply(operands: list[str], function: Function, /, *args: Any, **options: Any) -> Any:
    given = inspect.signature(function).bind(*args, **options)
    varied = [name for name, x in given.arguments.items() if holds_derivative(x)]
    if len(varied) != 1 or varied[0] not in operands or given.arguments.get("output") is not None:
        return NotImplemented
    data = as_array(given.arguments[varied[0]])
    if function.__name__ == "squareform" and data.ndim != 1:  # it would check that each unit is symmetric
        return NotImplemented

    def at(values: np.ndarray) -> Any:
        given.arguments[varied[0]] = values
        return foreign.on_plain_values(function, given.args, given.kwargs)

    offset = at(np.zeros(data.shape, data.dtype))  # a padding value makes it affine
    if not isinstance(offset, np.ndarray) or offset.dtype.kind != "f":
        return NotImplemented
    if not 0 < data.size * offset.size <= _MOST_ENTRIES:
        return NotImplemented
    rows, weights = [], []
    for entry in range(data.size):
        unit = np.zeros(data.shape, data.dtype)
        unit.flat[entry] = 1
        column = np.ravel(at(unit) - offset)
        rows.append(np.flatnonzero(column))
        weights.append(column[rows[-1]])
    from scipy.sparse import csc_array

    starts = np.cumsum([0, *map(len, rows)])
    matrix = csc_array((np.concatenate(weights), np.concatenate(rows), starts), (offset.size, data.size))
    is_dense = matrix.nnz > _DENSE_FROM * offset.size * data.size and np.isfinite(data).all()
    result = matrix.toarray() @ data.ravel() if is_dense else sparse.product(matrix, data.ravel())
    return result.reshape(offset.shape) + offset


_FORMS = {
    (package, name): functools.partial(_apply, operands.split())
    for package, operands, names in _LINEAR
    for name in names.split()
}


def form_of(function: Any) -> Function | None:
    """A form takes SciPy's function first, and returns NotImplemented for a call that it does not cover."""
    top, package, *_ = f"{function.__module__}..".split(".")
    return _FORMS.get((package, function.__qualname__)) if top == "scipy" else None
