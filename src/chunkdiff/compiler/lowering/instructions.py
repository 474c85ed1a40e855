"""An instruction: an inner loop, run over a shape, on strided views."""

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from chunkdiff.compiler.lowering.views import BOUNDSCHECK, Buffer, View, constant_view, merged_axes
from chunkdiff.primitives import Shape
from chunkdiff_kernels.executor import layout
from chunkdiff_kernels.executor.elementary import FASTER, elementary_loop
from chunkdiff_kernels.executor.formulas import formula_loop
from chunkdiff_kernels.executor.moves import cast_loop
from chunkdiff_kernels.executor.transposes import SIDE, turning_loop
from chunkdiff_kernels.executor.ufuncs import ufunc_loop
from chunkdiff_kernels.native.vectors import VECTOR

BEFORE, IN_PASSES, AFTER = range(3)
_LARGE_FILL = 1 << 16  # entries, from which threads share one
_CHEAP_UFUNCS = (
    "add",
    "maximum",
    "minimum",
    "absolute",
    "equal",
    "not_equal",
    "less",
    "greater",
    "isinf",
    "sqrt",
)


class Loop(NamedTuple):
    function: int
    data: int = 0
    axes: int = 2
    """How many axes one call covers: NumPy's loops take one."""
    cost: float = 6 / VECTOR
    """Roughly, the nanoseconds for one entry. It decides only whether threads pay."""
    formula: tuple[str, np.dtype] | None = None
    owner: Any = None
    """What keeps the function alive."""
    on_rows: "Loop | None" = None
    """A faster one, for contiguous rows."""


@dataclass(slots=True, eq=False)
class Instruction:
    loop: Loop
    shape: Shape
    views: Sequence[View]
    written: Sequence[int] = (0,)
    is_pure: bool = True
    """Whether it only sets each entry of its result, so that it can run in tiles, and run twice."""
    sizes: tuple[int, ...] = ()
    steps: tuple[int, ...] = ()
    """With `sizes`, the axes that the loop handles by itself."""

    is_first_of_several: bool = False
    """Whether later instructions write over its result."""

    def rows(self) -> tuple[int, int]:
        """Roughly, how many runs of neighbouring entries it covers, and their length."""
        axes = merged_axes(self.shape, [view.strides for view in self.views], 0)
        length = max(self.sizes[1:], default=axes[-1][0] if axes else 1)
        return max(math.prod(self.shape) // length, 1), length

    def cost(self) -> float:
        return 8 + self.loop.cost * math.prod(self.shape)


@functools.cache
def formula(name: str, dtype: np.dtype, status: int = 0) -> Loop:
    return Loop(formula_loop(name, dtype).address, status, formula=None if status else (name, dtype))


@functools.cache
def conversion(source: np.dtype, target: np.dtype) -> Loop:
    same_floats = source == target and source.kind == "f"
    return formula("copy", source) if same_floats else Loop(cast_loop(source, target).address)


def numpy_loop(ufunc: np.ufunc, dtypes: tuple[np.dtype, ...]) -> Loop | None:
    found = ufunc_loop(ufunc, dtypes)
    return Loop(*found, axes=1, cost=0.3 if ufunc.__name__ in _CHEAP_UFUNCS else 2.0) if found else None


def elementwise_loop(ufunc: np.ufunc, dtypes: tuple[np.dtype, ...], entries: int) -> Loop | None:
    loop = numpy_loop(ufunc, dtypes)
    if loop is None or ufunc not in FASTER or dtypes[0] != np.float64 or entries < 8:
        return loop
    return loop._replace(cost=1.0, on_rows=Loop(elementary_loop(ufunc).address, loop.function))


@functools.cache
def turning(name: str, dtype: np.dtype, count: int = 0) -> Loop:
    return Loop(turning_loop(name, dtype).address, count, cost=1.0)


class Code:
    """The instructions before the passes, in each pass, and after them, for `tile` samples at once."""

    def __init__(self, tile: int) -> None:
        self.tile, self.part = tile, BEFORE
        self.parts: tuple[list[Instruction], ...] = ([], [], [])
        self.calls_blas = False
        self.turned: dict[Any, View] = {}
        """Constants that were copied into another layout."""
        self._status = Buffer(0, layout.FLAGS)

    def status(self, rank: int) -> View:
        """The byte in which each sample reports trouble."""
        return View(self._status, 0, (0,) * (rank - 1) + (int(self.tile > 1),))

    def add(self, instruction: Instruction) -> None:
        for view in instruction.views if BOUNDSCHECK else ():
            view.check_bounds(instruction.shape)
        if 0 not in instruction.shape:
            self.parts[self.part].append(instruction)

    def copy(self, target: View, source: View, shape: Shape, dtype: np.dtype, is_pure: bool = True) -> None:
        source = source.padded(len(shape))
        for view in (target, source) if BOUNDSCHECK else ():
            view.check_bounds(shape)
        if source != target and not (is_pure and self._interleaved(target, source, shape, dtype)):
            self.add(Instruction(conversion(dtype, dtype), shape, (target, source), is_pure=is_pure))

    def _interleaved(self, target: View, source: View, shape: Shape, dtype: np.dtype) -> bool:
        """Whether the last instruction wrote the column before `target`, and now writes this one too."""
        code, size = self.parts[self.part], dtype.itemsize
        if not code or code[-1].shape != shape or math.prod(shape) < 8 or dtype.kind != "f":
            return False
        last = code[-1]
        first, *sources = *last.views, source
        count = len(sources)
        if (
            count > SIDE
            or first.strided(first.strides, size * (count - 1)) != target
            or last.is_first_of_several
            or not last.is_pure
        ):
            return False
        length, steps = merged_axes(shape, [view.strides for view in (first, *sources)], 0)[-1]
        if (
            length < 8
            or steps[0] < count * size
            or not {*steps[1:]} <= {0, size}
            or source.buffer is first.buffer
        ):
            return False
        if last.loop != (conversion(dtype, dtype) if count == 2 else turning("interleave", dtype, count - 1)):
            return False
        last.loop, last.views = turning("interleave", dtype, count), (first, *sources)
        return True

    def fill(self, target: View, number: Any, shape: Shape, dtype: np.dtype) -> None:
        views = (target, constant_view(np.array(number, dtype)).padded(len(shape)))
        is_large = math.prod(shape) >= _LARGE_FILL
        self.add(
            Instruction(conversion(dtype, dtype), shape, views, is_pure=is_large, is_first_of_several=True)
        )

    def accumulate(self, target: View, source: View, shape: Shape, dtype: np.dtype) -> None:
        views = (target, target, source.padded(len(shape)))
        self.add(Instruction(formula("add", dtype), shape, views, is_pure=False))


def varying(shape: Shape, views: Sequence[View]) -> Shape:
    """`shape`, cut to length 1 along the axes on which no view changes."""
    if shape == (1,):
        return shape
    return tuple(
        [n if any(steps) or not n else 1 for n, steps in zip(shape, zip(*[v.strides for v in views]))]
    )
