"""How a running program hands work to waiting threads, with no Python in between.

numba's own thread pools abort on concurrent use or in a forked child, and Python's take 50 µs to answer.
"""

from chunkdiff_kernels.native.jit import inlined
from chunkdiff_kernels.native.memory import call, exchange, fetch, fetch_add, words

# The board's words. Then comes a seat for each helper, from 1; seat 0 has a lock that is never released.
POSTINGS, VISITORS, JOB, WANTED, ACQUIRE, RELEASE = range(6)
SEATS_AT, SEAT_WORDS = 8, 8
LOCK, ASLEEP = range(2)

_OPEN = 1 << 32
_SPINS = 300_000  # some 0.1 ms: a solver's next call finds the helpers awake
_NAP = 20  # µs


@inlined
def _seat(board: int, helper: int) -> int:
    return board + 8 * (SEATS_AT + SEAT_WORDS * helper)


@inlined
def post(board: int, job: int, threads: int) -> None:
    """Invite helpers 1 to `threads` - 1. Job 0 dismisses them."""
    words(board)[JOB], words(board)[WANTED] = job, threads
    fetch_add(board + 8 * VISITORS, _OPEN)
    fetch_add(board + 8 * POSTINGS, 1)
    for helper in range(1, threads):
        if exchange(_seat(board, helper) + 8 * ASLEEP, 0):
            call(words(board)[RELEASE], words(_seat(board, helper))[LOCK], 0, 0, 0)


@inlined
def withdraw(board: int) -> None:
    """Close the job, and wait for those who are at it."""
    fetch_add(board + 8 * VISITORS, -_OPEN)
    spins = 0
    while fetch(board + 8 * VISITORS):
        spins += 1
        if spins > _SPINS:
            call(words(board)[ACQUIRE], words(_seat(board, 0))[LOCK], _NAP, 0, 0)


@inlined
def await_posting(board: int, helper: int, seen: int) -> int:
    seat, spins = _seat(board, helper), 0
    while fetch(board + 8 * POSTINGS) == seen:
        spins += 1
        if spins > _SPINS or helper >= words(board)[WANTED]:
            exchange(seat + 8 * ASLEEP, 1)
            # Whoever clears the mark releases the lock, so sleep unless that was this thread.
            if fetch(board + 8 * POSTINGS) == seen or not exchange(seat + 8 * ASLEEP, 0):
                call(words(board)[ACQUIRE], words(seat)[LOCK], -1, 0, 0)
            spins = 0
    return fetch(board + 8 * POSTINGS)


@inlined
def enter(board: int, helper: int) -> bool:
    """Whether there is a job for this helper. It must `leave` either way."""
    return fetch_add(board + 8 * VISITORS, 1) >= _OPEN and helper < words(board)[WANTED]


@inlined
def leave(board: int) -> None:
    fetch_add(board + 8 * VISITORS, -1)
