"""Where a node's entries lie in memory.

Every view has one more axis than its node, last, for the samples of a batch. An axis along which
nothing changes has stride 0, so what is the same for all samples, or all rows, is computed once.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

from chunkdiff.primitives import Shape
from chunkdiff_kernels.executor.layout import ABSOLUTE
from chunkdiff_kernels.native.jit import SETTINGS
from chunkdiff_kernels.native.memory import data_address

BOUNDSCHECK = bool(SETTINGS.BOUNDSCHECK)


@dataclass(slots=True, eq=False)
class Buffer:
    size: int
    """In bytes."""
    base: int | None = None
    """None until the buffer is given a place in scratch memory."""
    offset: int = 0
    array: np.ndarray | None = None
    """What keeps a constant alive."""


class View(NamedTuple):
    buffer: Buffer
    offset: int
    strides: tuple[int, ...]
    step: int = 0
    """Bytes for each column before the current pass."""

    def padded(self, rank: int) -> "View":
        """Broadcast to `rank` axes."""
        missing = rank - len(self.strides)
        return self.strided((0,) * missing + self.strides) if missing else self

    def strided(self, strides: Sequence[int], shift: int = 0) -> "View":
        return View(self.buffer, self.offset + shift, tuple(strides), self.step)

    def check_bounds(self, shape: Shape) -> None:
        """numba cannot check raw addresses, so NUMBA_BOUNDSCHECK has each instruction checked with this."""
        buffer, spans = self.buffer, [stride * (length - 1) for stride, length in zip(self.strides, shape)]
        if 0 in shape or not (buffer.size or buffer.array is not None):
            return
        ends = (0, buffer.size) if buffer.array is None else np.lib.array_utils.byte_bounds(buffer.array)
        low, high = (
            buffer.offset + self.offset + sum(map(end, spans, [0] * len(spans))) for end in (min, max)
        )
        if not ends[0] <= low <= high < ends[1]:
            raise IndexError(f"a view of shape {shape} and strides {self.strides} leaves its buffer")

    def indexed(self, key: tuple[Any, ...], shape: Shape) -> "View":
        """`key` is a basic index into the first axes, which have `shape`."""
        strides, shift, axis = [], 0, 0
        for part in key:
            if part is None:
                strides.append(0)
            elif part is ...:
                skipped = len(shape) - sum(each is not None for each in key) + 1
                strides += self.strides[axis : axis + skipped]
                axis += skipped
            else:
                if type(part) is slice:
                    chosen = range(shape[axis])[part]
                    strides.append(self.strides[axis] * chosen.step if len(chosen) > 1 else 0)
                    shift += self.strides[axis] * chosen.start if chosen else 0
                else:
                    shift += self.strides[axis] * (part % shape[axis])
                axis += 1
        return self.strided((*strides, *self.strides[axis:]), shift)

    def reshaped(self, before: Shape, after: Shape) -> "View | None":
        """None if the entries would have to move."""
        if 0 in after:
            return self.strided((0,) * (len(after) + 1))
        runs = [[length, step[0]] for length, step in merged_axes(before, [self.strides])]
        strides = [self.strides[-1]]
        for length in reversed(after):
            if length == 1:
                strides.append(0)
                continue
            run = runs[-1]
            if run[0] % length:
                return None
            strides.append(run[1])
            run[:] = run[0] // length, run[1] * length
            if run[0] == 1:
                runs.pop()
        return self.strided(strides[::-1])


Axis = tuple[int, tuple[int, ...]]  # a length, and each operand's stride


def merged_axes(shape: Shape, strides: Sequence[tuple[int, ...]], leader: int | None = None) -> list[Axis]:
    """The axes longer than 1, with those that run on joined. A `leader` sorts them by its strides."""
    axes = [axis for axis in zip(shape, zip(*strides)) if axis[0] != 1]
    if len(axes) < 2:
        return axes
    if leader is not None:
        axes.sort(key=lambda axis: -abs(axis[1][leader]))
    merged = axes[:1]
    for length, steps in axes[1:]:
        if merged[-1][1] == tuple([step * length for step in steps]):
            merged[-1] = (merged[-1][0] * length, steps)
        else:
            merged.append((length, steps))
    return merged


def packed(shape: Shape, itemsize: int, buffer: Buffer | None = None) -> View:
    """A view in C order, of a new buffer by default."""
    strides = []
    for length in reversed(shape):
        strides.append(itemsize if length > 1 else 0)
        itemsize *= length
    return View(buffer or Buffer(itemsize), 0, tuple(strides[::-1]))


def constant_view(array: np.ndarray) -> View:
    strides = [stride if length > 1 else 0 for length, stride in zip(array.shape, array.strides)]
    return View(Buffer(0, ABSOLUTE, data_address(array), array), 0, (*strides, 0))


def array_at(address: int, shape: Shape, strides: Sequence[int], dtype: np.dtype) -> np.ndarray:
    interface = {"data": (address, False), "shape": shape, "strides": tuple(strides), "typestr": dtype.str}
    return np.asarray(SimpleNamespace(__array_interface__=interface | {"version": 3}))


def as_strides(table: np.ndarray) -> tuple[int, list[int]] | None:
    """The first entry and the steps of a table of positions, if it has even steps along each axis."""
    if not table.size or table.min() < 0:
        return None
    first, steps = int(table.flat[0]), []
    for axis, length in enumerate(table.shape):
        differences = np.diff(table, axis=axis) if length > 1 else np.zeros(1, int)
        steps.append(step := int(differences.flat[0]))
        if step != differences.flat[-1] or (differences != step).any():
            return None
    return first, steps
