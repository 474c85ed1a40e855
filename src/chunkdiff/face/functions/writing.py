"""Functions that write into an array."""

from collections.abc import Callable
from typing import Any

import numpy as np

from chunkdiff.face.array import DualArray, plain, unwrap, unwrap_array, wrap
from chunkdiff.face.functions.arguments import as_operand, setting, truth
from chunkdiff.face.registry import implements
from chunkdiff.primitives import gather, positions


def _assign(name: str, target: Any, key: Any, values: Any) -> None:
    if not isinstance(target, DualArray):
        values = plain(
            values, f"numpy.{name} into a plain array", "make that array with `np.zeros(n, like=x)`"
        )
    target[key] = values


def _write(name: str, target: Any, values: Any, write: Callable[[np.ndarray, np.ndarray], None]) -> None:
    """Let NumPy `write` the positions of `values` into a blank array, then copy the entries that it chose."""
    source, chosen = unwrap_array(values), np.full(target.shape, -1)
    write(chosen, positions(source.shape))
    _assign(name, target, chosen >= 0, wrap(gather(source, chosen[chosen >= 0])))


@implements(np.put)
def put(a: Any, ind: Any, v: Any, mode: Any = "raise") -> None:
    _write("put", a, v, lambda blank, new: np.put(blank, setting(ind, "an index"), new, mode))


@implements(np.put_along_axis)
def put_along_axis(arr: Any, indices: Any, values: Any, axis: int | None) -> None:
    indices = setting(indices, "an index")
    _write("put_along_axis", arr, values, lambda blank, new: np.put_along_axis(blank, indices, new, axis))


@implements(np.putmask)
def putmask(a: Any, /, mask: Any, values: Any) -> None:
    _write("putmask", a, values, lambda blank, new: np.putmask(blank, plain(truth(mask)), new))


@implements(np.place)
def place(arr: Any, mask: Any, vals: Any) -> None:
    _write("place", arr, vals, lambda blank, new: np.place(blank, plain(truth(mask)), new))


@implements(np.fill_diagonal)
def fill_diagonal(a: Any, val: Any, wrap: bool = False) -> None:
    _write("fill_diagonal", a, val, lambda blank, new: np.fill_diagonal(blank, new, wrap))


@implements(np.copyto)
def copyto(dst: Any, src: Any, casting: Any = "same_kind", where: Any = True) -> None:
    src = as_operand(src)
    dtype = np.result_type(src, dst.dtype) if type(src) in (int, float) else src.dtype
    if not np.can_cast(dtype, dst.dtype, casting):
        raise TypeError(f"cannot cast {dtype} to {dst.dtype} according to the rule {casting!r}")
    _assign(
        "copyto", dst, ..., src if where is True else wrap(np.where(truth(where), unwrap(src), unwrap(dst)))
    )
