"""Lower a sum of products to the loop that suits its strides."""

import functools
import math

import numpy as np

from chunkdiff.compiler.lowering.instructions import Code, Instruction, Loop, formula, numpy_loop, varying
from chunkdiff.compiler.lowering.views import Axis, View, array_at, constant_view, merged_axes
from chunkdiff.primitives import Shape
from chunkdiff_kernels.executor.products import product_loop

_SMALL = 1 << 17  # multiplications, below which BLAS's packing does not pay
_FEW = 1 << 12  # entries of a constant that is worth a transposed copy
_NO_AXIS: Axis = (1, (0, 0, 0))


def contract(code: Code, out: View, a: View, b: View, shape: Shape, axis: int, dtype: np.dtype) -> None:
    """out = the sum of a b along `axis` of `shape`."""
    depth, others = shape[axis], (*shape[:axis], 1, *shape[axis + 1 :])
    if 0 in shape:
        return code.fill(out, 0, others, dtype)
    axes = merged_axes(others, [a.strides, b.strides, out.strides], 2)
    if axes and axes[-1][1][0] and not axes[-1][1][1]:
        return contract(code, out, b, a, shape, axis, dtype)
    _, (a_step, b_step, out_step) = axes[-1] if axes else _NO_AXIS
    if a_step and dtype.kind == "f" and (depth < 4 or a_step == b_step == dtype.itemsize):
        code.fill(out, 0, others, dtype)  # the operands go side by side, as the samples of a batch do
        return code.add(Instruction(formula("multiply_add", dtype), shape, (out, a, b, out), is_pure=False))
    if not a_step and abs(b_step) > dtype.itemsize and (turned := _turned(b, shape, axis, dtype)) is not None:
        return contract(code, out, a, turned, shape, axis, dtype)
    columns = axes.pop() if axes and not a_step else _NO_AXIS
    rows = max([each for each in axes if not each[1][1]], default=_NO_AXIS)
    if rows is not _NO_AXIS:
        axes.remove(rows)
    work = rows[0] * depth * columns[0]
    in_rows = columns is _NO_AXIS or b_step == out_step == dtype.itemsize
    is_thin = rows[0] == 1 or columns[0] < 4
    if dtype.kind == "f" and in_rows and work <= (256 if is_thin else _SMALL):
        loop = _own_loop(dtype)
    else:
        loop = numpy_loop(np.matmul, (dtype,) * 3)  # type: ignore[assignment]
        code.calls_blas = True
    views = [view.strided([steps[i] for _, steps in axes]) for i, view in enumerate((a, b, out))]
    steps = (rows[1][0], a.strides[axis], b.strides[axis], columns[1][1], rows[1][2], columns[1][2])
    loop, sizes = loop._replace(cost=10 + work / 16), (rows[0], depth, columns[0])
    return code.add(Instruction(loop, tuple([n for n, _ in axes]), views, (2,), False, sizes, steps))


@functools.cache
def _own_loop(dtype: np.dtype) -> Loop:
    return Loop(product_loop(dtype).address, axes=1)


def _turned(view: View, shape: Shape, axis: int, dtype: np.dtype) -> View | None:
    """A small constant, copied with the summed axis outermost, so that the others are contiguous."""
    shape = varying(shape, [view])
    if view.buffer.array is None or view.step or math.prod(shape) > _FEW:
        return None
    entries = array_at(view.buffer.offset + view.offset, shape, view.strides, dtype)
    copy = constant_view(np.moveaxis(np.moveaxis(entries, axis, 0).copy(), 0, axis))
    copy = copy.strided(copy.strides[:-1])
    return None if copy.strides == view.strides else copy
