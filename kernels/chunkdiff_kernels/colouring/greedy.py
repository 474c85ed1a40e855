"""Greedy colouring of columns, so that no two of one colour share a row."""

import numpy as np

from chunkdiff_kernels.native.jit import kernel

_WORD = 62  # colours held in one int64


@kernel
def colour_greedily(indptr: np.ndarray, rows: np.ndarray, used: np.ndarray, colours: np.ndarray) -> int:
    """Give each nonempty column of a CSC pattern its first free colour, and return how many there are.

    `colours` starts at -1. `used` is scratch: for each row, a bit for each colour of the current round.
    Bits keep the cost of a row linear in its length, where visiting its columns would square it.
    """
    full = (1 << _WORD) - 1
    count, base, waiting = 0, 0, True
    while waiting:
        waiting = False
        for row in range(len(used)):
            used[row] = 0
        for column in range(len(colours)):
            start, stop = indptr[column], indptr[column + 1]
            if colours[column] >= 0 or start == stop:
                continue
            taken = 0
            for entry in range(start, stop):
                taken |= used[rows[entry]]
                if taken == full:
                    break
            if taken == full:
                waiting = True
                continue
            bit = 0
            while taken >> bit & 1:
                bit += 1
            for entry in range(start, stop):
                used[rows[entry]] |= 1 << bit
            colours[column] = base + bit
            count = max(count, base + bit + 1)
        base += _WORD
    return count
