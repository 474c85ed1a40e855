"""Turn a stage's instructions into the executor's words."""

import numpy as np

from chunkdiff.compiler.lowering.instructions import Instruction, Loop, turning
from chunkdiff.compiler.lowering.schedule import Stage, row_axis
from chunkdiff.compiler.lowering.views import Axis, Buffer, View, merged_axes
from chunkdiff_kernels.executor import layout, scalars
from chunkdiff_kernels.native.memory import data_address
from chunkdiff_kernels.native.vectors import VECTOR

_NUMBERS = {dtype: np.array([1, -1], dtype) for dtype in map(np.dtype, "df")}
_ONE, _MINUS_ONE = -1, -2
# Each formula as a scalar operation: its code, and the operands that serve as a, x, b and y.
_AS_SCALAR = {
    "add": (scalars.MIX, _ONE, 1, _ONE, 2),
    "subtract": (scalars.MIX, _ONE, 1, _MINUS_ONE, 2),
    "multiply_add": (scalars.MIX, 1, 2, _ONE, 3),
    "mix": (scalars.MIX, 1, 2, 3, 4),
    "copy": (scalars.MULTIPLY_TWICE, _ONE, 1, _ONE, _ONE),
    "multiply": (scalars.MULTIPLY_TWICE, 1, 2, _ONE, _ONE),
    "multiply_twice": (scalars.MULTIPLY_TWICE, 1, 2, 3, _ONE),
    "divide": (scalars.DIVIDE, 1, 2, _ONE, _ONE),
    "scale": (scalars.SCALE, 1, 2, _ONE, _ONE),
    "gate": (scalars.GATE, 1, 2, _ONE, _ONE),
}
_SHORT_ROW = 512  # bytes


def encode(stage: Stage, cut: set[Buffer]) -> np.ndarray:
    words: list[int] = []
    run: list[int] = []
    run_dtype = None
    for instruction in stage.instructions:
        shape, steps = instruction.shape, [view.step for view in instruction.views]
        if stage.in_rows:
            axis = row_axis(instruction)
            shape = (*shape[:axis], stage.tile, *shape[axis + 1 :])
            steps = [0 if view.buffer in cut else view.strides[axis] for view in instruction.views]
        axes = [] if shape == (1,) else _nest(instruction, shape)
        formula = instruction.loop.formula
        operation = _as_scalar(instruction, axes) if formula and len(axes) < 2 and not any(steps) else None
        if run and (operation is None or formula[1] != run_dtype):  # type: ignore[index]
            words += _scalar_run(run, run_dtype)
            run = []
        if operation is None:
            words += _call(instruction, *_best_loop(instruction, axes), steps)
        else:
            run += operation
            run_dtype = formula[1]  # type: ignore[index]
    return np.array(words + _scalar_run(run, run_dtype) if run else words, np.int64)


def _reference(view: View) -> int:
    buffer = view.buffer
    return (buffer.base << layout.BASE_SHIFT) + buffer.offset + view.offset  # type: ignore[operator]


def _nest(instruction: Instruction, shape: tuple[int, ...]) -> list[Axis]:
    """The axes, from the outermost loop to the innermost."""
    strides = [view.strides for view in instruction.views]
    long = [axis for axis, length in enumerate(shape) if length > 1]
    if len(long) < 2:
        return merged_axes(shape, strides)
    order = (*instruction.written, *range(len(strides)))
    leader = max(order, key=lambda i: sum([strides[i][axis] != 0 for axis in long]))
    axes = merged_axes(shape, strides, leader)
    for place in range(1, min(instruction.loop.axes, len(axes) - 1) + 1):
        longest = max(axes[:-place], key=lambda axis: axis[0])
        # A very short loop is all overhead.
        if axes[-place][0] < (4 if place == 1 else 12) and longest[0] >= 4 * axes[-place][0]:
            axes.remove(longest)
            axes.insert(len(axes) + 1 - place, longest)
    return axes


def _best_loop(instruction: Instruction, axes: list[Axis]) -> tuple[Loop, list[Axis]]:
    loop = instruction.loop
    if loop.on_rows and axes and axes[-1][1] == (8, 8):
        return loop.on_rows, axes
    if loop.formula and loop.formula[0] == "copy" and len(axes) > 1:
        dtype = loop.formula[1]
        across, along = (next((a for a in axes if a[1][i] == dtype.itemsize), None) for i in (0, 1))
        if across and along and across is not along and across[1][1] and min(across[0], along[0]) > 2:
            outer = [a for a in axes if a not in (across, along)]
            return turning("transpose", dtype), [*outer, along, across]
    return loop, axes


def _call(instruction: Instruction, loop: Loop, axes: list[Axis], tile_steps: list[int]) -> list[int]:
    count = len(instruction.views)
    axes = axes[::-1] + [(1, (0,) * count)] * (loop.axes - len(axes))
    inner, outer = axes[: loop.axes], axes[loop.axes :]
    words = [0, loop.function, loop.data, count, len(outer), 0, 0]
    for view, step in zip(instruction.views, tile_steps):
        words += (_reference(view), step)
    for length, strides in outer:
        words += (length, *strides)
    words[layout.SIZES_AT] = 8 * len(words)
    words += (*[length for length, _ in inner], *instruction.sizes)
    words[layout.STEPS_AT] = 8 * len(words)
    words += (*[stride for _, strides in inner for stride in strides], *instruction.steps)
    words[layout.LENGTH] = 8 * len(words)
    return words


def _as_scalar(instruction: Instruction, axes: list[Axis]) -> list[int] | None:
    name, dtype = instruction.loop.formula  # type: ignore[misc]
    if name not in _AS_SCALAR:
        return None
    code, a, x, b, y = _AS_SCALAR[name]
    if axes:
        length, strides = axes[0]
        strides, size = (*strides, 0, 0), dtype.itemsize
        a, x = (x, a) if strides[a] else (a, x)
        b, y = (y, b) if strides[b] else (b, y)
        scales_a_row = (strides[0], strides[a], strides[x], strides[b]) == (size, 0, size, 0)
        if length * size > _SHORT_ROW or not scales_a_row:
            return None
        if code == scalars.MIX and strides[y] == size:
            target = instruction.views[0]
            is_own = (
                target.buffer.base in (layout.SHARED, layout.PRIVATE) and target.buffer.size == length * size
            )
            code = scalars.PADDED + length if is_own and 8 < length * size <= VECTOR else length * size
        elif name in ("copy", "multiply"):
            code = -length * size
        else:
            return None
    numbers = data_address(_NUMBERS[dtype])
    references = [*map(_reference, instruction.views), numbers + dtype.itemsize, numbers]
    return [code, references[0], references[a], references[x], references[b], references[y]]


def _scalar_run(operations: list[int], dtype: np.dtype | None) -> list[int]:
    table, head = scalars.table_of(np.reshape(operations, (-1, 6))), 8 * layout.INSTRUCTION_WORDS
    function = scalars.scalar_loop(dtype).address
    return [head + 8 + table.nbytes, function, 0, 0, 0, head, head + 8, len(table), *table.ravel().tolist()]
