"""Keeping duals out of the state that outlives a run: work arrays are lent, and attributes put back."""

import collections
import functools
import sys
from collections.abc import Iterable, Iterator
from types import CellType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

from chunkdiff.captures.libraries import is_trusted
from chunkdiff.captures.snapshot import references_in_snapshots
from chunkdiff.face.array import wrap_array
from chunkdiff.rewriting.duals import holds_dual

Place = tuple[Any, Any]  # a dict or list and a key, or a closure cell and None
_MOST_VISITS = 20_000


class Loan:
    """A work array made before the call. During a run, each of its holders has a stand-in instead."""

    def __init__(self, array: np.ndarray, places: list[Place]) -> None:
        self.array, self.places = array, places

    @classmethod
    def arrange(cls, box: list[np.ndarray], roots: Iterable[Any]) -> "Loan | None":
        """A loan of the array in `box`, if all other references to it are found, so none goes stale."""
        probe = [np.empty(0)]
        wanted = sys.getrefcount(box[0]) - sys.getrefcount(probe[0]) - references_in_snapshots(id(box[0]))
        places = []
        for place in _places(id(box[0]), roots) if wanted else ():
            places.append(place)
            if len(places) == wanted:
                return cls(box[0], places)
        return None

    def lend(self) -> None:
        self._put(wrap_array(self.array.copy("K")))

    def restore(self) -> None:
        self._put(self.array)

    def _put(self, value: Any) -> None:
        for holder, key in self.places:
            if type(holder) is CellType:
                holder.cell_contents = value
            else:
                holder[key] = value


def _places(identity: int, roots: Iterable[Any]) -> Iterator[Place]:
    """Where the object with this `id` is held, nearest to `roots` first."""
    waiting = collections.deque(roots)
    seen: dict[int, Any] = {}
    while waiting and len(seen) < _MOST_VISITS:
        holder = waiting.popleft()
        if id(holder) not in seen:
            seen[id(holder)] = holder
            for key, item in _contents(holder):
                if id(item) != identity:
                    waiting.append(item)
                elif type(holder) in (dict, list, CellType):
                    yield holder, key


def _contents(thing: Any) -> Iterable[tuple[Any, Any]]:
    kind = type(thing)
    if kind is dict:
        return list(thing.items())
    if kind is CellType:
        return [] if thing == CellType() else [(None, thing.cell_contents)]
    if kind is FunctionType:
        parts = [] if is_trusted(thing.__globals__.get("__name__")) else [thing.__globals__]
        return enumerate([*(thing.__closure__ or ()), *parts, thing.__kwdefaults__])
    if kind is MethodType:
        return enumerate([thing.__self__, thing.__func__])
    if kind is functools.partial:
        return enumerate([thing.func, thing.args, thing.keywords])
    if kind in (list, tuple):
        return enumerate(thing[:_MOST_VISITS])
    is_library = is_trusted(thing.__name__ if kind is ModuleType else kind.__module__)
    return [] if is_library and kind.__name__ != "SimpleNamespace" else [(None, attributes_of(thing))]


def attributes_of(thing: Any) -> dict[str, Any] | None:
    attributes = getattr(thing, "__dict__", None) if type(thing).__dictoffset__ else None
    return attributes if type(attributes) is dict else None


class Journal:
    """The attributes that objects had before a run first assigned to them."""

    def __init__(self) -> None:
        self._before: dict[int, tuple[Any, dict[str, Any] | None]] = {}

    def note_new(self, thing: Any) -> None:
        if attributes_of(thing) is not None:
            self._before[id(thing)] = thing, None

    def note_assignment(self, thing: Any) -> None:
        if id(thing) not in self._before and (attributes := attributes_of(thing)) is not None:
            self._before[id(thing)] = thing, attributes.copy()

    def roll_back(self, spared: Iterable[Any], everything: bool) -> None:
        """Put back each older object that was left with a dual: whole, so that a cache matches its key."""
        for thing in spared:
            self._before.pop(id(thing), None)
        for thing, before in self._before.values():
            if before is not None:
                now = vars(thing)
                changed = [item for name, item in now.items() if item is not before.get(name)]
                if everything or holds_dual(changed):
                    now.update(before)
                    for name in now.keys() - before.keys():
                        del now[name]
