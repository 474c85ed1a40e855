"""Derivatives through an elementwise rule in one numba call, when everything is a plain array."""

import functools
from collections.abc import Sequence
from types import FunctionType
from typing import Any

import numpy as np

from chunkdiff.modes import exact
from chunkdiff.primitives import ELEMENTWISE, Elementwise, broadcast, cast
from chunkdiff_kernels.direct import push
from chunkdiff_kernels.direct.push import FLOATS, UNFIT
from chunkdiff_kernels.direct.slopes import slope_loop
from chunkdiff_kernels.rules import Rule

_NO_SUSPECTS = np.zeros(0, bool)
_empty, _zeros = np.empty, np.zeros  # NumPy's module is slow to look things up in
# NumPy has vector loops for these and numba has none, which pays for the calls from this many entries.
_VECTORISED = {"d": {"cosh", "exp", "sinh"}, "f": {"cos", "cosh", "exp", "sin", "sinh"}}
_MANY_ENTRIES = 1024


def pushed(
    primitive: Elementwise,
    i: int,
    first: np.ndarray,
    j: int,
    second: np.ndarray,
    primals: Sequence[Any],
    out: Any,
    watched: bool = True,
) -> np.ndarray | None:
    """The tangent of `out` from those of operands i and j, or None for the rare cases that no kernel takes.

    With one tangent, give it twice. If `watched`, entries that leave the range are redone exactly.
    """
    shape, dtype, size = out.shape + first.shape[-1:], out.dtype, out.size
    if i == j and primitive.passes_on[i]:
        fits = first.shape == shape and first.dtype is dtype
        return first if fits else broadcast(cast(first, dtype), shape)
    found = _kernel_for(primitive, i, j, dtype, size > _MANY_ENTRIES, watched)
    if found is None or not size or not shape[-1]:
        return None
    kernel, loop1, loop2, watch, has_suspects, needs_slopes = found
    operands = _slopes_as_operands(primitive, i, j, primals, out) if needs_slopes else primals
    if type(operands[0]) is int or type(operands[-1]) is int:  # the kernel reads floats only
        operands = [float(each) if type(each) is int else each for each in operands]
    tangent = _empty(shape, dtype)
    suspects = _zeros(size, bool) if has_suspects else _NO_SUSPECTS
    items = (first, second, out, *operands, tangent, suspects, FLOATS)
    status = kernel(id(items), loop1, loop2, watch)
    if not status:
        return tangent
    if status == UNFIT:
        arrays = map(np.asarray, (out, *operands), (dtype,) * 4)
        items = (_rows(first, dtype), _rows(second, dtype), *arrays, tangent, suspects, FLOATS)
        status = kernel(id(items), loop1, loop2, watch)
        if status == UNFIT:
            return None  # an equal dtype that is another object, as after pickling
    if not status:
        return tangent
    active = list({i: first, j: second}.items())
    return exact.replay(primitive.rule, primals, active, tangent, suspects.reshape(out.shape))


@functools.cache
def _kernel_for(
    primitive: Elementwise, i: int, j: int, dtype: np.dtype, is_large: bool, watched: bool
) -> tuple[Any, int, int, int, bool, bool] | None:
    """The kernel, its arguments, whether it marks suspects, and whether NumPy must work out its slopes."""
    rule = primitive.rule
    needs_slopes = not rule.jit or (is_large and _is_faster_in_numpy(rule, dtype))
    if len(rule.slopes) > 3 or dtype.char not in "df" or (needs_slopes and any(rule.gates)):
        return None
    if needs_slopes:
        rule, i, j = ELEMENTWISE[np.multiply].rule, 0, int(i != j)
    if watched and rule.replay:
        watch = push.WATCH_CANCELLING if rule.cancels and i != j else push.WATCH_RANGE
    else:
        watch = push.UNGATED if rule.gates[i] is rule.gates[j] is None else push.UNWATCHED
    first, second = slope_loop(rule, i, dtype).address, slope_loop(rule, j, dtype).address if i != j else 0
    return push.push_entry(dtype), first, second, watch, watch > push.UNWATCHED, needs_slopes


def _is_faster_in_numpy(rule: Rule, dtype: np.dtype) -> bool:
    words = {word for slope in rule.slopes if type(slope) is FunctionType for word in slope.__code__.co_names}
    return not words.isdisjoint(_VECTORISED.get(dtype.char, ())) and not any(rule.gates) and not rule.replay


@np.errstate(all="ignore")
def _slopes_as_operands(primitive: Elementwise, i: int, j: int, primals: Sequence[Any], out: Any) -> Any:
    """A product's slopes are its operands, so its loops pass on the slopes that NumPy worked out."""
    first = primitive.factors(i, primals, out)[1]
    second = first if i == j else primitive.factors(j, primals, out)[1]
    return 1.0 if second is None else second, 1.0 if first is None else first


def _rows(tangent: np.ndarray, dtype: np.dtype) -> np.ndarray:
    if tangent.dtype is dtype and (tangent.strides[-1] == dtype.itemsize or tangent.shape[-1] == 1):
        return tangent
    return np.ascontiguousarray(tangent, dtype)
