"""NumPy's two protocols: `__array_ufunc__` and `__array_function__`."""

import functools
import inspect
import itertools
import math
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
from chunkdiff.face.functions.arguments import as_array, as_dual, axes_of, converted, setting
from chunkdiff.face.registry import HANDLERS, full_name, implements
from chunkdiff.primitives import ELEMENTWISE, ScatterAdd, bind, broadcast, cast, positions, reshape

_NO_VALUE = np._NoValue  # type: ignore[attr-defined]  # what NumPy passes on for a keyword that was left out
_FOLDS: dict[str, dict[Any, Any]] = {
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

    # Fixed counts of operands make the calls cheaper.
    def of_one(x: Any) -> Any:
        return wrap(bind(primitive, unwrap(x)))

    def of_two(x: Any, y: Any) -> Any:
        return wrap(bind(primitive, unwrap(x), unwrap(y)))

    def of_many(*args: Any) -> Any:
        return wrap(bind(primitive, *map(unwrap, args)))

    count = len(primitive.rule.slopes)
    return of_one if count == 1 else of_two if count == 2 else of_many


for _function in ELEMENTWISE:
    if isinstance(_function, np.ufunc):
        HANDLERS.setdefault(_function, light.handler(_function, elementwise(_function)))
_power, _square = HANDLERS[np.power], HANDLERS[np.square]


@implements(np.power)
def power(x: Any, y: Any) -> Any:
    squares = type(y) in (int, float) and y == 2 and isinstance(x, DualArray) and x.dtype.kind == "f"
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
    casting = "unsafe" if method.startswith(("reduce", "accumulate")) else options.pop("casting", "same_kind")
    if method in _FOLDS:
        result = _fold(ufunc, method, *inputs, **options)
    elif method == "reduceat":
        result = _reduce_at(ufunc, *inputs, **options)
    else:
        if method == "outer":
            left, right = map(as_array, inputs)
            inputs = left.reshape(left.shape + (1,) * right.ndim), right
        result = _call(ufunc, inputs, outs, casting, **options)
    if outs is None:
        return result
    if len(outs) == 1:
        return store(outs[0], result, casting)
    return tuple(each if out is None else store(out, each, casting) for out, each in zip(outs, result))


def _call(
    ufunc: np.ufunc,
    inputs: Any,
    outs: Any,
    casting: str,
    where: Any = True,
    dtype: Any = None,
    order: str = "K",
    subok: bool = True,  # duals have no subclasses to keep or drop
    **options: Any,
) -> Any:
    if options and ufunc.signature is None:
        raise TypeError(f"{full_name(ufunc)} does not take {', '.join(options)}= with a dual")
    if dtype is not None and np.dtype(dtype).kind != "b":
        inputs = [
            x if type(x) in (int, float) else wrap(converted(unwrap_array(x), dtype, casting)) for x in inputs
        ]
    if where is True:
        result = HANDLERS[ufunc](*inputs, **options)
    elif ufunc.nout > 1:
        raise TypeError(f"{full_name(ufunc)} does not take where= with a dual")
    else:
        with np.errstate(all="ignore"):  # NumPy would not compute the entries that are left out
            result = HANDLERS[ufunc](*inputs)
        kept = as_array(outs[0]) if outs else np.zeros((), result.dtype)
        result = np.where(where, result, kept)
    return result if order == "K" or not result.ndim else np.copy(result, order)  # type: ignore[call-overload]


def _fold(ufunc: np.ufunc, method: str, array: Any, axis: Any = 0, dtype: Any = None, **options: Any) -> Any:
    x: Any = as_dual(array)
    if ufunc in (np.add, np.multiply):
        return _FOLDS[method][ufunc](x, axis=axis, dtype=dtype, **options)
    x = x if dtype is None else x.astype(dtype)
    if ufunc in _FOLDS[method]:
        return _FOLDS[method][ufunc](x, axis=axis, **options)
    keepdims, initial = options.pop("keepdims", False), options.pop("initial", None)
    if options.pop("where", True) is not True or options:
        raise TypeError(f"{full_name(ufunc)}.{method} does not take where= with a dual")
    axes = axes_of(x, axis)
    lines = np.moveaxis(x, axes, range(len(axes)))
    shape = lines.shape[len(axes) :]
    rows = list(lines.reshape(math.prod(lines.shape[: len(axes)]), *shape))
    if not rows and initial is None:
        return getattr(ufunc, method)(
            np.zeros(x.shape, x.dtype), axis, **{"keepdims": True} if keepdims else {}
        )
    if method == "accumulate":
        return np.stack(list(itertools.accumulate(rows, ufunc)), axis)
    if initial is not None:
        rows.insert(0, np.broadcast_to(as_array(initial).astype(x.dtype), shape))
    result = functools.reduce(ufunc, rows[1:], rows[0].copy())
    return np.expand_dims(result, axes) if keepdims else result


def _reduce_at(ufunc: np.ufunc, array: Any, indices: Any, axis: int = 0, dtype: Any = None) -> Any:
    rows, starts = np.moveaxis(as_array(array), axis, 0), [int(i) for i in setting(indices, "an index")]
    if not all(0 <= start < len(rows) for start in starts):
        raise IndexError(f"an index of {full_name(ufunc)}.reduceat is out of bounds")
    bounds = itertools.pairwise([*starts, len(rows)])
    return np.stack([ufunc.reduce(rows[i : max(j, i + 1)], dtype=dtype) for i, j in bounds], axis)


def _at(ufunc: np.ufunc, target: Any, key: Any, *operands: Any) -> None:
    key = setting(key, "an index")
    if not isinstance(target, DualArray):
        use = f"{full_name(ufunc)}.at on a plain array"
        return ufunc.at(target, key, *[plain(x, use, "make it with `np.zeros(n, like=x)`") for x in operands])
    where = np.asarray(positions(target.shape)[key])
    values = [broadcast(unwrap_array(x), where.shape) for x in operands]
    if ufunc in (np.add, np.subtract):
        amounts = cast(values[0], np.result_type(values[0].dtype, target.dtype))
        sums = reshape(bind(ScatterAdd(target.size), amounts, where), target.shape)
        store(target, HANDLERS[ufunc](target, sums), "unsafe")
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


def store(out: Any, result: Any, casting: Any = "same_kind") -> Any:
    """Write `result` to `out`, as NumPy's `out=` and `+=` do."""
    if not np.can_cast(result.dtype, out.dtype, casting):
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
    out = None
    if options:
        out = options.pop("out", None)
        options = {name: option for name, option in options.items() if option is not _NO_VALUE}
    if len(args) > 1 and len(args) > (place := place_of_out(function)):
        out, args = args[place], (*args[:place], *args[place + 1 :])
    result = handler(*args, **options)
    return result if out is None else store(out[0] if type(out) is tuple else out, result)


@functools.cache
def place_of_out(function: Any) -> Any:
    """Where `out` stands among the positional arguments, which handlers take without it."""
    if function in (np.dot, np.concatenate):  # written in C, and before NumPy 2.4 without a signature
        return 2
    try:
        parameters = inspect.signature(function).parameters
    except ValueError:
        return math.inf
    positional = [name for name, each in parameters.items() if each.kind is not each.KEYWORD_ONLY]
    return positional.index("out") if "out" in positional else math.inf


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
