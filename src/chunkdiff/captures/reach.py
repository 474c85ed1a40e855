"""Walks from a function to all the state that it can reach, and puts that on a watchlist.

Attributes are matched by name, whatever their owner: an attribute is watched if any reachable code
names it. That finds more code and so more names, until nothing is new. Once reachable code can read
attributes without naming them, all attributes are watched, except in modules that only ever stand
left of a dot. Given the functions that ran, the walk reads no other code.
"""

import gc
import io
import logging
import pickle
import re
import sys
import threading
import weakref
from collections import OrderedDict, defaultdict, deque
from collections.abc import Iterable, Mapping
from contextvars import ContextVar
from dataclasses import dataclass, field
from importlib.util import resolve_name
from operator import attrgetter
from types import (
    BuiltinFunctionType,
    CodeType,
    FunctionType,
    GetSetDescriptorType,
    MappingProxyType,
    MemberDescriptorType,
    MethodDescriptorType,
    MethodType,
    ModuleType,
    WrapperDescriptorType,
)
from typing import Any

import numpy as np
import scipy

from . import libraries
from .bytecode import BY_NAME, names_in
from .census import Place, place_of
from .libraries import is_library_member, is_native, is_trusted
from .watchlist import MISSING, Unwatchable, Watchlist

MAX_OBJECTS = 20_000
MAX_FUNCTIONS = 1_000
MAX_ROWS = 4_000  # for the code that ran: checking more would take longer than most direct calls

_WRAPPED = "__chunkdiff_wrapped__"
_CONSTANTS = {int, float, complex, bool, str, bytes, range, object, type(None), type(...), CodeType}
_CONSTANTS |= {GetSetDescriptorType, MemberDescriptorType, MethodDescriptorType, WrapperDescriptorType}
_CONSTANTS |= set(np.sctypeDict.values()) - {np.void}
_HARMLESS = (logging.Logger, logging.LoggerAdapter, logging.Handler, io.IOBase, np.dtype)
_DICT_VIEWS: tuple[type[Any], ...] = (type({}.keys()), type({}.values()), type({}.items()))
# Library base classes whose methods read no attributes of an instance.
_PASSIVE_BASES = {"object", "ABC", "Generic", "Protocol", "SimpleNamespace", "Enum", "tuple", "type"}

_CONSTRUCTORS = frozenset({"__new__", "__init__", "__post_init__"})
_COPIERS = _CONSTRUCTORS | {"__getstate__", "__setstate__", "__reduce__", "__reduce_ex__", "__deepcopy__"}
_PRINTERS = frozenset({"__repr__", "__str__", "__format__"})
# Other special methods always count as named. These tend to name every attribute, so they wait for a cue.
_CUES = {
    "__class__": _CONSTRUCTORS,
    "type": _CONSTRUCTORS,
    "__eq__": {"__ne__", "__hash__"},
    "hash": {"__hash__"},
    **dict.fromkeys(("repr", "str", "format"), _PRINTERS),
}
_ON_CUE = _COPIERS | _PRINTERS | {"__eq__", "__ne__", "__hash__", "__setattr__", "__delattr__", "__del__"}
_ON_CUE |= {
    "__init_subclass__",
    "__replace__",
    "__annotate__",
    "__annotate_func__",
    "__dict__",
    "__weakref__",
}
_ALWAYS_NAMED = {"__wrapped__", "__getattr__", "__array_interface__", "_value_"}
# With these, a result can depend on a generator's state and leave that state as it was.
_STATE_READERS = {"__reduce__", "get_state", "getstate", "bit_generator", "jumped", "state", "seed"}


@dataclass(slots=True)
class _Scope:
    """The attributes of one module, class or instance."""

    namespace: Mapping[str, Any]
    owner: str
    kind: str  # "instance", "class", "module" or "library"
    whole: bool = False
    implied: frozenset[str] = frozenset()
    done: set[str] = field(default_factory=set)
    aliases: set[str] = field(default_factory=set)  # the names that lead to a module
    was_whole: bool = False


class Walk:
    def __init__(self, watched: Watchlist, ran: Iterable[Place] | None = None) -> None:
        self.watched = watched
        self.ran = None if ran is None else set(ran)
        self.unread: set[Place] = set()
        self.pending: list[tuple[Any, str, str]] = []
        self.seen: dict[int, Any] = {}  # Holds the objects too, so that no id is reused.
        self.scopes: list[_Scope] = []
        self.class_scopes: dict[int, _Scope] = {}
        self.globals_seen: set[tuple[int, str]] = set()
        self.unnamed_slots: list[tuple[object, MemberDescriptorType, bool]] = []
        self.functions = 0
        self.names = set(_ALWAYS_NAMED)
        self.unseeded = {""}
        self.passed = {""}
        self.aliases: defaultdict[int, set[str]] = defaultdict(set)
        self.seedable: dict[str, str] = {}  # the name that leads to a maker of generators -> its label
        self.reflective = False  # Code computes attribute names.
        self.handed_over = False  # Code that is not walked may read attributes of its arguments.
        self.may_draw = False  # Code that is not walked may draw from a global generator.

    def run(self, roots: Iterable[object]) -> None:
        for root in roots:
            self.reach(root, f"the {type(root).__name__} argument")
        while self.pending:
            while self.pending:
                self.visit(*self.pending.pop())
            self.reflective |= not self.names.isdisjoint(("__dict__", "__getattribute__", "__globals__"))
            for cue in self.names & _CUES.keys():
                self.names.update(_CUES[cue])
            if id(scipy) in self.seen:  # Its subpackages load on first use.
                for name in self.names.intersection(scipy.__all__).difference(vars(scipy)):
                    self.use_library(f"scipy.{name}", "", name)
            for scope in self.scopes:
                self.scan(scope)
            self.scan_slots()
        for scope in self.scopes:
            self.watch_additions(scope)
        self.finish_randomness()
        if self.ran is not None and len(self.watched.rows()) > MAX_ROWS:
            raise Unwatchable("the function can read too much state to check at each call")

    def reach(self, thing: object, label: str, name: str = "") -> None:
        if type(thing) not in _CONSTANTS:
            self.pending.append((thing, label, name))

    def reach_all(self, things: Iterable[object], label: str) -> None:
        self.pending += [(thing, label, "") for thing in things if type(thing) not in _CONSTANTS]

    def follow_field(self, owner: object, name: str, label: str) -> None:
        self.reach(self.watched.add_field(label, attrgetter(name), owner), label)

    def follow_entry(self, namespace: Mapping[str, Any], name: str, label: str) -> None:
        self.watched.entries.append((label, namespace, name, namespace[name]))
        self.reach(namespace[name], label, name)

    # Attributes

    def is_whole(self, scope: _Scope) -> bool:
        if scope.kind == "library":
            return False
        if scope.kind == "module":
            return scope.whole or (self.reflective and not self.passed.isdisjoint(scope.aliases))
        return scope.whole or self.reflective or self.handed_over

    def scan(self, scope: _Scope) -> None:
        namespace = scope.namespace
        wanted = (namespace.keys() & self.names) | (namespace.keys() & scope.implied)
        if self.is_whole(scope):
            internal = () if scope.kind == "instance" else ("__", "_abc_")
            wanted.update(name for name in namespace if not str(name).startswith(internal))
            if not scope.was_whole:  # Code can now get at its modules by no name.
                scope.was_whole = True
                self.reach_all(
                    [x for x in namespace.values() if issubclass(type(x), ModuleType)], scope.owner
                )
        for name in sorted(wanted - scope.done, key=str):
            if scope.kind != "library":
                self.follow_entry(namespace, name, f"attribute {name!r} of {scope.owner}")
            elif scope.owner == "sys" and name == "modules":
                raise Unwatchable("sys.modules lets the function reach any module")
            elif not name.startswith("__"):
                self.reach(namespace[name], f"{scope.owner}.{name}", name)
        scope.done |= wanted

    def scan_slots(self) -> None:
        slots, self.unnamed_slots = self.unnamed_slots, []
        for owner, slot, whole in slots:
            if whole or self.reflective or self.handed_over or slot.__name__ in self.names:
                label = f"attribute {slot.__name__!r} of {type(owner).__name__}"
                self.reach(self.watched.add_field(label, slot.__get__, owner), label)
            else:
                self.unnamed_slots.append((owner, slot, whole))

    def watch_additions(self, scope: _Scope) -> None:
        """A new attribute can hide an inherited one, or end an AttributeError."""
        if self.is_whole(scope):
            self.watched.add_value(f"the set of attributes of {scope.owner}", len, scope.namespace)
        elif scope.kind != "library":
            label = "attribute {!r} of " + scope.owner.replace("{", "{{").replace("}", "}}")
            self.watched.absences.append((label, scope.namespace.keys(), self.names - scope.done))

    # Objects

    def visit(self, thing: Any, label: str, name: str) -> None:
        kind = type(thing)  # Unlike isinstance, this is not fooled by a proxy.
        is_code = kind in (FunctionType, BuiltinFunctionType) or issubclass(kind, type) or _is_compiled(kind)
        if is_code and is_library_member(thing):
            self.use_library(thing.__module__, thing.__name__, label, name)
            return
        if issubclass(kind, ModuleType):
            self.aliases[id(thing)].add(name if kind is ModuleType else "")  # a method gets it as `self`
        if id(thing) in self.seen or issubclass(kind, _HARMLESS):
            return
        self.seen[id(thing)] = thing
        if len(self.seen) > MAX_OBJECTS or self.functions > MAX_FUNCTIONS:
            raise Unwatchable(f"the function reaches too many objects to check at each call, such as {label}")
        if kind is np.ndarray:
            self.visit_contents(thing, label)
        elif kind is MethodType:
            self.reach_all((thing.__self__, thing.__func__), label)
        elif kind in weakref.ProxyTypes:
            raise Unwatchable(f"{label} is a weak proxy, which hides its object")
        elif issubclass(kind, ModuleType):
            self.visit_module(thing)
        elif issubclass(kind, type):
            for scope in self.visit_class(thing):
                scope.implied = _CONSTRUCTORS
            self.visit_class(kind)
        elif _is_chunkdiff_wrapper(thing):
            if self.ran is not None and kind.__name__ == "Compiled":
                raise Unwatchable(f"{label} is compiled, which hides the functions that it runs")
            if getattr(thing, _WRAPPED) is getattr(thing, _WRAPPED):
                self.follow_field(thing, _WRAPPED, label)
            else:  # A property builds it afresh, so it has no identity to watch.
                self.reach(getattr(thing, _WRAPPED), label)
        elif kind is FunctionType:
            self.visit_function(thing)
        elif is_code:
            self.visit_compiled(thing, label)
        elif kind is np.ufunc:  # One from `frompyfunc` holds a Python function.
            self.reach_all(filter(callable, gc.get_referents(thing)), label)
        else:
            self.visit_instance(thing, label)

    def use_library(self, module: str, member: str, label: str, name: str = "") -> None:
        key = package, _ = module.partition(".")[0].lstrip("_"), member
        if key in libraries.ENTROPY or package == "secrets" or module == "scipy.stats._qmc":
            raise Unwatchable(f"{label} draws fresh random numbers")
        if key in libraries.DYNAMIC:
            raise Unwatchable(f"{label} lets the function reach any state")
        if key in libraries.SEEDABLE:
            self.seedable[name] = label
        if package in ("copy", "pickle", "dataclasses"):
            self.names |= _COPIERS
        if member in _STATE_READERS or (package == "builtins" and member in _CUES):
            self.names.add(member)
        self.reflective |= key in libraries.REFLECTIVE
        self.handed_over |= not libraries.is_incurious(module)
        self.may_draw |= package == "scipy" or module == "numpy.matlib"

    def visit_module(self, module: ModuleType) -> None:
        name = getattr(module, "__name__", "?")
        if is_trusted(name):
            self.scopes.append(_Scope(vars(module), name, "library"))
            self.may_draw |= name in ("random", "numpy.random")
        else:
            self.scopes.append(
                _Scope(vars(module), f"module {name}", "module", aliases=self.aliases[id(module)])
            )
            self.visit_class(type(module))

    def visit_class(self, cls: type) -> list[_Scope]:
        """Open the classes that `cls` looks attributes up in, less those of libraries."""
        bases = [base for base in cls.__mro__ if not is_native(base) and not is_library_member(base)]
        for base in bases:
            if id(base) not in self.class_scopes:
                scope = self.class_scopes[id(base)] = _Scope(vars(base), f"class {base.__name__}", "class")
                self.scopes.append(scope)
                for name, member in vars(base).items():
                    implicit = name in libraries.DUCK_METHODS or (name[:2] == "__" and name not in _ON_CUE)
                    if implicit and (callable(member) or hasattr(type(member), "__get__")):
                        self.names.add(name)
        return [self.class_scopes[id(base)] for base in bases]

    def visit_function(self, function: FunctionType) -> None:
        code, title = function.__code__, function.__name__
        home = function.__globals__.get("__name__")
        self.scopes.append(_Scope(vars(function), f"function {title}", "instance"))
        if self.ran is not None and place_of(code) not in self.ran and not is_trusted(home):
            self.unread.add(place_of(code))
            return
        for name, cell in zip(code.co_freevars, function.__closure__ or ()):
            if name != "__class__":  # That cell serves super(), whose classes come with the instance.
                self.follow_field(cell, "cell_contents", f"closure variable {name!r}")
        # Defaults that are added later cannot alter a call that works without them.
        for name in ("__defaults__", "__kwdefaults__"):
            if getattr(function, name):
                self.follow_field(function, name, f"a default argument of {title}")
        if is_trusted(home):
            self.use_library(str(home), title, title)
        else:
            self.functions += 1
            self.watched.add_field(f"the code of {title}", attrgetter("__code__"), function)
            self.visit_code(function)

    def visit_code(self, function: FunctionType) -> None:
        found, namespace = names_in(function.__code__), function.__globals__
        self.names |= found.attributes
        self.passed |= found.passed
        self.unseeded |= found.unseeded
        self.unseeded |= {name for name, *seed in found.seeded if type(_variable(function, *seed)) is not int}
        if "globals" in found.globals:
            self.scopes.append(_Scope(namespace, f"module {namespace.get('__name__')}", "module", whole=True))
        undefined = set()
        for name in found.globals:
            if name in BY_NAME and name not in found.computing and name not in namespace:
                undefined.add(name)  # what it looks up is among the names
                continue
            if (id(namespace), name) in self.globals_seen:
                continue
            self.globals_seen.add((id(namespace), name))
            if name in namespace:
                self.follow_entry(namespace, name, f"global {name!r}")
            else:
                undefined.add(name)
                self.reach(function.__builtins__.get(name), name)  # type: ignore[attr-defined]
        if undefined:
            self.watched.absences.append(("global {!r}", namespace.keys(), undefined))
        for module, level in found.imports:
            if level and not namespace.get("__package__"):
                continue  # The import fails.
            module = resolve_name("." * level + module, namespace.get("__package__"))
            for name in {module, module.partition(".")[0]}:
                if name in sys.modules:
                    self.follow_entry(sys.modules, name, f"module {name!r}")
                else:
                    self.watched.absences.append(("module {!r}", sys.modules.keys(), {name}))

    def visit_compiled(self, function: Any, label: str) -> None:
        """A function written in C or Cython, which may be bound to an object."""
        owner = getattr(function, "__self__", None)
        if owner is not None and not isinstance(owner, ModuleType):
            self.reach(owner, label)
        elif is_trusted(function.__module__):
            self.use_library(function.__module__, function.__name__, label)
        elif re.search("rand|^normal$|uniform|dropout|bernoulli", function.__name__):
            raise Unwatchable(f"{label} seems to draw random numbers in compiled code")
        else:
            self.handed_over = True

    def visit_instance(self, thing: Any, label: str) -> None:
        kind = type(thing)
        package = str(kind.__module__).partition(".")[0]
        if package == "numba":
            self.visit_jitted(thing, label)
            return
        if package == "pandas" and is_library_member(kind):
            self.visit_table(thing, label)
            return
        active = [c for c in kind.__mro__ if c.__name__ not in _PASSIVE_BASES and is_library_member(c)]
        class_scopes = self.visit_class(kind)
        for scope in class_scopes:
            scope.whole |= bool(active)  # Inherited code can call any method.
        for base in active[:1]:
            if not issubclass(kind, libraries.RANDOM_TYPES) or base.__name__ == "SystemRandom":
                self.use_library(base.__module__, base.__name__, label)
        if class_scopes:
            self.watched.add_field(f"the class of {label}", type, thing)
        holds_native_state = not self.visit_contents(thing, label)
        if kind.__dictoffset__ or issubclass(kind, threading.local):
            namespace = self.watched.add_field(label, attrgetter("__dict__"), thing)
            if namespace is not MISSING:
                self.scopes.append(_Scope(namespace, kind.__name__, "instance", whole=bool(active)))
        for base in kind.__mro__:
            if "__slots__" in vars(base):
                slots = (slot for slot in vars(base).values() if type(slot) is MemberDescriptorType)
                self.unnamed_slots += [(thing, slot, bool(active)) for slot in slots]
            elif holds_native_state and is_native(base) and base.__name__ not in _PASSIVE_BASES:
                self.visit_native(thing, base, label)
                holds_native_state = False

    def visit_contents(self, thing: Any, label: str) -> bool:
        """Watch what a built-in container or generator holds, and return whether `thing` is one."""
        kind, watched = type(thing), self.watched
        if issubclass(kind, np.ndarray):
            watched.add_array(label, thing)
            if thing.dtype.hasobject:
                items = np.asarray(thing).ravel().tolist()
                watched.fields.append((label, lambda _: items, None, items))  # Keeps the items alive.
                self.reach_all(items, label)
        elif issubclass(kind, tuple | frozenset):
            watched.count(label, items=len(thing))
            self.reach_all((tuple if issubclass(kind, tuple) else frozenset).__iter__(thing), label)
        elif issubclass(kind, dict | MappingProxyType):
            mapping: Any = next(c for c in (OrderedDict, dict, MappingProxyType) if issubclass(kind, c))
            for view in (mapping.keys(thing), mapping.values(thing)):
                self.reach_all(watched.add_container(label, view), label)
            self.reach(
                getattr(thing, "default_factory", None) if kind.__name__ == "defaultdict" else None, label
            )
        elif issubclass(kind, list | set | deque):
            self.reach_all(watched.add_container(label, thing), label)
        elif issubclass(kind, _DICT_VIEWS):
            self.reach(thing.mapping, label)
        elif issubclass(kind, libraries.RANDOM_TYPES):
            self.watch_generator(thing, f"the random state of {label}")
        else:
            return False
        return True

    def visit_native(self, thing: Any, base: type, label: str) -> None:
        """An instance of a class that is written in C."""
        if hasattr(base, "__next__"):
            raise Unwatchable(f"{label} is an iterator, which a call may advance")
        if base is weakref.ref:
            self.watched.add_value(label, lambda reference: reference() is None, thing)
            self.reach(weakref.ref.__call__(thing), label)
        elif base is ContextVar:
            self.reach(self.watched.add_field(label, _context_value, thing), label)
        elif _is_buffer(thing):
            self.watched.count(label, nbytes=memoryview(thing).nbytes)
            self.watched.add_value(label, lambda buffer: memoryview(buffer).tobytes(), thing)
        elif not is_trusted(base.__module__) or base.__name__ == "SimpleQueue":
            raise Unwatchable(f"{label} is a {type(thing).__name__}, which keeps its state in compiled code")
        elif base is not threading.local:
            # A partial, property, cache or the like: the collector knows what it holds.
            own = id(type(thing)), id(getattr(thing, "__dict__", None))
            self.reach_all((part for part in gc.get_referents(thing) if id(part) not in own), label)
            if base is classmethod:
                self.names |= _CONSTRUCTORS

    def visit_jitted(self, thing: Any, label: str) -> None:
        source = getattr(thing, "py_func", None) or getattr(thing, "__wrapped__", None)
        if isinstance(source, FunctionType):
            found = names_in(source.__code__)
            used = (source.__globals__.get(name) for name in found.globals)
            homes = {getattr(x, "__name__" if type(x) is ModuleType else "__module__", "") for x in used}
            if "random" in found.attributes or any("random" in str(home) for home in homes):
                raise Unwatchable(f"{label} draws from numba's own random state")
            if self.ran is not None:
                self.ran.add(place_of(source.__code__))  # its machine code runs unseen
            self.reach(source, label)
        elif not callable(thing):
            raise Unwatchable(f"{label} is a numba object, which keeps its state in compiled code")

    def visit_table(self, thing: Any, label: str) -> None:
        """pandas keeps data in compiled objects, beside caches that come and go; its pickles omit those."""
        self.handed_over = True
        try:
            self.watched.add_value(label, pickle.dumps, thing)
        except Exception as error:
            raise Unwatchable(f"{label} cannot be compared: {error}") from error

    # Random numbers

    def watch_generator(self, generator: object, label: str) -> None:
        self.watched.random_states.append(
            (label, libraries.random_state, generator, libraries.random_state(generator))
        )

    def finish_randomness(self) -> None:
        for name in self.seedable.keys() & self.unseeded:
            raise Unwatchable(
                f"{self.seedable[name]} makes a random generator without a literal seed, "
                "or one in a captured integer"
            )
        if "qmc" in self.names:
            raise Unwatchable("scipy.stats.qmc draws fresh random numbers")
        if self.may_draw or self.handed_over or self.reflective:
            for label, generator in libraries.GLOBAL_GENERATORS.items():
                if id(generator) not in self.seen:
                    self.watch_generator(generator, label)
        # A function that left a generator untouched when recorded does not depend on its state.
        readers = self.names & _STATE_READERS
        for row in self.watched.random_states:
            if id(row[2]) in self.seen and any(hasattr(type(row[2]), reader) for reader in readers):
                self.watched.values.append(row)


def _is_compiled(kind: type) -> bool:
    return kind.__name__ in (
        "cython_function_or_method",
        "fused_cython_function",
        "_ArrayFunctionDispatcher",
        "builtin_method",
    )


def _variable(function: FunctionType, name: Any, is_global: Any) -> object:
    if is_global:
        return function.__globals__.get(name)
    cell = dict(zip(function.__code__.co_freevars, function.__closure__ or ()))[name]
    try:
        return cell.cell_contents
    except ValueError:  # not yet assigned
        return None


def _is_chunkdiff_wrapper(thing: Any) -> bool:
    attributes = getattr(thing, "__dict__", {}) if type(thing).__dictoffset__ else {}
    if _WRAPPED not in attributes:
        return hasattr(type(thing), _WRAPPED)
    # functools.wraps copies the attribute to a user's decorator, whose own state still matters.
    return getattr(attributes.get("__wrapped__"), _WRAPPED, MISSING) is not attributes[_WRAPPED]


def _is_buffer(thing: Any) -> bool:
    try:
        memoryview(thing).release()
    except (TypeError, ValueError):
        return False
    return True


def _context_value(variable: ContextVar[Any]) -> object:
    try:
        return variable.get()
    except LookupError:
        return MISSING
