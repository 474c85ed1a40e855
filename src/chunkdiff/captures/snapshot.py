"""The state that a function can reach, as it was at one moment."""

import weakref
from collections.abc import Callable, Iterable
from typing import TypeVar

from .census import Place, census
from .reach import Walk
from .watchlist import Unwatchable, Watchlist
from .words import Word, as_words

Result = TypeVar("Result")

_MOST_RUNS = 5
_ALIVE: "weakref.WeakSet[Snapshot]" = weakref.WeakSet()


class Snapshot:
    """Remembers what `roots` can reach, or raises `Unwatchable`.

    A record made under a snapshot is valid if `change()` is None right after recording, and stays
    valid while `bindings_hold()` and each live array in `arrays` equals its copy.
    """

    __slots__ = ("__weakref__", "_watched", "arrays", "unread")

    def __init__(self, *roots: object, ran: Iterable[Place] | None = None) -> None:
        self._watched = Watchlist()
        walk = Walk(self._watched, ran)
        try:
            walk.run(roots)
        except Unwatchable:
            raise
        except Exception as error:  # A user's object may raise anything when it is looked at.
            raise Unwatchable(f"an object that the function reaches cannot be read: {error!r}") from error
        self.arrays = [(live, copy) for _, live, copy in self._watched.arrays.values()]
        self.unread = walk.unread
        """The functions in reach that were left out because they were not among those that `ran`."""
        _ALIVE.add(self)

    def bindings_hold(self) -> bool:
        """Whether everything but the contents of `arrays` is unchanged."""
        return self._watched.changed_binding() is None

    def as_words(self) -> tuple[list[Word], Callable[[], str | None] | None]:
        """`bindings_hold`, as words for a kernel to compare, and what reports a change in the rest."""
        return as_words(self._watched)

    def change(self) -> str | None:
        """The name of the first thing that differs now, arrays and random states included."""
        watched = self._watched
        return watched.changed_binding() or watched.changed_array() or watched.changed_random_state()


def under_watch(run: Callable[[Snapshot], Result], *roots: object) -> tuple[Result, str | None]:
    """`run(snapshot)` for a snapshot that covers all it reads, and what each run changes, if anything.

    If the roots can reach too much, a first run finds out which functions matter.
    """
    ran: set[Place] | None = None
    changes = 0
    for _ in range(_MOST_RUNS):
        try:
            snapshot = Snapshot(*roots, ran=ran)
        except Unwatchable:
            if ran is not None:
                raise
            snapshot = Snapshot(*roots, ran=(ran := set()))
        if ran is None:
            result = run(snapshot)
        else:
            with census() as ran_now:
                result = run(snapshot)
            if not snapshot.unread.isdisjoint(ran_now):
                ran = ran_now
                continue
        changed = snapshot.change()
        if changed is None or (changes := changes + 1) == 2:  # a first run may fill a cache
            return result, changed
    raise Unwatchable("each run of the function calls other functions than the last")


def references_in_snapshots(identity: int) -> int:
    """How many references to the array with this `id` are only there to watch it."""
    rows = [row for each in list(_ALIVE) for row in (*each.arrays, *each._watched.rows())]
    return sum(id(item) == identity for row in rows for item in row)
