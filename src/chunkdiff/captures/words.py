"""Restate the commonest bindings as words of memory, which a kernel compares in a few nanoseconds."""

import ctypes
import gc
from collections.abc import Callable
from types import CellType, FunctionType, MappingProxyType
from typing import Any

from chunkdiff_kernels.native.memory import OBJECT_HEAD

from .watchlist import MISSING, Watchlist

_FEW_NAMES = 8

Word = tuple[int, int, int]
"""(address, 0, its word), or the ids of (dict, key, value), with 0 for no value."""


def as_words(watched: Watchlist) -> tuple[list[Word], Callable[[], str | None] | None]:
    """The words, and the `changed_binding` of the rest if there is any. `watched` keeps the objects alive."""
    words, rest = [], Watchlist()
    rest.containers, rest.values = watched.containers, watched.values
    for entry in watched.entries:
        _, namespace, name, value = entry
        if (table := _dict_behind(namespace)) is None:
            rest.entries.append(entry)
        else:
            words.append((id(table), id(name), id(value)))
    for absence in watched.absences:
        table, names = _dict_behind(absence[1].mapping), absence[2]  # type: ignore[attr-defined]
        if table is not None and not table:
            words.append((id(table) + OBJECT_HEAD, 0, 0))  # its length
        elif table is not None and len(names) <= _FEW_NAMES:
            words += [(id(table), id(name), 0) for name in names]
        else:
            rest.absences.append(absence)
    for field in watched.fields:
        if (address := _address_of_field(*field[1:])) is None:
            rest.fields.append(field)
        else:
            words.append((address, 0, id(field[3])))
    return words, rest.changed_binding if rest.rows() or rest.absences else None


def _dict_behind(namespace: Any) -> dict[str, Any] | None:
    while type(namespace) is MappingProxyType:
        namespace = gc.get_referents(namespace)[0]
    return namespace if type(namespace) is dict else None


def _address_of_field(read: Any, owner: Any, value: Any) -> int | None:
    if read is type:
        return id(owner) + OBJECT_HEAD - 8
    if type(owner) not in (CellType, FunctionType) or value is MISSING:
        return None
    slots = range(id(owner) + OBJECT_HEAD, id(owner) + type(owner).__basicsize__, 8)
    holders = [slot for slot in slots if ctypes.c_int64.from_address(slot).value == id(value)]
    return holders[0] if len(holders) == 1 else None
