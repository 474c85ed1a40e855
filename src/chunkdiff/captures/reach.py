"""Walks from a function to all the state that it can reach, and puts that on a watchlist.

The code in reach names attributes, which lead to more code and so to more names, until nothing is new.
Given the functions that ran, the walk reads no other code.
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
from collections.abc import Iterable
from contextvars import ContextVar
from importlib.util import resolve_name
from operator import attrgetter
from types import (
    BuiltinFunctionType,
    FunctionType,
    MappingProxyType,
    MemberDescriptorType,
    MethodType,
    ModuleType,
)
from typing import Any

import numpy as np
import scipy

from . import libraries
from .attributes import CONSTRUCTORS, COPIERS, CUES, Attributes, Scope
from .bytecode import BY_NAME, names_in
from .census import Place, place_of
from .frontier import Frontier
from .libraries import is_library_member, is_native, is_trusted
from .randomness import STATE_READERS, Randomness
from .watchlist import MISSING, Unwatchable, Watchlist

MAX_OBJECTS = 20_000
MAX_FUNCTIONS = 1_000
MAX_ROWS = 4_000  # for the code that ran: checking more would take longer than most direct calls

_WRAPPED = "__chunkdiff_wrapped__"
_HARMLESS = (logging.Logger, logging.LoggerAdapter, logging.Handler, io.IOBase, np.dtype)
_DICT_VIEWS: tuple[type[Any], ...] = (type({}.keys()), type({}.values()), type({}.items()))
# Library base classes whose methods read no attributes of an instance.
_PASSIVE_BASES = {"object", "ABC", "Generic", "Protocol", "SimpleNamespace", "Enum", "tuple", "type"}


class Walk:
    def __init__(self, watched: Watchlist, ran: Iterable[Place] | None = None) -> None:
        self.watched, self.frontier = watched, Frontier(watched)
        self.attributes, self.randomness = Attributes(self.frontier), Randomness(watched)
        self.ran = None if ran is None else set(ran)
        self.unread: set[Place] = set()
        self.seen: dict[int, Any] = {}  # Holds the objects too, so that no id is reused.
        self.globals_seen: set[tuple[int, str]] = set()
        self.functions = 0
        self.aliases: defaultdict[int, set[str]] = defaultdict(set)

    def run(self, roots: Iterable[object]) -> None:
        for root in roots:
            self.frontier.reach(root, f"the {type(root).__name__} argument")
        while self.frontier.pending:
            while self.frontier.pending:
                self.visit(*self.frontier.pending.pop())
            self.attributes.take_cues()
            if id(scipy) in self.seen:  # Its subpackages load on first use.
                for name in self.attributes.names.intersection(scipy.__all__).difference(vars(scipy)):
                    self.use_library(f"scipy.{name}", "", name)
            self.attributes.scan()
        self.attributes.watch_additions()
        self.randomness.finish(self.attributes, self.seen)
        if self.ran is not None and len(self.watched.rows()) > MAX_ROWS:
            raise Unwatchable("the function can read too much state to check at each call")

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
            self.frontier.reach_all((thing.__self__, thing.__func__), label)
        elif kind in weakref.ProxyTypes:
            raise Unwatchable(f"{label} is a weak proxy, which hides its object")
        elif issubclass(kind, ModuleType):
            self.visit_module(thing)
        elif issubclass(kind, type):
            for scope in self.attributes.open_class(thing):
                scope.implied = CONSTRUCTORS
            self.attributes.open_class(kind)
        elif _is_chunkdiff_wrapper(thing):
            if self.ran is not None and kind.__name__ == "Compiled":
                raise Unwatchable(f"{label} is compiled, which hides the functions that it runs")
            if getattr(thing, _WRAPPED) is getattr(thing, _WRAPPED):
                self.frontier.follow_field(thing, _WRAPPED, label)
            else:  # A property builds it afresh, so it has no identity to watch.
                self.frontier.reach(getattr(thing, _WRAPPED), label)
        elif kind is FunctionType:
            self.visit_function(thing)
        elif is_code:
            self.visit_compiled(thing, label)
        elif kind is np.ufunc:  # One from `frompyfunc` holds a Python function.
            self.frontier.reach_all(filter(callable, gc.get_referents(thing)), label)
        else:
            self.visit_instance(thing, label)

    def use_library(self, module: str, member: str, label: str, name: str = "") -> None:
        key = package, _ = module.partition(".")[0].lstrip("_"), member
        if key in libraries.ENTROPY or package == "secrets" or module == "scipy.stats._qmc":
            raise Unwatchable(f"{label} draws fresh random numbers")
        if key in libraries.DYNAMIC:
            raise Unwatchable(f"{label} lets the function reach any state")
        if key in libraries.SEEDABLE:
            self.randomness.seedable[name] = label
        if package in ("copy", "pickle", "dataclasses"):
            self.attributes.names |= COPIERS
        if member in STATE_READERS or (package == "builtins" and member in CUES):
            self.attributes.names.add(member)
        self.attributes.reflective |= key in libraries.REFLECTIVE
        self.attributes.handed_over |= not libraries.is_incurious(module)
        self.randomness.may_draw |= package == "scipy" or module == "numpy.matlib"

    def visit_module(self, module: ModuleType) -> None:
        name = getattr(module, "__name__", "?")
        if is_trusted(name):
            self.attributes.open(Scope(vars(module), name, "library"))
            self.randomness.may_draw |= name in ("random", "numpy.random")
        else:
            self.attributes.open(
                Scope(vars(module), f"module {name}", "module", aliases=self.aliases[id(module)])
            )
            self.attributes.open_class(type(module))

    def visit_function(self, function: FunctionType) -> None:
        code, title = function.__code__, function.__name__
        home = function.__globals__.get("__name__")
        self.attributes.open(Scope(vars(function), f"function {title}", "instance"))
        if self.ran is not None and place_of(code) not in self.ran and not is_trusted(home):
            self.unread.add(place_of(code))
            return
        for name, cell in zip(code.co_freevars, function.__closure__ or ()):
            if name != "__class__":  # That cell serves super(), whose classes come with the instance.
                self.frontier.follow_field(cell, "cell_contents", f"closure variable {name!r}")
        # Defaults that are added later cannot alter a call that works without them.
        for name in ("__defaults__", "__kwdefaults__"):
            if getattr(function, name):
                self.frontier.follow_field(function, name, f"a default argument of {title}")
        if is_trusted(home):
            self.use_library(str(home), title, title)
        else:
            self.functions += 1
            self.watched.add_field(f"the code of {title}", attrgetter("__code__"), function)
            self.visit_code(function)

    def visit_code(self, function: FunctionType) -> None:
        found, namespace = names_in(function.__code__), function.__globals__
        self.attributes.names |= found.attributes
        self.attributes.passed |= found.passed
        self.randomness.note_seeds(function, found)
        if "globals" in found.globals:
            self.attributes.open(
                Scope(namespace, f"module {namespace.get('__name__')}", "module", whole=True)
            )
        undefined = set()
        for name in found.globals:
            if name in BY_NAME and name not in found.computing and name not in namespace:
                undefined.add(name)  # what it looks up is among the names
                continue
            if (id(namespace), name) in self.globals_seen:
                continue
            self.globals_seen.add((id(namespace), name))
            if name in namespace:
                self.frontier.follow_entry(namespace, name, f"global {name!r}")
            else:
                undefined.add(name)
                self.frontier.reach(function.__builtins__.get(name), name)  # type: ignore[attr-defined]
        if undefined:
            self.watched.absences.append(("global {!r}", namespace.keys(), undefined))
        for module, level in found.imports:
            if level and not namespace.get("__package__"):
                continue  # The import fails.
            module = resolve_name("." * level + module, namespace.get("__package__"))
            for name in {module, module.partition(".")[0]}:
                if name in sys.modules:
                    self.frontier.follow_entry(sys.modules, name, f"module {name!r}")
                else:
                    self.watched.absences.append(("module {!r}", sys.modules.keys(), {name}))

    def visit_compiled(self, function: Any, label: str) -> None:
        """A function written in C or Cython, which may be bound to an object."""
        owner = getattr(function, "__self__", None)
        if owner is not None and not isinstance(owner, ModuleType):
            self.frontier.reach(owner, label)
        elif is_trusted(function.__module__):
            self.use_library(function.__module__, function.__name__, label)
        elif re.search("rand|^normal$|uniform|dropout|bernoulli", function.__name__):
            raise Unwatchable(f"{label} seems to draw random numbers in compiled code")
        else:
            self.attributes.handed_over = True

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
        class_scopes = self.attributes.open_class(kind)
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
                self.attributes.open(Scope(namespace, kind.__name__, "instance", whole=bool(active)))
        for base in kind.__mro__:
            if "__slots__" in vars(base):
                slots = (slot for slot in vars(base).values() if type(slot) is MemberDescriptorType)
                self.attributes.unnamed_slots += [(thing, slot, bool(active)) for slot in slots]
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
                self.frontier.reach_all(items, label)
        elif issubclass(kind, tuple | frozenset):
            watched.count(label, items=len(thing))
            self.frontier.reach_all((tuple if issubclass(kind, tuple) else frozenset).__iter__(thing), label)
        elif issubclass(kind, dict | MappingProxyType):
            mapping: Any = next(c for c in (OrderedDict, dict, MappingProxyType) if issubclass(kind, c))
            for view in (mapping.keys(thing), mapping.values(thing)):
                self.frontier.reach_all(watched.add_container(label, view), label)
            self.frontier.reach(
                getattr(thing, "default_factory", None) if kind.__name__ == "defaultdict" else None, label
            )
        elif issubclass(kind, list | set | deque):
            self.frontier.reach_all(watched.add_container(label, thing), label)
        elif issubclass(kind, _DICT_VIEWS):
            self.frontier.reach(thing.mapping, label)
        elif issubclass(kind, libraries.RANDOM_TYPES):
            self.randomness.watch(thing, f"the random state of {label}")
        else:
            return False
        return True

    def visit_native(self, thing: Any, base: type, label: str) -> None:
        """An instance of a class that is written in C."""
        if hasattr(base, "__next__"):
            raise Unwatchable(f"{label} is an iterator, which a call may advance")
        if base is weakref.ref:
            self.watched.add_value(label, lambda reference: reference() is None, thing)
            self.frontier.reach(weakref.ref.__call__(thing), label)
        elif base is ContextVar:
            self.frontier.reach(self.watched.add_field(label, _context_value, thing), label)
        elif _is_buffer(thing):
            self.watched.count(label, nbytes=memoryview(thing).nbytes)
            self.watched.add_value(label, lambda buffer: memoryview(buffer).tobytes(), thing)
        elif not is_trusted(base.__module__) or base.__name__ == "SimpleQueue":
            raise Unwatchable(f"{label} is a {type(thing).__name__}, which keeps its state in compiled code")
        elif base is not threading.local:
            # A partial, property, cache or the like: the collector knows what it holds.
            own = id(type(thing)), id(getattr(thing, "__dict__", None))
            self.frontier.reach_all((part for part in gc.get_referents(thing) if id(part) not in own), label)
            if base is classmethod:
                self.attributes.names |= CONSTRUCTORS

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
            self.frontier.reach(source, label)
        elif not callable(thing):
            raise Unwatchable(f"{label} is a numba object, which keeps its state in compiled code")

    def visit_table(self, thing: Any, label: str) -> None:
        """pandas keeps data in compiled objects, beside caches that come and go; its pickles omit those."""
        self.attributes.handed_over = True
        try:
            self.watched.add_value(label, pickle.dumps, thing)
        except Exception as error:
            raise Unwatchable(f"{label} cannot be compared: {error}") from error


def _is_compiled(kind: type) -> bool:
    return kind.__name__ in (
        "cython_function_or_method",
        "fused_cython_function",
        "_ArrayFunctionDispatcher",
        "builtin_method",
    )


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
