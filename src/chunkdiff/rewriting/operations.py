"""The hooks for operators, attributes and subscripts. Each first lets numbers and duals through."""

import functools
import operator
from collections.abc import Callable
from types import FunctionType
from typing import Any

import numpy as np

from chunkdiff.face.array import shown
from chunkdiff.rewriting import buffers, constructors, sparse
from chunkdiff.rewriting.calls import AWARE, LIBRARY, USER, home, resolve
from chunkdiff.rewriting.duals import DUALS, holds_dual, packed
from chunkdiff.rewriting.state import Journal
from chunkdiff.rewriting.syntax import HOOKS, OPERATORS, hook

Operation = Callable[[Any, Any], Any]
_NUMBERS = DUALS | {float, int, np.float64, np.int64}
_ARRAYS = _NUMBERS | {np.ndarray}
_CONTAINERS = DUALS | {list, dict}
_JOINERS = (type(np.r_), type(np.c_))


_REWRITABLE = (FunctionType, property, functools.cached_property)


def _is_worth_rewriting(module: str, name: str, kind: type) -> bool:
    if home(module) is USER:
        return kind in _REWRITABLE and (kind is not FunctionType or name.startswith("__"))
    return kind is property and home(module) is LIBRARY and module.startswith("scipy.stats")


class _Members(dict[type, set[str]]):
    """For each class, the names of the properties and special methods that may be rewritten."""

    def __missing__(self, cls: type) -> set[str]:
        names = self[cls] = {
            name
            for base in cls.__mro__
            for name, member in vars(base).items()
            if _is_worth_rewriting(base.__module__, name, type(member))
        }
        return names


_MEMBERS = _Members()


def _member(thing: Any, name: str) -> Any:
    """The property or special method `name` of `thing`, as it is now, if it is worth rewriting."""
    member = getattr(type(thing), name, None) if name in _MEMBERS[type(thing)] else None
    return member if type(member) in _REWRITABLE else None


def _binary(name: str) -> Operation:
    plain_operation = getattr(operator, name)

    def operation(a: Any, b: Any) -> Any:
        if type(a) in _ARRAYS and type(b) in _ARRAYS:
            return plain_operation(a, b)
        for method, first, second in _overloads(name, a, b):
            if (result := resolve(method)(first, second)) is not NotImplemented:
                return result
        if name == "mod" and type(a) is str:
            return a % _shown(b)
        for matrix, other in ((a, b), (b, a)):
            if (
                name in ("matmul", "mul")
                and sparse.is_sparse(matrix)
                and (name == "matmul" or sparse.star_is_product(matrix))
                and holds_dual(other)
            ):
                return sparse.product(a, b)
        if type(a) is np.ndarray or type(b) is np.ndarray:
            return plain_operation(packed(a), packed(b))
        return plain_operation(a, b)

    return operation


def _overloads(name: str, a: Any, b: Any) -> list[tuple[Any, Any, Any]]:
    """The user's methods that Python would try first for this operator."""
    left, right = _member(a, f"__{name}__"), _member(b, f"__r{name}__")
    forward, reflected = [(left, a, b)] if left else [], [(right, b, a)] if right else []
    if type(b) is type(a):
        return forward
    if left:
        goes_first = issubclass(type(b), type(a)) and right is not _member(a, f"__r{name}__")
        return reflected + forward if goes_first else forward + reflected
    defers = getattr(type(b), "__array_ufunc__", True) is None or hasattr(type(b), "__array_priority__")
    is_scalar = type(a) in _NUMBERS and not np.ndim(a)
    return reflected if right and (is_scalar or (type(a) in _ARRAYS and defers)) else []


def _shown(x: Any) -> Any:
    """What `%` should put in a string."""
    if type(x) is tuple:
        return tuple(map(_shown, x))
    return shown(x) if type(x) in DUALS else x


def _in_place(name: str, binary: Operation) -> Operation:
    special = f"__i{name}__"
    plain_operation = getattr(operator, special)

    def operation(a: Any, b: Any) -> Any:
        if type(a) in _NUMBERS and type(b) in _ARRAYS:
            return plain_operation(a, b)
        if type(a) is np.ndarray and holds_dual(b):
            buffers.claim(a)
        elif method := _member(a, special):
            result = resolve(method)(a, b)
            return binary(a, b) if result is NotImplemented else result
        return plain_operation(a, b) if hasattr(type(a), special) else binary(a, b)

    return operation


@hook
def USub(a: Any) -> Any:
    method = _member(a, "__neg__")
    return resolve(method)(a) if method else -a


@hook
def attribute(thing: Any, name: str) -> Any:
    if name not in _MEMBERS[type(thing)]:
        return getattr(thing, name)
    member = _member(thing, name)
    if type(member) is property:
        try:
            return resolve(member.fget)(thing)
        except AttributeError:
            if not hasattr(type(thing), "__getattr__"):
                raise
    elif type(member) is functools.cached_property and name not in vars(thing):
        buffers.note(Journal.note_assignment, thing)
        vars(thing)[name] = resolve(member.func)(thing)
    return getattr(thing, name)


@hook
def indexed(thing: Any) -> Any:
    kind = type(thing)
    if kind in _CONTAINERS or not (kind in _JOINERS or "__getitem__" in _MEMBERS[kind]):
        return thing
    return _Indexed(thing)


class _Indexed:
    def __init__(self, thing: Any) -> None:
        self.thing = thing

    def __getitem__(self, key: Any) -> Any:
        if type(self.thing) not in _JOINERS:
            return resolve(type(self.thing).__getitem__)(self.thing, key)
        return constructors.joined(self.thing, key) if holds_dual(key) else self.thing[key]


@hook
def stored(thing: Any) -> Any:
    return thing if type(thing) in _CONTAINERS else _Target((thing,))


@hook
def updated(thing: Any) -> Any:
    return thing if type(thing) in DUALS else _Target((thing,))


_first = tuple.__getitem__


class _Target(tuple[Any]):
    """Stands left of the dot or bracket in an assignment. Only an update such as `+=` reads from it."""

    __slots__ = ()

    def __getattribute__(self, name: str) -> Any:
        return _Operand(attribute(_first(self, 0), name))

    def __getitem__(self, key: Any) -> Any:
        thing = _first(self, 0)
        return _Operand(indexed(thing)[key], thing if type(thing) in (np.ndarray, np.flatiter) else None)

    def __setitem__(self, key: Any, item: Any) -> None:
        thing = _first(self, 0)
        if type(thing) in (np.ndarray, np.flatiter):
            if type(item) in DUALS or (type(item) not in _NUMBERS and holds_dual(item)):
                buffers.claim(thing)
                if type(thing) is np.ndarray and thing.dtype == object and _selects_several(thing, key):
                    item = _as_objects(packed(item))
        elif method := _member(thing, "__setitem__"):
            resolve(method)(thing, key, item)
            return
        thing[key] = item

    def __setattr__(self, name: str, item: Any) -> None:
        thing = _first(self, 0)
        if home(type(thing).__module__) is not AWARE or type(thing).__name__ == "SimpleNamespace":
            buffers.note(Journal.note_assignment, thing)
        if method := _member(thing, "__setattr__"):
            resolve(method)(thing, name, item)
        elif setter := getattr(_member(thing, name), "fset", None):
            resolve(setter)(thing, item)
        else:
            setattr(thing, name, item)


def _selects_several(array: np.ndarray, key: Any) -> bool:
    return isinstance(np.broadcast_to(0, array.shape)[key], np.ndarray)


def _as_objects(x: Any) -> np.ndarray:
    return np.fromiter(np.ravel(x), object, x.size).reshape(x.shape)


class _Operand:
    """The old value in an update of an item or an attribute."""

    __slots__ = ("array", "value")

    def __init__(self, value: Any, array: Any = None) -> None:
        self.value, self.array = value, array


def _forward_update(name: str, update: Operation) -> None:
    def method(self: _Operand, other: Any) -> Any:
        if self.array is not None and holds_dual(other):
            buffers.claim(self.array)  # under a mask or a list of indices, the old value is only a copy
        return update(self.value, other)

    setattr(_Operand, f"__i{name}__", method)


for _node, _name in OPERATORS.items():
    setattr(HOOKS, _node, _operation := _binary(_name))
    setattr(HOOKS, f"InPlace{_node}", _update := _in_place(_name, _operation))
    _forward_update(_name, _update)
for _name in ("floordiv", "and", "or", "xor", "lshift", "rshift"):
    _forward_update(_name, getattr(operator, f"i{_name}"))
