"""The inner loops of NumPy's and SciPy's ufuncs, from the public fields of `PyUFuncObject`."""

import ctypes
import functools

import numpy as np

from chunkdiff_kernels.native.memory import OBJECT_HEAD

_FUNCTIONS_AT = OBJECT_HEAD + 4 * ctypes.sizeof(ctypes.c_int)


def _word(address: int, index: int) -> int:
    return ctypes.c_int64.from_address(address + 8 * index).value


@functools.cache
def ufunc_loop(ufunc: np.ufunc, dtypes: tuple[np.dtype, ...]) -> tuple[int, int] | None:
    """The address of the loop for these operands and results, and its `data`."""
    functions, data = _word(id(ufunc) + _FUNCTIONS_AT, 0), _word(id(ufunc) + _FUNCTIONS_AT, 1)
    for number, letters in enumerate(ufunc.types):
        if tuple(map(np.dtype, letters.replace("->", ""))) == dtypes and _word(functions, number):
            return _word(functions, number), _word(data, number) if data else 0
    return None
