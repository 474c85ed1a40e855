"""Lower the operations that move entries by a table of positions."""

import functools
import math
from collections.abc import Sequence

import numpy as np

from chunkdiff.compiler.lowering.instructions import Code, Instruction, Loop
from chunkdiff.compiler.lowering.views import Buffer, View, as_strides, constant_view
from chunkdiff.compiler.operations import Place
from chunkdiff.primitives import Shape
from chunkdiff_kernels.executor.layout import START
from chunkdiff_kernels.executor.moves import move_loop


@functools.cache
def _loop(name: str, dtype: np.dtype) -> Loop:
    return Loop(move_loop(name, dtype).address, cost=0.8)


def by_index(
    code: Code,
    name: str,
    views: tuple[View, View, View],
    shape: Shape,
    axis: tuple[int, int],
    dtype: np.dtype,
) -> None:
    """take or scatter, for the views (result, source, index) and the indexed axis's length and stride."""
    operands = (*views, code.status(len(shape)))
    code.add(Instruction(_loop(name, dtype), shape, operands, is_pure=False, sizes=axis[:1], steps=axis[1:]))


def _fills(places: Sequence[Place], size: int) -> bool:
    """Whether `places` take each of `size` positions just once, in even steps."""
    if sum(math.prod(place.shape) for place in places) != size:
        return False
    taken = np.zeros(size, bool)
    for place in places:
        even = _even_steps(place)
        if even is None:
            return False
        np.ndarray(place.shape, bool, taken, *even)[...] = True
    return bool(taken.all())


def _even_steps(place: Place) -> tuple[int, list[int]] | None:
    even = as_strides(place.table)
    if even is None:
        return None
    steps = [0] * (len(place.shape) - len(even[1])) + even[1]
    return place.offset + even[0], [(a + b) * (n > 1) for a, b, n in zip(place.strides, steps, place.shape)]


def assemble(code: Code, flat: View, size: int, parts: Sequence[tuple[Place, View]], dtype: np.dtype) -> None:
    """Fill `flat`, a view of `size` entries, with the sum of the parts."""
    unit, sample_stride = flat.strides
    places = [place for place, _ in parts]
    copied = next((count for count in (1, len(parts)) if parts and _fills(places[:count], size)), 0)
    if not copied:
        code.fill(flat, 0, (size, code.tile), dtype)
    evens = [_even_steps(place) for place in places]
    # In the order of their columns, neighbouring copies become one.
    for i in [*sorted(range(copied), key=lambda i: evens[i] or ()), *range(copied, len(parts))]:
        (place, source), even = parts[i], evens[i]
        shape = (*place.shape, code.tile)
        offset, steps = even or (place.offset, place.strides)
        target = flat.strided([*[unit * step for step in steps], sample_stride], unit * offset)
        if even is None:
            table = constant_view(place.table).padded(len(shape))
            by_index(code, "scatter", (target, source.padded(len(shape)), table), shape, (size, unit), dtype)
        elif i < copied:
            code.copy(target, source, shape, dtype)
        else:
            code.accumulate(target, source, shape, dtype)


def spread(
    code: Code,
    target: View,
    shape: Shape,
    weight: View,
    runs: View,
    firsts: np.ndarray,
    run: int,
    dtype: np.dtype,
) -> None:
    """Add weighted runs of columns to `target`, whose `shape` ends in the lanes of the pass."""
    rank = len(shape)
    runs = runs.padded(rank + 2)
    views = [
        target.strided((*target.strides[: rank - 1], 0)),
        runs.strided(runs.strides[:rank]),
        *[view.strided(view.padded(rank + 1).strides[:rank]) for view in (weight, constant_view(firsts))],
        View(Buffer(0, START), 0, (0,) * rank),
    ]
    outer, sizes = (*shape[:-1], firsts.shape[-1]), (run, shape[-1])
    code.add(Instruction(_loop("spread", dtype), outer, views, (0,), False, sizes, (runs.strides[rank],)))
