"""Python's operators and conversions on a `DualArray`."""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from chunkdiff.face import indexing, light, protocols
from chunkdiff.face.array import DualArray, DualScalar, LightScalar, is_differentiated, plain, shown, unwrap
from chunkdiff.face.registry import HANDLERS
from chunkdiff.modes.recording import Recorded
from chunkdiff.primitives import detach

Operation = Callable[..., Any]

_ARITHMETIC = {"add": np.add, "sub": np.subtract, "mul": np.multiply, "truediv": np.divide}
_BINARY: dict[str, Any] = _ARITHMETIC | {
    "pow": np.power,
    "matmul": np.matmul,
    "mod": np.remainder,
    "floordiv": np.floor_divide,
    "and": np.bitwise_and,
    "or": np.bitwise_or,
    "xor": np.bitwise_xor,
}
_COMPARISONS = {
    "lt": np.less,
    "le": np.less_equal,
    "gt": np.greater,
    "ge": np.greater_equal,
    "eq": np.equal,
    "ne": np.not_equal,
}
_UNARY = {"neg": np.negative, "pos": np.positive, "abs": np.absolute, "invert": np.invert}


def _binary(ufunc: np.ufunc) -> tuple[Operation, Operation, Operation]:
    """The operator, its reflection and its in-place form. They skip NumPy's slow dispatch."""
    forward = protocols.elementwise(ufunc) if ufunc in _ARITHMETIC.values() else HANDLERS[ufunc]

    def reflected(y: DualArray, x: Any) -> Any:
        return forward(x, y)

    def in_place(x: DualArray, y: Any) -> Any:
        return protocols.store(x, forward(x, y))

    return forward, reflected, in_place


def _comparison(name: str) -> Operation:
    handler = HANDLERS[_COMPARISONS[name]]

    def compare(x: DualArray, y: Any) -> Any:
        if y is None or isinstance(y, str):
            return NotImplemented
        # Python's own numbers give a bool, which counts as 1 in a sum where NumPy's would be or-ed.
        is_python = x.__class__ is float and y.__class__ in (float, int) and type(unwrap(x)) is Recorded
        return bool(handler(x, y)) if is_python else handler(x, y)

    return compare


def _to_float(x: DualArray) -> float:
    way_out = "use `np.sin` for `math.sin`, leave out `float`, and start buffers from `np.zeros(n, like=x)`"
    return float(plain(x, "float(x), a `math` function or storing in a float array", way_out))


def _to_array(x: DualArray, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
    way_out = (
        "use `np.stack` for `np.array`, `W @ x` for `W.dot(x)`, and start buffers from `np.zeros(n, like=x)`"
    )
    numbers = plain(x, "converting to a plain array", way_out)
    array = np.asarray(numbers, dtype, copy=copy)
    return x._shared().export(array.copy("K")) if array is numbers and type(x) is DualArray else array


def _to_int(rounding: np.ufunc) -> Operation:
    # An integer has no derivative to lose. Rounding first lets a recording guard the whole number alone.
    return lambda x: int(plain(rounding(detach(unwrap(x)))))


def _to_index(x: DualArray) -> int:
    if x.dtype.kind not in "iu" or x.ndim:
        raise TypeError(
            f"only an integer scalar can be an index, not a dual of {x.dtype} and shape {x.shape}"
        )
    return int(plain(x))


def _truth(x: DualArray) -> bool:
    value = detach(unwrap(x))
    return bool(value if value.dtype.kind == "b" else value != 0)


def _copy(x: DualArray, memo: Any = None) -> Any:
    return x if isinstance(x, DualScalar) else np.copy(x)


def _format(x: DualArray, spec: str) -> str:
    if not spec:
        return str(x)
    return format(shown(x), spec)


def _text(x: DualArray) -> str:
    return repr(x) if is_differentiated(unwrap(x)) else str(shown(x))


def _refuse_pickling(x: DualArray, protocol: int) -> Any:
    raise TypeError(
        "a dual cannot be pickled or sent to another process; `chunkdiff.detach(x)` gives its value"
    )


def _refuse_hashing(x: DualScalar) -> int:
    raise TypeError(
        "a dual cannot be the key of a dict, a set or a cache, which would give back another call's "
        "derivatives; skip the cache, or look up `chunkdiff.detach(x)` if what it holds is constant"
    )


def _install(target: type, **methods: Any) -> None:
    for name, method in methods.items():
        setattr(target, f"__{name}__", method)


for _name, _ufunc in _BINARY.items():
    _forward, _reflected, _in_place = _binary(_ufunc)
    _install(DualArray, **{_name: _forward, f"r{_name}": _reflected, f"i{_name}": _in_place})
    _install(DualScalar, **{f"i{_name}": _forward})
for _name, _ufunc in _ARITHMETIC.items():
    _forward, _reflected = light.binary(_ufunc, protocols.elementwise(_ufunc))
    _install(LightScalar, **{_name: _forward, f"r{_name}": _reflected, f"i{_name}": _forward})
for _name in _COMPARISONS:
    _install(DualArray, **{_name: _comparison(_name)})
    _install(LightScalar, **{_name: light.comparison(getattr(operator, _name), _comparison(_name))})
_install(DualScalar, hash=_refuse_hashing)
_install(DualArray, **{name: HANDLERS[ufunc] for name, ufunc in _UNARY.items()})
_install(
    DualArray,
    array_ufunc=protocols.array_ufunc,
    array_function=protocols.array_function,
    getitem=indexing.get_item,
    setitem=indexing.set_item,
    len=indexing.length,
    iter=indexing.iterate,
    contains=lambda x, item: bool(np.any(x == item)),
    float=_to_float,
    array=_to_array,
    bool=_truth,
    index=_to_index,
    int=_to_int(np.trunc),
    trunc=_to_int(np.trunc),
    floor=_to_int(np.floor),
    ceil=_to_int(np.ceil),
    round=lambda x, digits=None: _to_int(np.rint)(x) if digits is None else np.round(x, digits),
    copy=_copy,
    deepcopy=_copy,
    format=_format,
    str=_text,
    reduce_ex=_refuse_pickling,
)
