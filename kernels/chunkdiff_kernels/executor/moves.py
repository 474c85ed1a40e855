"""Loops that convert entries, or move them by an index. They are laid out as those of `formulas`."""

import functools
from typing import Any

import numpy as np

from chunkdiff_kernels.executor.layout import OUT_OF_RANGE
from chunkdiff_kernels.native.jit import LOOP, callback, inlined
from chunkdiff_kernels.native.lanes import mix_rows, scale_row
from chunkdiff_kernels.native.memory import at, words
from chunkdiff_kernels.native.vectors import size_of

NOWHERE = np.iinfo(np.int64).min  # an index whose entry is skipped

REAL: Any = None
SOURCE: Any = None
TO_TRUTH: Any = None
ADDS: Any = None


@inlined
def _row(pointers: int, steps: int, operand: int, operands: int, row: int) -> tuple[int, int]:
    return words(pointers)[operand] + row * words(steps)[operands + operand], words(steps)[operand]


def _cast(pointers: int, sizes: int, steps: int, data: int) -> None:
    count = words(sizes)[0]
    for row in range(words(sizes)[1]):
        (out, out_step), (x, step) = _row(pointers, steps, 0, 2, row), _row(pointers, steps, 1, 2, row)
        if out_step == size_of(REAL) and step == size_of(SOURCE):  # LLVM vectorises this one
            target, source = at(out, REAL), at(x, SOURCE)
            for i in range(count):
                target[i] = REAL(source[i] != 0) if TO_TRUTH else REAL(source[i])
        else:
            for i in range(count):
                entry = at(x + i * step, SOURCE)[0]
                at(out + i * out_step, REAL)[0] = REAL(entry != 0) if TO_TRUTH else REAL(entry)


def _by_index(pointers: int, sizes: int, steps: int, data: int) -> None:
    """out = x[index], or out[index] += x. Operands: out, x, index, status; then the indexed axis."""
    count, length, stride, size = words(sizes)[0], words(sizes)[2], words(steps)[8], size_of(REAL)
    for row in range(words(sizes)[1]):
        (out, out_step), (x, x_step) = _row(pointers, steps, 0, 4, row), _row(pointers, steps, 1, 4, row)
        (indices, step), (status, status_step) = (
            _row(pointers, steps, 2, 4, row),
            _row(pointers, steps, 3, 4, row),
        )
        index = words(indices)[0]
        if step == 0 and out_step == size and x_step == size and 0 <= index < length:
            if ADDS:
                mix_rows(out + index * stride, REAL(1), out + index * stride, REAL(1), x, count * size, REAL)
            else:
                scale_row(out, REAL(1), x + index * stride, count * size, REAL)
            continue
        for i in range(count):
            index = words(indices + i * step)[0]
            if not 0 <= index < length:
                if not -length <= index < 0:
                    if index != NOWHERE:  # direct mode then raises NumPy's IndexError
                        at(status + i * status_step, np.uint8)[0] |= OUT_OF_RANGE
                    continue
                index += length
            if ADDS:
                at(out + i * out_step + index * stride, REAL)[0] += at(x + i * x_step, REAL)[0]
            else:
                at(out + i * out_step, REAL)[0] = at(x + i * x_step + index * stride, REAL)[0]


def _take_bits(pointers: int, sizes: int, steps: int, data: int) -> None:
    """out = x[index] for integers and booleans."""
    length, stride = words(sizes)[2], words(steps)[8]
    for row in range(words(sizes)[1]):
        (out, out_step), (x, x_step) = _row(pointers, steps, 0, 4, row), _row(pointers, steps, 1, 4, row)
        (indices, step), (status, status_step) = (
            _row(pointers, steps, 2, 4, row),
            _row(pointers, steps, 3, 4, row),
        )
        for i in range(words(sizes)[0]):
            index = words(indices + i * step)[0]
            if -length <= index < length:
                at(out + i * out_step, REAL)[0] = at(x + i * x_step + index % length * stride, REAL)[0]
            else:
                at(status + i * status_step, np.uint8)[0] |= OUT_OF_RANGE


def _spread(pointers: int, sizes: int, steps: int, data: int) -> None:
    """Add to each row of lanes the part of a run of columns that this pass covers.

    Operands: the rows, the runs, their weights, their first columns, the first column of the pass.
    Further sizes: of a run, and of a row. Further step: within a run.
    """
    width, lanes, stride, size = words(sizes)[2], words(sizes)[3], words(steps)[10], size_of(REAL)
    start = words(words(pointers)[4])[0]
    for row in range(words(sizes)[1]):
        (out, out_step), (x, x_step) = _row(pointers, steps, 0, 5, row), _row(pointers, steps, 1, 5, row)
        (weights, weight_step), (firsts, step) = (
            _row(pointers, steps, 2, 5, row),
            _row(pointers, steps, 3, 5, row),
        )
        for i in range(words(sizes)[0]):
            first = words(firsts + i * step)[0]
            low, high = max(first, start), min(first + width, start + lanes)
            if low < high:
                target = out + i * out_step + (low - start) * size
                source, weight = (
                    x + i * x_step + (low - first) * stride,
                    at(weights + i * weight_step, REAL)[0],
                )
                if stride == size:
                    mix_rows(target, REAL(1), target, weight, source, (high - low) * size, REAL)
                else:
                    for lane in range(high - low):
                        at(target, REAL)[lane] += weight * at(source + lane * stride, REAL)[0]


def _storage(dtype: np.dtype) -> Any:
    return np.uint8 if dtype.kind == "b" else dtype.type


@functools.cache
def cast_loop(source: np.dtype, target: np.dtype) -> Any:
    name = f"cast_{source.name}_{target.name}"
    return callback(
        _cast, name, LOOP, SOURCE=_storage(source), REAL=_storage(target), TO_TRUTH=target.kind == "b"
    )


@functools.cache
def move_loop(name: str, dtype: np.dtype) -> Any:
    """`name` is take, scatter or spread. Only take serves other dtypes than floats."""
    template = _spread if name == "spread" else _by_index if dtype.kind == "f" else _take_bits
    return callback(template, f"{name}_{dtype.name}", LOOP, REAL=_storage(dtype), ADDS=name == "scatter")
