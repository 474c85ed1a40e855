"""Taking a dual apart."""

from typing import Any

import numpy as np

from chunkdiff import primitives
from chunkdiff.errors import UnrecordableError
from chunkdiff.face.array import DualArray, is_differentiated, shown, unwrap, unwrap_array, wrap
from chunkdiff.modes.differentiated import undefined_where_nan
from chunkdiff.modes.forward import Forward
from chunkdiff.primitives import Traced, Value, concrete


def release(value: Value) -> Any:
    """A value as the user's own: a fresh plain array or NumPy scalar, unless some level still follows it."""
    return wrap(value) if isinstance(value, Traced) else np.array(value)[()]


def primal(x: Any) -> Any:
    """The value of `x`, without its highest level of derivatives."""
    if not isinstance(x, DualArray):
        return x
    value = unwrap(x)
    return release(value.primal if is_differentiated(value) else value)


def tangent(x: Any) -> Any:
    """The derivatives of `x` at its highest level, of shape `x.shape + (K,)`. K is 1 for a constant."""
    value = unwrap_array(x)
    if type(value) is Forward:
        return release(undefined_where_nan(value.primal, value.tangent))
    if is_differentiated(value):
        raise UnrecordableError("it reads a tangent, and there is none in reverse mode or while recording")
    return np.zeros((*value.shape, 1), np.result_type(value.dtype, 0.0))


def detach(x: Any) -> Any:
    """The value of `x` as a constant: no derivative, of any level or mode, passes through it."""
    return release(primitives.detach(unwrap(x))) if isinstance(x, DualArray) else x


def _repr(x: DualArray) -> str:
    value = unwrap(x)
    if isinstance(value, Traced) and not is_differentiated(value):  # recorded, and plain when run direct
        return repr(shown(x))
    if type(value) is not Forward:
        return (
            f"DualArray({np.array2string(np.asarray(concrete(value)), separator=', ', prefix='DualArray(')})"
        )
    parts = {"primal": release(value.primal), "tangent": release(value.tangent)}
    texts = [
        f"{name}="
        + (repr(part) if isinstance(part, DualArray) else np.array2string(np.asarray(part), separator=", "))
        for name, part in parts.items()
    ]
    if not any("\n" in text for text in texts):
        return f"DualArray({', '.join(texts)})"
    indented = [text.replace("\n", "\n" + " " * (5 + text.index("="))) for text in texts]
    return "DualArray(\n    " + ",\n    ".join(indented) + ",\n)"


for _name, _member in {"primal": property(primal), "tangent": property(tangent), "__repr__": _repr}.items():
    setattr(DualArray, _name, _member)
