"""The objects that a walk has reached, and has yet to visit."""

from collections.abc import Iterable, Mapping
from operator import attrgetter
from types import (
    CodeType,
    GetSetDescriptorType,
    MemberDescriptorType,
    MethodDescriptorType,
    WrapperDescriptorType,
)
from typing import Any

import numpy as np

from .watchlist import Watchlist

_CONSTANTS = {int, float, complex, bool, str, bytes, range, object, type(None), type(...), CodeType}
_CONSTANTS |= {GetSetDescriptorType, MemberDescriptorType, MethodDescriptorType, WrapperDescriptorType}
_CONSTANTS |= set(np.sctypeDict.values()) - {np.void}


class Frontier:
    """To follow a reference is to watch it, and to reach the object that it leads to."""

    def __init__(self, watched: Watchlist) -> None:
        self.watched = watched
        self.pending: list[tuple[Any, str, str]] = []  # an object, its label, and the name that led to it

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
