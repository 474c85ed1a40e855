"""`resolve`, which says what rewritten code calls in place of each callable."""

import functools
import itertools
import operator
from collections.abc import Callable
from types import BuiltinFunctionType, FunctionType, MemberDescriptorType, MethodType, MethodWrapperType
from typing import Any

import numpy as np

from chunkdiff.captures.libraries import IMMUTABLE_TYPE, is_trusted
from chunkdiff.errors import LostDerivativeError
from chunkdiff.rewriting import (
    buffers,
    callbacks,
    constructors,
    copies,
    distances,
    foreign,
    interpolants,
    linear,
    roots,
    scalars,
    sparse,
)
from chunkdiff.rewriting.duals import DUALS, holds_derivative, holds_dual
from chunkdiff.rewriting.source import twin
from chunkdiff.rewriting.state import Journal, attributes_of
from chunkdiff.rewriting.syntax import hook

Function = Callable[..., Any]

# Whose code a module holds.
USER = "always rewritten"
LIBRARY = "rewritten when it is handed a derivative; otherwise it gets plain values"
AWARE = "left alone: it knows duals, or only passes them on"
_LIBRARIES = ("scipy", "numpy.polynomial", "numba", "pandas", "matplotlib", "sympy", "mpmath", "jax", "torch")
_CONVERTING = ("numpy.random", "ctypes", "_ctypes", "cmath", "random", "_random", "statistics")


@functools.cache
def home(module: str | None) -> str:
    if f"{module}.".startswith(tuple(f"{name}." for name in _LIBRARIES + _CONVERTING)):
        return LIBRARY
    return AWARE if is_trusted(module) else USER


@hook
def resolve(callee: Any) -> Any:
    known = _KNOWN.get(id(callee))
    return _BY_TYPE.get(type(callee), _object)(callee) if known is None else known[1]


def _remember(callee: Any, stand_in: Function) -> Function:
    _KNOWN[id(callee)] = callee, stand_in  # holding the callee keeps its id from being used again
    return stand_in


def _function(function: FunctionType) -> Function:
    module = function.__globals__.get("__name__")
    place = home(module)
    if place is USER:
        return twin(function)
    if place is LIBRARY:
        if f"{module}.{function.__name__}" in roots.FINDERS:
            return functools.partial(roots.find, function, resolve)
        return functools.partial(_library_call, function)
    if module.startswith("chunkdiff"):  # type: ignore[union-attr]
        return function
    if hasattr(function, "__wrapped__") and home(function.__module__) is USER:
        return twin(function)  # the wrapper that a decorator such as `np.errstate` put around it
    return functools.partial(_unaware_call, function) if foreign.handled(function) else function


def _library_call(function: Any, /, *args: Any, **options: Any) -> Any:
    if args and sparse.is_sparse(args[0]) and function.__name__ == "dot" and holds_dual(args[1:]):
        return sparse.product(*args)
    name = f"{function.__module__}.{function.__qualname__}"
    if holds_dual(args, options) and (handler := foreign.handled(function)):
        return handler(*args, **options)
    inside = _inside(args[:1])
    if holds_dual(args, options, inside):
        form = interpolants.FORMS.get(name) or distances.FORMS.get(name) or linear.form_of(function)
        if form and (result := form(function, *args, **options)) is not NotImplemented:
            return result
    if _is_solver(function, args, options):
        return foreign.on_plain_values(function, args, options)
    if holds_derivative(args, options, inside):
        return twin(function)(*args, **options)
    return _unless_hidden(function, twin, args, options)


def _unless_hidden(callee: Any, rewritten: Function, args: Any, options: dict[str, Any]) -> Any:
    """Call library code as it is. If it meets a derivative, say in a closure, restart to rewrite it."""
    site = getattr(callee, "__code__", callee)
    if buffers.is_marked(site):
        return rewritten(callee)(*args, **options)
    try:
        return _unaware_call(callee, *args, **options)
    except (TypeError, ValueError) as error:
        if LostDerivativeError in (type(error), type(error.__cause__)):
            buffers.mark(site)
        raise


def _inside(things: Any, depth: int = 2) -> list[Any]:
    """The attributes of `things`, and theirs: a frozen distribution keeps its parameters there."""
    found = [item for thing in things if type(thing) not in DUALS for item in _fields(thing)]
    return found + _inside(found, depth - 1) if found and depth > 1 else found


def _fields(thing: Any) -> list[Any]:
    slots = [getattr(thing, name, None) for name in _slots_of(thing.__class__)]
    return [*slots, *(attributes_of(thing) or {}).values()]


@functools.cache
def _slots_of(cls: Any) -> list[str]:
    members = [member for base in cls.__mro__ if "__slots__" in vars(base) for member in vars(base).values()]
    return [member.__name__ for member in members if type(member) is MemberDescriptorType]


def _is_solver(function: Any, args: Any, options: dict[str, Any]) -> bool:
    """The derivative of a search's steps is not that of its answer, so a search must refuse duals."""
    return function.__globals__["__name__"].startswith("scipy.optimize") and any(
        map(callable, (*args, *options.values()))
    )


def _unaware_call(function: Any, /, *args: Any, **options: Any) -> Any:
    """A call of something with no source to rewrite, or none that should be."""
    if not holds_dual(args, options):
        return function(*args, **options)
    if handler := foreign.handled(function):
        return handler(*args, **options)
    return foreign.on_plain_values(function, args, options)


def _method(method: MethodType) -> Function:
    function = resolve(method.__func__)
    return method if function is method.__func__ else MethodType(function, method.__self__)


def _builtin(function: Any) -> Function:
    owner = function.__self__
    kind = type(owner)
    if kind is list or kind is dict or kind is str:
        return function
    if issubclass(kind, (np.ndarray, np.generic)):
        return functools.partial(foreign.array_method, function)
    if kind is np.ufunc:
        return foreign.numpy_function(function, writes=function.__name__ == "at")
    module = getattr(function, "__module__", None) or kind.__module__
    if home(module) is AWARE and not foreign.handled(function):
        return _remember(function, function) if kind is type(np) else function
    return functools.partial(_unaware_call, function)


def _class(cls: Any) -> Function:
    if home(cls.__module__) is AWARE and cls.__module__ != "types":
        return cls
    return functools.partial(_construct, cls)


def _construct(cls: Any, /, *args: Any, **options: Any) -> Any:
    is_python = FunctionType in (type(cls.__new__), type(cls.__init__))
    if not is_python:
        is_compiled = cls.__flags__ & IMMUTABLE_TYPE and cls.__module__ != "types"
        new = _unaware_call(cls, *args, **options) if is_compiled else cls(*args, **options)
    elif home(cls.__module__) is LIBRARY and not holds_derivative(args, options):
        new = _unless_hidden(cls, lambda cls: functools.partial(_instance, cls), args, options)
    else:
        return _instance(cls, *args, **options)
    buffers.note(Journal.note_new, new)
    return new


def _instance(cls: Any, /, *args: Any, **options: Any) -> Any:
    new = resolve(cls.__new__)(cls, *args, **options)
    if isinstance(new, cls):
        buffers.note(Journal.note_new, new)
        # A dataclass's `__init__` has no source, so it is handed the rewritten `__post_init__`.
        attributes = attributes_of(new) if hasattr(cls, "__post_init__") else None
        if attributes is not None:
            attributes["__post_init__"] = resolve(new.__post_init__)
        resolve(type(new).__init__)(new, *args, **options)
        if attributes is not None:
            attributes.pop("__post_init__", None)
    return new


def _object(callee: Any) -> Function:
    kind = type(callee)
    call = getattr(kind, "__call__", None)  # noqa: B004
    if call is type.__call__ or (issubclass(kind, type) and type(call) is not FunctionType):
        return _class(callee)
    if kind.__module__.startswith("numba.") and (body := _numba_body(callee)):
        return functools.partial(_bypass_call, holds_derivative, callee, body)
    if type(call) is FunctionType:
        return _method(MethodType(call, callee))
    if call is None or (home(kind.__module__) is AWARE and kind.__module__ != "builtins"):
        return callee
    owner = getattr(callee, "__objclass__", None)  # of a method such as `list.append`
    if owner is np.ndarray:
        return functools.partial(foreign.unbound_array_method, callee.__name__)
    return callee if owner else functools.partial(_unaware_call, callee)


def _numba_body(callee: Any) -> Function | None:
    if hasattr(callee, "py_func"):
        return callee.py_func
    is_ufunc = type(callee).__name__ == "DUFunc"
    return np.vectorize(callee._dispatcher.py_func) if is_ufunc else None


def _bypass_call(test: Function, wrapper: Function, body: Function, /, *args: Any, **options: Any) -> Any:
    """Call the Python function inside a cache or a compiler, if the arguments pass `test`."""
    if test(args, options):
        return resolve(body)(*args, **options)
    return _unaware_call(wrapper, *args, **options)


def _vectorize(function: np.vectorize) -> Function:
    if not callable(function.pyfunc):
        return function
    if function.signature is not None:
        return functools.partial(_unaware_call, function)
    return functools.partial(callbacks.vectorized, function, resolve(function.pyfunc))


def _float(x: Any = 0.0, /) -> Any:
    if type(x) in DUALS:
        return scalars.to_float(x)
    if type(method := getattr(type(x), "__float__", None)) is FunctionType:
        return _float(resolve(method)(x))
    return float(x)


def _type(*args: Any, **options: Any) -> Any:
    return args[0].__class__ if len(args) == 1 and type(args[0]) in DUALS else type(*args, **options)


def _taking_functions(function: Function, *places: int | str) -> Function:
    """`function`, with the functions that it takes at these positions and names resolved."""

    def call(*args: Any, **options: Any) -> Any:
        args, options = callbacks.with_functions(resolve, args, options, places)
        return function(*args, **options)

    return call


def _numpy_function(function: Any) -> Function:
    return _remember(function, foreign.numpy_function(function))


_KNOWN: dict[int, tuple[Any, Function]] = {}
_BY_TYPE: dict[type, Callable[[Any], Function]] = {
    FunctionType: _function,
    MethodType: _method,
    BuiltinFunctionType: _builtin,
    MethodWrapperType: _builtin,
    type: _class,
    staticmethod: lambda method: resolve(method.__func__),
    functools.partial: lambda bound: functools.partial(resolve(bound.func), *bound.args, **bound.keywords),
    type(home): lambda cached: functools.partial(_bypass_call, holds_dual, cached, cached.__wrapped__),
    np.ufunc: _numpy_function,
    type(np.sum): _numpy_function,
    np.vectorize: _vectorize,
}

_STAND_INS: dict[Any, Function] = {
    **scalars.STAND_INS,
    **constructors.STAND_INS,
    **copies.STAND_INS,
    **{f: _taking_functions(f, 0) for f in (map, filter, functools.reduce, itertools.starmap, operator.call)},
    **{f: _taking_functions(f, "key") for f in (sorted, min, max)},
    **{f: f for f in (range, len, enumerate, zip, int, list, tuple, isinstance, super)},
    itertools.accumulate: _taking_functions(itertools.accumulate, 1, "func"),
    np.fromfunction: _taking_functions(np.fromfunction, 0, "function"),
    np.apply_over_axes: _taking_functions(foreign.numpy_function(np.apply_over_axes), 0, "func"),
    **{
        f: _taking_functions(callbacks.calling_back(f, places), *places)
        for f, places in callbacks.PLACES.items()
    },
    float: _float,
    type: _type,
}
for _callee, _stand_in in _STAND_INS.items():
    _remember(_callee, _stand_in)
