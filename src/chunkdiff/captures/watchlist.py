"""Flat lists of remembered values, and the loops that compare them with the live ones."""

from collections.abc import Callable, Collection, KeysView, Mapping
from operator import attrgetter, is_, methodcaller
from typing import Any

import numpy as np

MAX_ITEMS = 200_000
MAX_ARRAY_BYTES = 1 << 30
MISSING: Any = object()

_layout = attrgetter("shape", "strides", "dtype")

Reader = Callable[[Any], Any]


class Unwatchable(Exception):
    """The function can reach state whose changes cannot be detected. The message says which."""


class Watchlist:
    """Each row starts with the label that reports it."""

    def __init__(self) -> None:
        self.entries: list[tuple[str, Mapping[str, Any], str, Any]] = []  # namespace[name] is value
        self.fields: list[tuple[str, Reader, Any, Any]] = []  # read(owner) is value
        self.absences: list[tuple[str, KeysView[str], Collection[str]]] = []  # no such name is defined
        self.containers: list[tuple[str, Collection[Any], tuple[Any, ...]]] = []  # same items, same order
        self.values: list[tuple[str, Reader, Any, Any]] = []  # read(owner) == value
        self.random_states: list[tuple[str, Reader, Any, Any]] = []  # as `values`, but not on the hot path
        self.arrays: dict[int, tuple[str, np.ndarray, np.ndarray]] = {}
        self._items = 0
        self._bytes = 0

    def add_field(self, label: str, read: Reader, owner: object) -> Any:
        """Watch an attribute, slot or cell, which may be unset, and return what it holds."""

        def read_if_set(owner: object) -> Any:
            try:
                return read(owner)
            except (AttributeError, ValueError):
                return MISSING

        value = read_if_set(owner)
        self.fields.append((label, read_if_set if value is MISSING else read, owner, value))
        return value

    def add_value(self, label: str, read: Reader, owner: object) -> None:
        self.values.append((label, read, owner, read(owner)))

    def add_container(self, label: str, live: Collection[Any]) -> tuple[Any, ...]:
        self.count(label, items=len(live))
        items = tuple(live)
        self.containers.append((label, live, items))
        return items

    def add_array(self, label: str, array: np.ndarray) -> None:
        plain = np.asarray(array)
        contents = plain if plain.flags.forc else _compact_base(plain)
        if plain.dtype.hasobject:
            # The bytes are addresses, which identify the items as long as something keeps those alive.
            self.count(label, items=plain.size)
            self.add_value(label, methodcaller("tolist" if plain.dtype.kind == "T" else "tobytes"), plain)
        elif contents is not None:
            if id(contents) not in self.arrays:
                self.count(label, nbytes=contents.nbytes)
                self.arrays[id(contents)] = (label, contents, contents.copy(order="K"))
            if contents is array:
                return
        else:
            self.count(label, nbytes=plain.nbytes)
            self.add_value(label, np.ndarray.tobytes, plain)
        self.add_value(label, _layout, array)

    def count(self, label: str, items: int = 0, nbytes: int = 0) -> None:
        self._items += items
        self._bytes += nbytes
        if self._items > MAX_ITEMS or self._bytes > MAX_ARRAY_BYTES:
            raise Unwatchable(f"{label} holds too much data to compare at each call; pass it as an array")

    def rows(self) -> list[tuple[Any, ...]]:
        """Each tuple here that may hold an array."""
        items = [items for _, _, items in self.containers]
        return [*self.entries, *self.fields, *self.values, *self.arrays.values(), *items]

    def changed_binding(self) -> str | None:
        # In CPython 3.11 and later these loops beat chains of `map` on the short lists that are typical.
        try:
            for label, namespace, name, value in self.entries:
                if namespace[name] is not value:
                    return label
            for label, read, owner, value in self.fields:
                if read(owner) is not value:
                    return label
            for label, defined, names in self.absences:
                if not defined.isdisjoint(names):
                    return label.format(min(defined & set(names)))
            for label, live, items in self.containers:
                if len(live) != len(items) or not all(map(is_, live, items)):
                    return label
            for label, read, owner, value in self.values:
                if read(owner) != value:
                    return label
        except Exception:  # What can no longer be read has changed.
            return label
        return None

    def changed_array(self) -> str | None:
        for label, live, copy in self.arrays.values():
            # A copy may differ in the strides of axes that are never stepped along, so compare flags.
            same_layout = (live.shape, live.dtype, live.flags.fnc) == (copy.shape, copy.dtype, copy.flags.fnc)
            if not same_layout or live.tobytes("A") != copy.tobytes("A"):
                return label
        return None

    def changed_random_state(self) -> str | None:
        return next((label for label, read, owner, state in self.random_states if read(owner) != state), None)


def _compact_base(view: np.ndarray) -> np.ndarray | None:
    """The contiguous array under a strided view, unless most of it lies outside the view."""
    base = view.base
    if type(base) is np.ndarray and base.flags.forc and not base.dtype.hasobject:
        return base if base.nbytes <= 4 * view.nbytes else None
    return None
