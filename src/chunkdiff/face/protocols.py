"""NumPy's two protocols: `__array_ufunc__` and `__array_function__`."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from chunkdiff.face import light
from chunkdiff.face.array import (
    DualArray,
    is_differentiated,
    lost_derivative,
    plain,
    unwrap,
    unwrap_array,
    wrap,
    wrap_array,
)
from chunkdiff.face.registry import HANDLERS, full_name, implements
from chunkdiff.primitives import ELEMENTWISE, ScatterAdd, bind, broadcast, cast, positions, reshape

_FOLDS = {
    "reduce": {
        np.add: np.sum,
        np.multiply: np.prod,
        np.maximum: np.max,
        np.minimum: np.min,
        np.fmax: np.nanmax,
        np.fmin: np.nanmin,
        np.logical_or: np.any,
        np.logical_and: np.all,
    },
    "accumulate": {np.add: np.cumsum, np.multiply: np.cumprod},
}


def elementwise(function: Callable[..., Any]) -> Callable[..., Any]:
    """The handler of a function in the rule table."""
    primitive = ELEMENTWISE[function]
    return lambda *args: wrap(bind(primitive, *map(unwrap, args)))


HANDLERS.update({f: light.handler(f, elementwise(f)) for f in ELEMENTWISE if isinstance(f, np.ufunc)})
_power, _square = HANDLERS[np.power], HANDLERS[np.square]


@implements(np.power)
def power(x: Any, y: Any) -> Any:
    squares = type(y) in (int, float) and y == 2 and x.dtype.kind == "f"
    return _square(x) if squares else _power(x, y)


def array_ufunc(self: DualArray, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
    handler = HANDLERS.get(ufunc)
    if handler is None:
        return _without_rule(getattr(ufunc, method), full_name(ufunc), inputs, options)
    if method == "__call__" and not options:
        return handler(*inputs)
    outs = options.pop("out", None)
    if method == "at":
        return _at(ufunc, *inputs)
    if method in _FOLDS:
        result = _fold(ufunc, method, *inputs, **options)
    elif method == "outer":
        left, right = map(unwrap_array, inputs)
        result = _call(ufunc, (reshape(left, left.shape + (1,) * len(right.shape)), right), outs, **options)
    elif method == "__call__":
        result = _call(ufunc, inputs, outs, **options)
    else:
        return _without_rule(
            getattr(ufunc, method), f"{full_name(ufunc)}.{method}", inputs, options | {"out": outs}
        )
    if outs is None:
        return result
    if len(outs) == 1:
        return store(outs[0], result)
    return tuple(each if out is None else store(out, each) for out, each in zip(outs, result))


def _call(
    ufunc: np.ufunc, inputs: Any, outs: Any, where: Any = True, dtype: Any = None, **options: Any
) -> Any:
    if dtype is not None and np.dtype(dtype).kind != "b":
        inputs = [wrap(cast(unwrap(x), np.dtype(dtype))) for x in inputs]
    defaults = {"casting": "same_kind", "order": "K", "subok": True}
    changed = {
        name: option for name, option in options.items() if name not in defaults or option != defaults[name]
    }
    if changed and ufunc.signature is None:
        raise TypeError(f"{full_name(ufunc)} does not take {', '.join(changed)}= with a dual")
    result = HANDLERS[ufunc](*inputs, **changed)
    if where is True:
        return result
    return np.where(where, result, outs[0] if outs else np.zeros((), result.dtype))


def _fold(ufunc: np.ufunc, method: str, x: Any, axis: Any = 0, dtype: Any = None, **options: Any) -> Any:
    x = x if dtype is None else wrap(cast(unwrap(x), np.dtype(dtype)))
    if ufunc in _FOLDS[method]:
        return _FOLDS[method][ufunc](x, axis=axis, **options)
    keepdims = options.pop("keepdims", False)
    if options or isinstance(axis, tuple):
        raise TypeError(f"{full_name(ufunc)}.{method} takes one axis and no {', '.join(options)} with a dual")
    rows = np.ravel(x) if axis is None else np.moveaxis(x, axis, 0)
    if method == "reduce":
        result = functools.reduce(ufunc, rows[1:], np.positive(rows[0]))
        return np.expand_dims(result, tuple(range(x.ndim)) if axis is None else axis) if keepdims else result
    running = [rows[0]]
    for row in rows[1:]:
        running.append(ufunc(running[-1], row))
    return np.stack(running, axis)


def _at(ufunc: np.ufunc, target: Any, key: Any, *operands: Any) -> None:
    if not isinstance(target, DualArray):
        use = f"{full_name(ufunc)}.at on a plain array"
        return ufunc.at(target, key, *[plain(x, use, "make it with `np.zeros(n, like=x)`") for x in operands])
    where = np.asarray(positions(target.shape)[key])
    values = [broadcast(unwrap_array(x), where.shape) for x in operands]
    if ufunc in (np.add, np.subtract):
        sums = reshape(bind(ScatterAdd(target.size), values[0], where), target.shape)
        store(target, HANDLERS[ufunc](target, sums))
        return None
    # Apply each entry's first update, then each entry's second, and so on.
    flat, waiting = where.ravel(), np.arange(where.size)
    operands = tuple(wrap_array(reshape(value, flat.shape)) for value in values)
    while waiting.size:
        firsts = np.unique(flat[waiting], return_index=True)[1]
        turn, waiting = waiting[firsts], np.delete(waiting, firsts)
        entries = np.unravel_index(flat[turn], target.shape)
        target[entries] = ufunc(target[entries], *[operand[turn] for operand in operands])
    return None


def store(out: Any, result: Any) -> Any:
    """Write `result` to `out`, as NumPy's `out=` and `+=` do."""
    if not np.can_cast(result.dtype, out.dtype, "same_kind"):
        raise TypeError(f"cannot store a result of {result.dtype} in an array of {out.dtype}")
    if result.shape != out.shape and np.broadcast_shapes(result.shape, out.shape) != out.shape:
        raise ValueError(f"a result of shape {result.shape} does not fit an output of shape {out.shape}")
    if not isinstance(out, DualArray):
        result = plain(
            result, "updating a plain array in place", "write `a = a + x`, or start from `np.zeros_like(x)`"
        )
    out[...] = result
    return out


def array_function(self: DualArray, function: Any, types: Any, args: Any, options: dict[str, Any]) -> Any:
    handler = HANDLERS.get(function)
    if handler is None:
        return _without_rule(function, full_name(function), args, options)
    out = options.pop("out", None)
    result = handler(*args, **options)
    return result if out is None else store(out, result)


def _without_rule(function: Any, name: str, args: Any, options: dict[str, Any]) -> Any:
    """Run a function that has no rule, which is right if no operand has a derivative."""

    def strip(x: Any) -> Any:
        if type(x) in (list, tuple):
            return type(x)(map(strip, x))
        if isinstance(x, DualArray) and is_differentiated(value := unwrap(x)):
            raise lost_derivative(
                value, f"{name}, which has no rule,", "give it one with `chunkdiff.custom_rule`"
            )
        return plain(x) if isinstance(x, DualArray) else x

    outs = options.pop("out", None)
    result = function(*map(strip, args), **{key: strip(option) for key, option in options.items()})
    return result if outs is None else store(outs[0] if type(outs) is tuple else outs, result)
