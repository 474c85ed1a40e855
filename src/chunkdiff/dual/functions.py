"""The functions of a `Dual`, and the two operators that seed one."""

import itertools
from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.special
from numpy.typing import ArrayLike, NDArray

from chunkdiff.dual.arithmetic import unary
from chunkdiff.dual.number import HAND_BUILT, Dual, at_level, by_engine, common_level, level_of, numbers_of

_LEVELS = itertools.count(HAND_BUILT + 1)


def _elementwise(name: str, function: Callable[..., Any], limit: float = np.inf) -> Callable[[Any], Any]:
    operation = unary(function, limit)
    operation.__name__ = operation.__qualname__ = name
    operation.__module__ = __name__
    operation.__doc__ = (
        f"`{function.__name__}` of a Dual. A plain value gives a constant Dual, and a DualArray a DualArray."
    )
    return operation


dual_exp = _elementwise("dual_exp", np.exp)
dual_log = _elementwise("dual_log", np.log)
dual_tanh = _elementwise("dual_tanh", np.tanh, limit=700)
dual_erf = _elementwise("dual_erf", scipy.special.erf)


def _run(f: Callable[[Dual], Any], x: Any, v: Any) -> Dual:
    level = next(_LEVELS)
    with np.errstate(all="ignore"):
        y = f(at_level(x, v, level))
    if y is None:
        raise TypeError("f returned None; it must return a Dual or numbers (is a `return` missing?)")
    if not isinstance(y, Dual):
        y = by_engine(lambda value: value, y)
        y = y if isinstance(y, Dual) else Dual(y)
    common_level({level, level_of(y)})
    return y


def derivative(f: Callable[[Dual], Any], x: float) -> float:
    """f'(x), for a scalar `x` and a scalar result. It is 0.0 if `f` ignores its input."""
    point = x if type(x) is float else numbers_of(x)
    if getattr(point, "ndim", 0):
        raise ValueError(f"derivative needs a scalar x, not one of shape {np.shape(point)}; use jvp")
    y = _run(f, point, 1.0)
    if y.shape:
        raise ValueError(f"derivative needs f to return a scalar, not shape {y.shape}; use jvp")
    return float(y.eps)


def jvp(
    f: Callable[[Dual], Any], x: ArrayLike, v: ArrayLike
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """`(f(x), J v)` as float64 arrays, from one run of `f`."""
    x, v = numbers_of(x), numbers_of(v)
    if v.shape != x.shape:
        raise ValueError(f"v must have shape {x.shape}, but has shape {v.shape}")
    y = _run(f, x, v)
    return np.array(y.val, np.float64), np.array(y.eps, np.float64)
