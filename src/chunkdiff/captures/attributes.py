"""Which attributes of the modules, classes and instances in reach are watched.

They are matched by name, whatever their owner: an attribute is watched if any reachable code names it.
Once reachable code can read attributes without naming them, all attributes are watched, except in
modules that only ever stand left of a dot.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from types import MemberDescriptorType, ModuleType
from typing import Any

from . import libraries
from .frontier import Frontier
from .libraries import is_library_member, is_native
from .watchlist import Unwatchable

CONSTRUCTORS = frozenset({"__new__", "__init__", "__post_init__"})
COPIERS = CONSTRUCTORS | {"__getstate__", "__setstate__", "__reduce__", "__reduce_ex__", "__deepcopy__"}
_PRINTERS = frozenset({"__repr__", "__str__", "__format__"})
# Other special methods always count as named. These tend to name every attribute, so they wait for a cue.
CUES = {
    "__class__": CONSTRUCTORS,
    "type": CONSTRUCTORS,
    "__eq__": {"__ne__", "__hash__"},
    "hash": {"__hash__"},
    **dict.fromkeys(("repr", "str", "format"), _PRINTERS),
}
_ON_CUE = COPIERS | _PRINTERS | {"__eq__", "__ne__", "__hash__", "__setattr__", "__delattr__", "__del__"}
_ON_CUE |= {
    "__init_subclass__",
    "__replace__",
    "__annotate__",
    "__annotate_func__",
    "__dict__",
    "__weakref__",
}
_ALWAYS_NAMED = {"__wrapped__", "__getattr__", "__array_interface__", "_value_"}


@dataclass(slots=True)
class Scope:
    """The attributes of one module, class or instance."""

    namespace: Mapping[str, Any]
    owner: str
    kind: str  # "instance", "class", "module" or "library"
    whole: bool = False
    implied: frozenset[str] = frozenset()
    done: set[str] = field(default_factory=set)
    aliases: set[str] = field(default_factory=set)  # the names that lead to a module
    was_whole: bool = False


class Attributes:
    def __init__(self, frontier: Frontier) -> None:
        self.frontier = frontier
        self.scopes: list[Scope] = []
        self.class_scopes: dict[int, Scope] = {}
        self.unnamed_slots: list[tuple[object, MemberDescriptorType, bool]] = []
        self.names = set(_ALWAYS_NAMED)
        self.passed = {""}  # names with any use other than left of a dot
        self.reflective = False  # Code computes attribute names.
        self.handed_over = False  # Code that is not walked may read attributes of its arguments.

    def open(self, scope: Scope) -> None:
        self.scopes.append(scope)

    def open_class(self, cls: type) -> list[Scope]:
        """Open the classes that `cls` looks attributes up in, less those of libraries."""
        bases = [base for base in cls.__mro__ if not is_native(base) and not is_library_member(base)]
        for base in bases:
            if id(base) not in self.class_scopes:
                scope = self.class_scopes[id(base)] = Scope(vars(base), f"class {base.__name__}", "class")
                self.open(scope)
                for name, member in vars(base).items():
                    implicit = name in libraries.DUCK_METHODS or (name[:2] == "__" and name not in _ON_CUE)
                    if implicit and (callable(member) or hasattr(type(member), "__get__")):
                        self.names.add(name)
        return [self.class_scopes[id(base)] for base in bases]

    def take_cues(self) -> None:
        """Add what the names so far imply."""
        self.reflective |= not self.names.isdisjoint(("__dict__", "__getattribute__", "__globals__"))
        for cue in self.names & CUES.keys():
            self.names.update(CUES[cue])

    def scan(self) -> None:
        """Follow the attributes that have come to matter since the last scan."""
        for scope in self.scopes:
            self._scan(scope)
        self._scan_slots()

    def watch_additions(self) -> None:
        """A new attribute can hide an inherited one, or end an AttributeError."""
        watched = self.frontier.watched
        for scope in self.scopes:
            if self._is_whole(scope):
                watched.add_value(f"the set of attributes of {scope.owner}", len, scope.namespace)
            elif scope.kind != "library":
                label = "attribute {!r} of " + scope.owner.replace("{", "{{").replace("}", "}}")
                watched.absences.append((label, scope.namespace.keys(), self.names - scope.done))

    def _is_whole(self, scope: Scope) -> bool:
        if scope.kind == "library":
            return False
        if scope.kind == "module":
            return scope.whole or (self.reflective and not self.passed.isdisjoint(scope.aliases))
        return scope.whole or self.reflective or self.handed_over

    def _scan(self, scope: Scope) -> None:
        namespace = scope.namespace
        wanted = (namespace.keys() & self.names) | (namespace.keys() & scope.implied)
        if self._is_whole(scope):
            internal = () if scope.kind == "instance" else ("__", "_abc_")
            wanted.update(name for name in namespace if not str(name).startswith(internal))
            if not scope.was_whole:  # Code can now get at its modules by no name.
                scope.was_whole = True
                self.frontier.reach_all(
                    [x for x in namespace.values() if issubclass(type(x), ModuleType)], scope.owner
                )
        for name in sorted(wanted - scope.done, key=str):
            if scope.kind != "library":
                self.frontier.follow_entry(namespace, name, f"attribute {name!r} of {scope.owner}")
            elif scope.owner == "sys" and name == "modules":
                raise Unwatchable("sys.modules lets the function reach any module")
            elif not name.startswith("__"):
                self.frontier.reach(namespace[name], f"{scope.owner}.{name}", name)
        scope.done |= wanted

    def _scan_slots(self) -> None:
        slots, self.unnamed_slots = self.unnamed_slots, []
        for owner, slot, whole in slots:
            if whole or self.reflective or self.handed_over or slot.__name__ in self.names:
                label = f"attribute {slot.__name__!r} of {type(owner).__name__}"
                self.frontier.reach(self.frontier.watched.add_field(label, slot.__get__, owner), label)
            else:
                self.unnamed_slots.append((owner, slot, whole))
