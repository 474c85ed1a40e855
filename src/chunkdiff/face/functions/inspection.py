"""Functions that only read an array's values, shape or dtype, and have no derivative to give."""

from collections.abc import Callable
from typing import Any

import numpy as np

from chunkdiff.face.array import DualArray, plain, shown, unwrap, unwrap_array, wrap
from chunkdiff.face.functions.arguments import axes_of, floats, truth
from chunkdiff.face.functions.reductions import masked, sum_
from chunkdiff.face.registry import implements
from chunkdiff.primitives import Traced, detach, reduce

implements(np.shape)(lambda a: a.shape if isinstance(a, DualArray) else unwrap_array(a).shape)
implements(np.ndim)(lambda a: a.ndim if isinstance(a, DualArray) else len(unwrap_array(a).shape))


def _on_stand_ins(function: Callable[..., Any], stand_in: Callable[[Any], Any]) -> None:
    def swap(x: Any) -> Any:
        if type(x) in (list, tuple):
            return type(x)(map(swap, x))
        return stand_in(x) if isinstance(x, DualArray) else x

    @implements(function)
    def handler(*args: Any, **options: Any) -> Any:
        return function(*map(swap, args), **{name: swap(option) for name, option in options.items()})


def _zeros(x: DualArray) -> Any:
    return 0.0 if x.__class__ is float else np.broadcast_to(np.zeros((), x.dtype), x.shape)


for _function in (
    *(np.size, np.result_type, np.can_cast, np.common_type, np.einsum_path),
    *(np.iscomplex, np.isreal, np.iscomplexobj, np.isrealobj),
    *(np.diag_indices_from, np.tril_indices_from, np.triu_indices_from),
):
    _on_stand_ins(_function, _zeros)
for _printer in (np.array2string, np.array_repr, np.array_str):
    _on_stand_ins(_printer, lambda x: np.asarray(shown(x)))


def _overlap(function: Callable[..., Any]) -> None:
    @implements(function)
    def handler(a: Any, b: Any, /, *args: Any, **options: Any) -> bool:
        cells = [x._cell if isinstance(x, DualArray) else None for x in (a, b)]
        if cells[0] is None or cells[0] is not cells[1]:
            return a is b and a.size > 0
        return function(cells[0].locate(a._path), cells[0].locate(b._path), *args, **options)


_overlap(np.shares_memory)
_overlap(np.may_share_memory)


def _logical(ufunc: np.ufunc) -> Callable[..., Any]:
    def handler(a: Any, axis: Any = None, keepdims: bool = False, *, where: Any = True) -> Any:
        x = masked(truth(a), where, ufunc.identity)
        return wrap(reduce(ufunc, x, axes_of(x, axis), keepdims))

    return handler


implements(np.any)(_logical(np.logical_or))
all_ = implements(np.all)(_logical(np.logical_and))


@implements(np.count_nonzero)
def count_nonzero(a: Any, axis: Any = None, *, keepdims: bool = False) -> Any:
    return sum_(truth(a), axis, keepdims=keepdims)


implements(np.nonzero)(lambda a: np.nonzero(plain(truth(a))))
implements(np.argwhere)(lambda a: np.argwhere(plain(truth(a))))
implements(np.flatnonzero)(lambda a: np.flatnonzero(plain(truth(a))))
implements(np.isposinf)(lambda x: wrap(detach(floats(x)) == np.inf))
implements(np.isneginf)(lambda x: wrap(detach(floats(x)) == -np.inf))


@implements(np.isclose)
def isclose(a: Any, b: Any, rtol: Any = 1e-5, atol: Any = 1e-8, equal_nan: bool = False) -> Any:
    x, y, rtol, atol = (detach(unwrap(each)) for each in (a, b, rtol, atol))
    if not any(isinstance(each, Traced) for each in (x, y, rtol, atol)):
        return np.isclose(x, y, rtol, atol, equal_nan)
    y = y * 1.0
    with np.errstate(invalid="ignore"):
        close = ((abs(x - y) <= atol + rtol * abs(y)) & np.isfinite(y)) | (x == y)
    return wrap(close | (np.isnan(x) & np.isnan(y)) if equal_nan else close)


@implements(np.allclose)
def allclose(a: Any, b: Any, rtol: Any = 1e-5, atol: Any = 1e-8, equal_nan: bool = False) -> bool:
    return bool(all_(isclose(a, b, rtol, atol, equal_nan)))


@implements(np.array_equal)
def array_equal(a1: Any, a2: Any, equal_nan: bool = False) -> bool:
    if a1 is None or a2 is None:
        return False
    x, y = detach(unwrap_array(a1)), detach(unwrap_array(a2))
    return x.shape == y.shape and bool(all_((x == y) | (np.isnan(x) & np.isnan(y)) if equal_nan else x == y))


@implements(np.array_equiv)
def array_equiv(a1: Any, a2: Any) -> bool:
    x, y = detach(unwrap_array(a1)), detach(unwrap_array(a2))
    fits = all(m == n or 1 in (m, n) for m, n in zip(x.shape[::-1], y.shape[::-1]))
    return fits and bool(all_(x == y))
