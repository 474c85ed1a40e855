"""The state that a function can reach, as it was at one moment."""

import weakref

from .reach import Walk
from .watchlist import Unwatchable, Watchlist

_ALIVE: "weakref.WeakSet[Snapshot]" = weakref.WeakSet()


class Snapshot:
    """Remembers what `roots` can reach, or raises `Unwatchable`.

    A record made under a snapshot is valid if `change()` is None right after recording, and stays
    valid while `bindings_hold()` and each live array in `arrays` equals its copy.
    """

    __slots__ = ("__weakref__", "_watched", "arrays")

    def __init__(self, *roots: object) -> None:
        self._watched = Watchlist()
        try:
            Walk(self._watched).run(roots)
        except Unwatchable:
            raise
        except Exception as error:  # A user's object may raise anything when it is looked at.
            raise Unwatchable(f"an object that the function reaches cannot be read: {error!r}") from error
        self.arrays = [(live, copy) for _, live, copy in self._watched.arrays.values()]
        _ALIVE.add(self)

    def bindings_hold(self) -> bool:
        """Whether everything but the contents of `arrays` is unchanged."""
        return self._watched.changed_binding() is None

    def change(self) -> str | None:
        """The name of the first thing that differs now, arrays and random states included."""
        watched = self._watched
        return watched.changed_binding() or watched.changed_array() or watched.changed_random_state()


def references_in_snapshots(identity: int) -> int:
    """How many references to the array with this `id` are only there to watch it."""
    rows = [row for each in list(_ALIVE) for row in (*each.arrays, *each._watched.rows())]
    return sum(id(item) == identity for row in rows for item in row)
