"""The matrix product, to which every contraction is lowered."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from chunkdiff.primitives.rearrange import Transpose, cast, index, reshape, unbroadcast
from chunkdiff.primitives.traced import Primitive, Value, all_finite, bind, detach

_REDO_BLOCK = 1 << 20  # products held at once while entries are redone


@dataclass(slots=True, unsafe_hash=True)
class Matmul(Primitive):
    """`a @ b` for operands of one dtype and at least two axes.

    An operand marked as a tangent keeps its zeros, even against an infinity or a NaN.
    """

    left_is_tangent: bool = False
    right_is_tangent: bool = False
    is_simple = True

    def evaluate(self, a: Any, b: Any) -> Any:
        out = a @ b
        if (self.left_is_tangent or self.right_is_tangent) and not all_finite(out):
            self._redo(out, a, b)
        return out

    def _redo(self, out: np.ndarray, a: np.ndarray, b: np.ndarray) -> None:
        a = np.broadcast_to(a, out.shape[:-2] + a.shape[-2:])
        b = np.broadcast_to(b, out.shape[:-2] + b.shape[-2:]).swapaxes(-1, -2)
        entries = np.argwhere(~np.isfinite(out))
        for block in np.array_split(entries, 1 + len(entries) * a.shape[-1] // _REDO_BLOCK):
            *batch, i, j = block.T
            left, right = a[(*batch, i)], b[(*batch, j)]
            dead = ((left == 0) & self.left_is_tangent) | ((right == 0) & self.right_is_tangent)
            out[(*batch, i, j)] = np.where(dead, 0, left * right).sum(-1)

    def _derivative(self, tangent_left: bool, other: int, args: Sequence[Value], out: Value) -> "Matmul":
        """The product of a tangent with operand `other`."""
        inherited = self.right_is_tangent if other else self.left_is_tangent
        # A finite result had finite operands, unless a tangent's zeros hid them.
        is_finite = type(out) is np.ndarray and all_finite(out)
        if is_finite and not inherited and (self is _PLAIN or all_finite(args[other])):
            return _PLAIN
        return Matmul(True, inherited) if tangent_left else Matmul(inherited, True)

    def push(self, operand: int, tangent: Value, args: Sequence[Value], out: Value) -> Value:
        *batch, rows, columns, lanes = tangent.shape
        if operand == 1:
            wide = reshape(tangent, (*batch, rows, columns * lanes))
            product = bind(self._derivative(False, 0, args, out), args[0], wide)
        elif lanes == 1:
            product = bind(
                self._derivative(True, 1, args, out), reshape(tangent, tangent.shape[:-1]), args[1]
            )
        else:
            for_each_row = flipped(args[1])
            if len(for_each_row.shape) > 2:
                for_each_row = index(for_each_row, (..., None, slice(None), slice(None)))
            product = bind(self._derivative(False, 1, args, out), for_each_row, tangent)
        return reshape(product, (*out.shape, lanes))

    def pull(self, operand: int, cotangent: Value, args: Sequence[Value], out: Value) -> Value:
        # Only the value is looked at: what an infinite tangent spoils is recomputed forward.
        product = self._derivative(operand == 0, 1 - operand, args, detach(out) if self is _PLAIN else out)
        a, b = (cotangent, flipped(args[1])) if operand == 0 else (flipped(args[0]), cotangent)
        return unbroadcast(bind(product, a, b), args[operand].shape)


_PLAIN, _FLIP = Matmul(), Transpose((1, 0))


def flipped(x: Value) -> Value:
    """`x` with its last two axes swapped."""
    if type(x) is np.ndarray:
        return x.mT
    last = len(x.shape) - 1
    return bind(_FLIP if last == 1 else Transpose((*range(last - 1), last, last - 1)), x)


def matmul(a: Value, b: Value) -> Value:
    """`a @ b` as NumPy means it, for vectors and for any dtypes too."""
    left, right = a.shape, b.shape
    if not left or not right or left[-1] != right[-2 if len(right) > 1 else 0]:
        raise ValueError(f"matmul: shapes {a.shape} and {b.shape} do not align")
    if a.dtype is not b.dtype:
        dtype = np.result_type(a.dtype, b.dtype)
        a, b = cast(a, dtype), cast(b, dtype)
    if len(right) == 1:
        b = reshape(b, (*right, 1))
        return reshape(bind(_PLAIN, reshape(a, (1, *left)) if len(left) == 1 else a, b), left[:-1])
    if len(left) == 1:
        return reshape(bind(_PLAIN, reshape(a, (1, *left)), b), (*right[:-2], right[-1]))
    return bind(_PLAIN, a, b)
