"""Whether a function can draw random numbers, and from which generators."""

from collections.abc import Container
from types import FunctionType
from typing import Any

from . import libraries
from .attributes import Attributes
from .bytecode import Names
from .watchlist import Unwatchable, Watchlist

# With these, a result can depend on a generator's state and leave that state as it was.
STATE_READERS = {"__reduce__", "get_state", "getstate", "bit_generator", "jumped", "state", "seed"}


class Randomness:
    def __init__(self, watched: Watchlist) -> None:
        self.watched = watched
        self.seedable: dict[str, str] = {}  # the name that leads to a maker of generators -> its label
        self.unseeded = {""}
        self.may_draw = False  # Code that is not walked may draw from a global generator.

    def note_seeds(self, function: FunctionType, found: Names) -> None:
        self.unseeded |= found.unseeded
        self.unseeded |= {name for name, *seed in found.seeded if type(_variable(function, *seed)) is not int}

    def watch(self, generator: object, label: str) -> None:
        self.watched.random_states.append(
            (label, libraries.random_state, generator, libraries.random_state(generator))
        )

    def finish(self, attributes: Attributes, seen: Container[int]) -> None:
        for name in self.seedable.keys() & self.unseeded:
            raise Unwatchable(
                f"{self.seedable[name]} makes a random generator without a literal seed, "
                "or one in a captured integer"
            )
        if "qmc" in attributes.names:
            raise Unwatchable("scipy.stats.qmc draws fresh random numbers")
        if self.may_draw or attributes.handed_over or attributes.reflective:
            for label, generator in libraries.GLOBAL_GENERATORS.items():
                if id(generator) not in seen:
                    self.watch(generator, label)
        # A function that left a generator untouched when recorded does not depend on its state.
        readers = attributes.names & STATE_READERS
        for row in self.watched.random_states:
            if id(row[2]) in seen and any(hasattr(type(row[2]), reader) for reader in readers):
                self.watched.values.append(row)


def _variable(function: FunctionType, name: Any, is_global: Any) -> object:
    if is_global:
        return function.__globals__.get(name)
    cell = dict(zip(function.__code__.co_freevars, function.__closure__ or ()))[name]
    try:
        return cell.cell_contents
    except ValueError:  # not yet assigned
        return None
