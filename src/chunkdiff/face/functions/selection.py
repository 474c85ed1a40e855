"""Choosing between values, entry by entry."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from chunkdiff.face.array import plain, unwrap, unwrap_array, wrap
from chunkdiff.face.functions.arguments import as_array, as_dual, as_operand, inspected, truth
from chunkdiff.face.registry import implements
from chunkdiff.primitives import apply, broadcast, dtype_of, gather, positions, stack
from chunkdiff_kernels.rules import piecewise as rules


@implements(np.where)
def where(condition: Any, /, *branches: Any) -> Any:
    mask = truth(condition)
    if len(branches) == 1:
        raise ValueError("either both or neither of x and y should be given")
    return wrap(apply(np.where, mask, *map(unwrap, branches))) if branches else np.where(plain(mask))


# `ndarray.clip` calls a ufunc that has no public name.
@implements(np.clip, np._core.umath.clip)  # type: ignore[attr-defined]
def clip(a: Any, a_min: Any = None, a_max: Any = None, *, min: Any = None, max: Any = None) -> Any:
    if (a_min is not None or a_max is not None) and (min is not None or max is not None):
        raise ValueError("numpy.clip takes a_min and a_max, or min and max, but not both")
    x, low, high = unwrap_array(a), min if a_min is None else a_min, max if a_max is None else a_max
    low, high = (None if bound is None else unwrap(bound) for bound in (low, high))
    if any(dtype_of(each).kind == "f" for each in (x, low, high) if each is not None):
        return wrap(apply(rules.clip, x, -np.inf if low is None else low, np.inf if high is None else high))
    x = x if low is None else np.maximum(x, low)
    return wrap(x if high is None else np.minimum(x, high))


@implements(np.select)
def select(condlist: Sequence[Any], choicelist: Sequence[Any], default: Any = 0) -> Any:
    if not len(condlist) or len(condlist) != len(choicelist):
        raise ValueError("numpy.select needs as many choices as conditions, and at least one")
    choices = [as_operand(each) for each in choicelist]
    result = as_array(default).astype(np.result_type(*choices, as_operand(default)))
    for condition, choice in reversed(list(zip(condlist, choices))):
        if unwrap_array(condition).dtype != bool:
            raise TypeError("the conditions of numpy.select must be boolean")
        result = where(condition, choice, result)
    return result


@implements(np.choose)
def choose(a: Any, choices: Sequence[Any], mode: str = "raise") -> Any:
    options = [as_operand(each) for each in choices]
    dtype, shape = np.result_type(*options), np.broadcast_shapes(*map(np.shape, options))
    table = stack([broadcast(unwrap(as_array(option).astype(dtype)), shape) for option in options])
    return wrap(gather(table, inspected(np.choose, a, positions(table.shape), mode=mode)))


@implements(np.piecewise)
def piecewise(x: Any, condlist: Any, funclist: Sequence[Any], *args: Any, **kw: Any) -> Any:
    x = as_dual(x)
    masks = np.asarray(plain(truth(condlist)))
    if masks.ndim == 0 or (masks.ndim == 1 and x.ndim):
        masks = masks[None]
    if len(funclist) == len(masks) + 1:
        masks = np.concatenate([masks, ~masks.any(0, keepdims=True)])
    if len(funclist) != len(masks):
        raise ValueError("numpy.piecewise needs one function for each condition, or one more")
    points, result = np.atleast_1d(x), as_dual(np.zeros(x.shape or 1, x.dtype))
    for mask, piece in zip(map(np.atleast_1d, masks), funclist):
        if mask.any():
            result[mask] = piece(points[mask], *args, **kw) if callable(piece) else piece
    return result.reshape(x.shape)


@implements(np.nan_to_num)
def nan_to_num(x: Any, copy: bool = True, nan: Any = 0.0, posinf: Any = None, neginf: Any = None) -> Any:
    x = result = as_dual(x)
    if x.dtype.kind == "f":
        top = np.finfo(x.dtype).max
        fills = (nan, top if posinf is None else posinf, -top if neginf is None else neginf)
        for mask, fill in zip((np.isnan(x), x == np.inf, x == -np.inf), fills):
            result = where(mask, as_array(fill).astype(x.dtype), result)
    if copy or not x.ndim:
        return wrap(unwrap(result))
    x[...] = result
    return x
