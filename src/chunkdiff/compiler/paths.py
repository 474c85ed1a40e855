"""The records of one kind of call, one for each path through the function, and when to make another."""

import functools
import time
from collections.abc import Callable
from typing import Any

from chunkdiff import rewriting
from chunkdiff.captures import Snapshot, Unwatchable, under_watch
from chunkdiff.compiler.arguments import Arguments, is_input
from chunkdiff.compiler.record import Record
from chunkdiff.errors import UnrecordableError
from chunkdiff.operators.options import Options
from chunkdiff.operators.table import Operator

MOST_PATHS = 32
_PATIENCE = 20  # a recording is earned by this many times its cost, spent in direct mode
_HITS_TO_PAY = 16  # or by this many calls that a record served
_MOST_SEARCHES = 16.0  # of all the records, in vain, before searches too must be earned
_SEARCHES_FOR_A_HIT = 3.0

NEW_PATH, NEW_CAPTURES, FAILURE = 1.0, 3.0, 12.0
"""The price of a recording, by what made it necessary."""

ADVICE = "pass what changes as an argument, which runs at full speed"


class Allowance:
    """Recording costs some twenty direct calls, so it must be earned once the first few are spent."""

    def __init__(self, most: float) -> None:
        self.most = self.left = most
        self.seconds = 0.0

    def spend(self, price: float) -> bool:
        if self.left < price:
            return False
        self.left -= price
        return True

    def earn(self, amount: float) -> None:
        self.left = min(self.most, self.left + amount)

    def earn_by_waiting(self, seconds: float, price: float) -> None:
        self.earn(price * seconds / (_PATIENCE * self.seconds) if self.seconds else price)


class Paths:
    def __init__(
        self, operator: Operator, f: Callable[..., Any], arguments: Arguments, options: Options
    ) -> None:
        self.operator, self.f = operator, f
        self.pattern = options.pattern  # its id is in the key of this kind
        self.fixed = {i: leaf for i, leaf in enumerate(arguments.leaves) if not is_input(leaf)}
        self.records: tuple[Record, ...] = ()
        self.allowance, self.price = Allowance(FAILURE), 0.0
        self.reason = ""
        """Why calls run direct."""
        self.last_used = 0.0
        self._searches = Allowance(_MOST_SEARCHES)

    def as_recorded(self, arguments: Arguments) -> Arguments:
        """The executor compares other arguments than numbers by identity."""
        if not self.fixed:
            return arguments
        return arguments._replace(
            leaves=tuple([self.fixed.get(i, x) for i, x in enumerate(arguments.leaves)])
        )

    def candidates(self) -> tuple[Record, ...]:
        """While the path keeps changing, searches are rare. But one always comes before a recording."""
        records = self.records
        if not records or self.allowance.left >= NEW_PATH or self._searches.spend(1.0):
            return records
        self._searches.earn(1 / len(records))
        return ()

    def promote(self, record: Record) -> None:
        self._searches.earn(_SEARCHES_FOR_A_HIT)
        if not self.records or self.records[0] is not record:
            self.records = (record, *[each for each in self.records if each is not record])[:MOST_PATHS]

    def drop_stale(self, record: Record) -> None:
        self._count_hits()
        self.records, self.price = (), NEW_CAPTURES
        self.reason = f"{record.snapshot.change() or 'what it captures'} keeps changing; {ADVICE}"

    def _count_hits(self) -> None:
        for record in self.records:
            if record.hits:
                self.allowance.earn(record.hits * self.price / _HITS_TO_PAY)
                record.hits = 0

    def record(self, arguments: Arguments, options: Options) -> Record | None:
        """A new record for these arguments, or None if the call should run direct."""
        if self.records:
            self.price = NEW_PATH
            self.reason = (
                "it hands changing numbers to code that cannot be recorded"
                if self.records[0].pinned_floats
                else "its path keeps changing"
            )
            self._count_hits()
        if not self.allowance.spend(self.price):
            return None
        started = time.perf_counter()
        try:
            record = self._recorded(arguments, options)
        except Exception as error:  # if it is the function's own, direct mode raises it again
            known = isinstance(error, (UnrecordableError, Unwatchable))
            self.reason = str(error) if known else f"recording it raised {error!r}"
            if not self.records:
                self.allowance.left, self.price = 0.0, FAILURE
            return None
        finally:
            self.allowance.seconds = time.perf_counter() - started
        self.records = (record, *self.records)[:MOST_PATHS]
        return record

    def _recorded(self, arguments: Arguments, options: Options) -> Record:
        run = functools.partial(self._rewritten_if_needed, arguments, options)
        record, changed = under_watch(run, self.f, *self.fixed.values(), self.pattern)
        if changed is not None:
            raise UnrecordableError(f"running it changes {changed}; {ADVICE}")
        return record

    def _rewritten_if_needed(self, arguments: Arguments, options: Options, snapshot: Snapshot) -> Record:
        """Code such as `math.sin(t)` works on an argument's numbers, but ties the record to them."""

        def record() -> Record:
            return Record(self.operator, self.f, arguments, options, snapshot)

        if rewriting.current(self.f) is not self.f:
            return record()
        try:
            first = record()
            if not first.pinned_floats:
                return first
        except (UnrecordableError, MemoryError):
            raise
        except Exception:
            pass
        rewriting.rewrite(self.f)
        return record()
