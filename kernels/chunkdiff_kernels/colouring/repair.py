"""Do without one colour, by local search. Greedy colouring spends a few on the seams of periodic grids."""

import numpy as np

from chunkdiff_kernels.native.jit import inlined, kernel


@inlined
def _mark(holders: np.ndarray, rows: np.ndarray, start: int, stop: int, colour: int, column: int) -> None:
    for entry in range(start, stop):
        holders[rows[entry], colour] = column


@kernel
def drop_last_colour(
    indptr: np.ndarray,
    rows: np.ndarray,
    colours: np.ndarray,
    holders: np.ndarray,
    waiting: np.ndarray,
    effort: int,
) -> bool:
    """Recolour the columns of the last colour, each evicting the fewest others, which then wait their turn.

    `holders` has a row of -1 for each row of the CSC pattern, and a column for each colour that stays.
    Gives up, leaving `colours` spoilt, after visiting `effort` entries.
    """
    last, count, chance = holders.shape[1], 0, 1
    for column in range(len(colours)):
        if colours[column] == last:
            waiting[count] = column
            count += 1
        elif colours[column] >= 0:
            _mark(holders, rows, indptr[column], indptr[column + 1], colours[column], column)
    while count and effort > 0:
        chance = chance * 48271 % 2147483647  # a fixed sequence, so that colourings are reproducible
        turn = chance % count
        column = waiting[turn]
        count -= 1
        waiting[turn] = waiting[count]
        start, stop = indptr[column], indptr[column + 1]
        effort -= stop - start
        best, least = 0, 1 << 62
        for colour in range(last):
            chance = chance * 48271 % 2147483647
            cost = chance % 64
            for entry in range(start, stop):
                cost += 48 * (holders[rows[entry], colour] >= 0)
            if cost < least and colour != colours[column]:  # going straight back would loop
                best, least = colour, cost
        for entry in range(start, stop):
            other = holders[rows[entry], best]
            if other >= 0:
                _mark(holders, rows, indptr[other], indptr[other + 1], best, -1)
                effort -= indptr[other + 1] - indptr[other]
                waiting[count] = other
                count += 1
            holders[rows[entry], best] = column
        colours[column] = best
    return count == 0
