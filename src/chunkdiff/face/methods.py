"""The methods and attributes of `ndarray`, most by way of NumPy's function of the same name."""

import functools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from chunkdiff.face.array import DualArray, DualScalar, plain, unwrap
from chunkdiff.face.functions.arguments import converted
from chunkdiff.face.protocols import array_function
from chunkdiff.face.registry import HANDLERS
from chunkdiff.primitives import Traced, positions

_SAME_AS_FUNCTION = (
    *("all", "any", "argmax", "argmin", "argpartition", "argsort", "choose", "cumprod", "cumsum", "diagonal"),
    *("dot", "max", "mean", "min", "nonzero", "prod", "ravel", "repeat", "round", "searchsorted", "squeeze"),
    *("std", "sum", "swapaxes", "take", "trace", "var"),
)


def _method(function: Any) -> Callable[..., Any]:
    return lambda self, *args, **options: array_function(self, function, (), (self, *args), options)


def _in_place(function: Any) -> Callable[..., None]:
    def method(self: DualArray, *args: Any, **options: Any) -> None:
        self[...] = function(self, *args, **options)

    return method


def _astype(
    self: DualArray,
    dtype: Any,
    order: Any = "K",
    casting: Any = "unsafe",
    subok: bool = True,
    copy: bool = True,
) -> Any:
    if casting != "unsafe":
        converted(unwrap(self), dtype, casting)
    result = np.array(self, np.dtype(dtype), order=order, copy=copy or None, like=self)
    return result[()] if isinstance(self, DualScalar) else result


def _is_followed(self: DualArray) -> bool:
    """Whether its entries must stay duals, rather than become Python numbers."""
    return self.dtype.kind == "f" and isinstance(unwrap(self), Traced)


def _item(self: DualArray, *place: Any) -> Any:
    if not _is_followed(self):
        return plain(self).item(*place) if self.ndim else np.asarray(plain(self)).item(*place)
    entry = (
        self[np.unravel_index(positions(self.shape).item(*place), self.shape)]
        if self.ndim or place
        else self[()]
    )
    return entry if entry.dtype == float else entry.astype(float)


def _tolist(self: DualArray) -> Any:
    if not _is_followed(self):
        return np.asarray(plain(self)).tolist()
    if self.ndim == 1:
        return list(self.astype(float, copy=False))
    return [_tolist(row) for row in self] if self.ndim else _item(self)


def _view(self: DualArray, dtype: Any = None, type: Any = np.ndarray) -> Any:
    if type is np.ndarray and (dtype is None or dtype is np.ndarray or self.dtype == dtype):
        return self[...]
    numbers = plain(self, "ndarray.view with another dtype or type", "use `astype`")
    return numbers.view(*[each for each in (dtype, type) if each is not None and each is not np.ndarray])


def _reshape(self: DualArray, *shape: Any, **options: Any) -> Any:
    return HANDLERS[np.reshape](self, shape[0] if len(shape) == 1 else shape, **options)


def _set_shape(self: DualArray, shape: Any) -> None:
    self._shared()
    view: Any = np.reshape(self, shape, copy=False)  # type: ignore[call-overload]
    self._value, self._path, self._shape, self._version = view._value, view._path, view._shape, view._version


def _memory(self: DualArray) -> np.ndarray:
    """An array of single bytes, laid out as NumPy would lay out this one."""
    return self[...]._layout()


class Flat:
    """`ndarray.flat`: the entries in C order, to read and to write."""

    def __init__(self, base: DualArray) -> None:
        self.base = base
        self._entries = (base[i] for i in np.ndindex(base.shape))

    def __len__(self) -> int:
        return self.base.size

    def __iter__(self) -> Iterator[Any]:
        return self

    def __next__(self) -> Any:
        return next(self._entries)

    def __getitem__(self, key: Any) -> Any:
        return self.copy()[key]

    def __setitem__(self, key: Any, values: Any) -> None:
        self.base.put(positions((len(self),))[key], values)

    def __chunkdiff_constant__(self) -> Any:
        """How `unwrap` takes it as an operand."""
        return unwrap(self.copy())

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self.copy(), dtype)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        if method == "at" or Flat in map(type, options.get("out", ())):
            return NotImplemented
        return getattr(ufunc, method)(*[x.copy() if type(x) is Flat else x for x in inputs], **options)

    def __array_function__(self, function: Any, types: Any, args: Any, options: dict[str, Any]) -> Any:
        if function not in HANDLERS:
            return NotImplemented
        return array_function(self.base, function, types, args, options)

    def copy(self) -> Any:
        return self.base.flatten()


def _missing(self: DualArray, name: str) -> Any:
    if not hasattr(self.__class__, name):
        raise AttributeError(f"'DualArray' object has no attribute {name!r}")

    def on_numbers() -> Any:
        return getattr(plain(self, f"ndarray.{name}, which has no rule,"), name)

    if callable(getattr(self.__class__, name)):  # only a call fails, so that `hasattr` can answer
        return lambda *args, **options: on_numbers()(*args, **options)
    return on_numbers()


MEMBERS: dict[str, Any] = {name: _method(getattr(np, name)) for name in _SAME_AS_FUNCTION} | {
    "T": property(HANDLERS[np.transpose]),
    "mT": property(np.matrix_transpose),
    "real": property(np.real, lambda self, values: self.__setitem__(..., values)),
    "imag": property(np.imag),
    "flat": property(Flat, lambda self, values: Flat(self).__setitem__(slice(None), values)),
    "shape": vars(DualArray)["shape"].setter(_set_shape),
    "itemsize": property(lambda self: self.dtype.itemsize),
    "nbytes": property(lambda self: self.size * self.itemsize),
    "strides": property(lambda self: tuple(n * self.itemsize for n in _memory(self).strides)),
    "flags": property(lambda self: _memory(self).flags),
    "device": "cpu",
    "astype": _astype,
    "clip": lambda self, min=None, max=None, out=None, **options: np.clip(self, min, max, out=out, **options),
    "compress": lambda self, condition, *args, **options: np.compress(condition, self, *args, **options),
    "conj": lambda self: self,
    "conjugate": lambda self: self,
    "copy": lambda self, order="C": self if isinstance(self, DualScalar) else np.copy(self, order),
    "fill": lambda self, value: self.__setitem__(..., value),
    "flatten": lambda self, order="C": np.copy(np.ravel(self, order)),
    "item": _item,
    "partition": _in_place(np.partition),
    "put": lambda self, indices, values, mode="raise": np.put(self, indices, values, mode),
    "reshape": _reshape,
    "sort": _in_place(np.sort),
    "tolist": _tolist,
    "transpose": lambda self, *axes: np.transpose(self, axes[0] if len(axes) == 1 else axes or None),
    "view": _view,
}
for _name, _member in MEMBERS.items():
    setattr(DualArray, _name, _member)
# One property each, because `__getattr__` would slow down the look-up of every attribute.
for _name in {*dir(np.ndarray), *dir(np.float64), *dir(np.int64)} - {*dir(DualArray)}:
    if not _name.startswith("_"):
        setattr(DualArray, _name, property(functools.partial(_missing, name=_name)))
DualScalar.is_integer = lambda self: bool(np.isfinite(self) & (self == np.floor(self)))  # type: ignore[attr-defined]
