"""The methods of `ndarray`, each by way of NumPy's function of the same name."""

from typing import Any

import numpy as np

from chunkdiff.face.array import DualArray, is_differentiated, plain, unwrap


def _method(function: Any) -> Any:
    return lambda self, *args, **options: function(self, *args, **options)


def _missing(self: DualArray, name: str) -> Any:
    if name.startswith("_") or not hasattr(self.__class__, name):
        raise AttributeError(f"'DualArray' object has no attribute {name!r}")
    if is_differentiated(unwrap(self)):
        raise TypeError(f"a dual does not support ndarray.{name}")
    return getattr(plain(self), name)


_MEMBERS = {
    name: _method(getattr(np, name)) for name in ("sum", "mean", "max", "min", "ravel", "var", "dot", "any")
} | {
    "T": property(np.transpose),
    "reshape": lambda self, *shape, **options: np.reshape(
        self, shape[0] if len(shape) == 1 else shape, **options
    ),
    "transpose": lambda self, *axes: np.transpose(self, axes[0] if len(axes) == 1 else axes or None),
    "copy": lambda self, order="C": np.copy(self, order),
    "__getattr__": _missing,
}
for _name, _member in _MEMBERS.items():
    setattr(DualArray, _name, _member)
