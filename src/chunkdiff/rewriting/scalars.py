"""Stand-ins for `float`, and the `math` and `statistics` modules."""

import functools
import math
import statistics
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import scipy.special

from chunkdiff.face.array import FLOAT64, DualArray, DualScalar, LightScalar, plain, unwrap, wrap
from chunkdiff.face.registry import HANDLERS
from chunkdiff.modes.recording import Recorded, recording_of
from chunkdiff.primitives import Traced, cast, concrete, detach, reshape, restate
from chunkdiff.rewriting.duals import DUALS, as_array, holds_dual

_SAME_NAME = "sin cos tan sinh cosh tanh exp exp2 expm1 log2 log10 log1p sqrt cbrt fabs degrees radians"
_OF_TWO = "copysign fmod ldexp nextafter"
_INVERTED = "sin cos tan tan2 sinh cosh tanh"
_NEVER_RAISING = "sin cos tan tanh atan atan2 asinh cbrt fabs degrees radians copysign erf erfc hypot dist"


def to_float(x: Any) -> Any:
    """`float(x)` of a dual: float64, and as weak as a Python float if it is a recorded constant."""
    if type(x) is LightScalar:
        return x
    value = unwrap(x)
    if value.shape:
        float(concrete(value))  # NumPy says which arrays may be converted
    value = cast(reshape(value, ()), FLOAT64)
    if type(value) is Recorded:
        return wrap(Recorded(value.level, float(value.primal), value.node))
    return wrap(value) if isinstance(value, Traced) else float(value)


def _log(x: Any, base: Any = None) -> Any:
    return np.log(x) if base is None else np.log(x) / np.log(base)


def _hypot(*sides: Any) -> Any:
    return functools.reduce(np.hypot, sides) if len(sides) > 1 else abs(sides[0])


_FORMS: dict[str, Callable[..., Any]] = (
    {name: getattr(np, name) for name in f"{_SAME_NAME} {_OF_TWO}".split()}
    | {f"a{name}": getattr(np, f"arc{name}") for name in _INVERTED.split()}
    | {name: getattr(scipy.special, name) for name in ("erf", "erfc", "gamma")}
    | {
        "lgamma": scipy.special.gammaln,
        "pow": np.power,
        "log": _log,
        "hypot": _hypot,
        "remainder": lambda x, y: x - np.rint(x / y) * y,
        "fma": lambda x, y, z: x * y + z,
    }
)


def _real_function(name: str, form: Callable[..., Any]) -> Callable[..., Any]:
    original, may_raise = getattr(math, name), name not in _NEVER_RAISING.split()

    quick = HANDLERS.get(form, form)  # skips NumPy's dispatch

    def stand_in(*args: Any, **options: Any) -> Any:
        if len(args) == 1 and not options:
            kind = type(args[0])
            if kind is float:
                return original(args[0])
            if kind is LightScalar and type(y := quick(args[0])) is LightScalar and math.isfinite(y.number):
                return y
        if DUALS.isdisjoint(map(type, args)):
            return original(*args, **options)
        result = form(*[to_float(x) if _is_real_dual(x, name) else x for x in args], **options)
        if type(result) is LightScalar and math.isfinite(result.number):
            return result
        # Code may rely on the ValueError or OverflowError where NumPy gives NaN or infinity.
        value = detach(unwrap(result))
        if not math.isfinite(concrete(value)):
            original(*[plain(detach(unwrap(x))) for x in args], **options)
        elif may_raise and type(value) is Recorded:
            value.level.require_finite(value)
        return to_float(result) if type(result) in DUALS else float(result)

    return stand_in


def _is_real_dual(x: Any, name: str) -> bool:
    return type(x) in DUALS and (name != "ldexp" or x.dtype.kind == "f")


def _fsum(terms: Iterable[Any]) -> Any:
    terms = terms if type(terms) is DualArray else list(terms)
    if not holds_dual(terms):
        return math.fsum(terms)
    vector = cast(unwrap(terms), FLOAT64)
    total = unwrap(np.sum(wrap(vector)))
    if recording_of([vector]) is None:  # a record has only the rounded sum
        total = restate(np.float64(math.fsum(concrete(vector))), total)
    return to_float(wrap(total))


def _dist(p: Iterable[Any], q: Iterable[Any]) -> Any:
    p, q = list(p), list(q)
    if not holds_dual(p, q):
        return math.dist(p, q)
    return STAND_INS[math.hypot](*[a - b for a, b in zip(p, q, strict=True)])


def _isclose(a: Any, b: Any, *, rel_tol: float = 1e-9, abs_tol: float = 0.0) -> bool:
    gap, scale = abs(a - b), np.maximum(abs(a), abs(b))
    return bool((a == b) | (np.isfinite(gap) & (gap <= np.maximum(rel_tol * scale, abs_tol))))


def _modf(x: DualScalar) -> tuple[Any, Any]:
    whole = to_float(np.trunc(x))
    return to_float(x) - whole, whole


def _frexp(x: DualScalar) -> tuple[Any, int]:
    exponent = math.frexp(plain(detach(unwrap(x))))[1]
    return to_float(np.ldexp(x, -exponent)), exponent


def _on_duals(original: Callable[..., Any], form: Callable[..., Any]) -> Callable[..., Any]:
    return lambda *args, **options: (original if DUALS.isdisjoint(map(type, args)) else form)(
        *args, **options
    )


def _statistic(original: Callable[..., Any], form: Callable[..., Any]) -> Callable[..., Any]:
    """`statistics` computes these in exact fractions."""

    def stand_in(data: Iterable[Any], *args: Any, **options: Any) -> Any:
        data = list(data)
        if len(data) < 2 or args or options or not holds_dual(data):
            return original(data, *args, **options)
        return form(as_array(data))

    return stand_in


_STATISTICS: dict[Any, Callable[..., Any]] = {
    statistics.mean: np.mean,
    statistics.pstdev: np.std,
    statistics.pvariance: np.var,
    statistics.stdev: functools.partial(np.std, ddof=1),
    statistics.variance: functools.partial(np.var, ddof=1),
}

STAND_INS: dict[Any, Callable[..., Any]] = (
    {getattr(math, name): _real_function(name, form) for name, form in _FORMS.items() if hasattr(math, name)}
    | {math.fsum: _fsum, math.dist: _dist}
    | {original: _statistic(original, form) for original, form in _STATISTICS.items()}
    | {
        original: _on_duals(original, form)  # type: ignore[arg-type]
        for original, form in {
            math.isnan: lambda x: bool(np.isnan(x)),
            math.isinf: lambda x: bool(np.isinf(x)),
            math.isfinite: lambda x: bool(np.isfinite(x)),
            math.isclose: _isclose,
            math.modf: _modf,
            math.frexp: _frexp,
        }.items()
    }
)
