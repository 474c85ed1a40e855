"""Elementwise functions that are composed from the rule table."""

from typing import Any

import numpy as np
import scipy.special as sp

from chunkdiff.face.array import FLOAT64, unwrap, unwrap_array, wrap
from chunkdiff.face.functions.arguments import as_dual, floats, inspected
from chunkdiff.face.registry import full_name, implements
from chunkdiff.primitives import apply, cast, detach, restate
from chunkdiff_kernels.rules import elementary

implements(np.sinc)(lambda x: wrap(apply(elementary.sinc, floats(x))))
implements(np.i0)(lambda x: sp.i0(wrap(floats(x))))
implements(np.fix)(lambda x: np.trunc(as_dual(x)))
implements(np.divmod)(lambda x, y: (np.floor_divide(x, y), np.remainder(x, y)))
implements(np.real)(lambda val: as_dual(val))
implements(np.real_if_close)(lambda a, tol=100: as_dual(a))
implements(np.imag)(lambda val: np.zeros(as_dual(val).shape, as_dual(val).dtype)[()])


@implements(np.angle)
def angle(z: Any, deg: bool = False) -> Any:
    radians = np.arctan2(0, detach(floats(z)))
    return wrap(radians * (180 / np.pi) if deg else radians)


@implements(np.float_power)
def float_power(x: Any, y: Any, /) -> Any:
    return wrap(apply(np.power, cast(unwrap_array(x), FLOAT64), cast(unwrap_array(y), FLOAT64)))


@implements(np.round, np.around)
def round_(a: Any, decimals: int = 0) -> Any:
    x, scale = unwrap_array(a), 10.0 ** abs(int(decimals))
    if x.dtype.kind != "f" and decimals >= 0:
        return wrap(x)
    return wrap(cast(np.rint(x * scale) / scale if decimals >= 0 else np.rint(x / scale) * scale, x.dtype))


@implements(np.modf)
def modf(x: Any, /) -> tuple[Any, Any]:
    x = floats(x)
    whole = np.trunc(x)
    part = np.where(np.isinf(x), 0, x) - np.where(np.isinf(x), 0, whole)
    return wrap(restate(np.copysign(detach(part), detach(x)), part)), wrap(whole)


@implements(np.frexp)
def frexp(x: Any, /) -> tuple[Any, Any]:
    exponent = inspected(np.frexp, x)[1]
    return wrap(np.ldexp(unwrap(x), -exponent)), wrap(exponent)


def _where_real(function: Any, ufunc: np.ufunc, low: float, high: float) -> None:
    @implements(function)
    def handler(x: Any) -> Any:
        x = as_dual(x)
        if np.any((x < low) | (x > high)):
            raise TypeError(
                f"{full_name(function)} gives complex values here, which chunkdiff does not support"
            )
        return ufunc(x)


for _name in ("sqrt", "log", "log2", "log10"):
    _where_real(getattr(np.emath, _name), getattr(np, _name), 0, np.inf)
for _name in ("arcsin", "arccos", "arctanh"):
    _where_real(getattr(np.emath, _name), getattr(np, _name), -1, 1)
