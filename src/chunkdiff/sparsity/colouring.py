"""Group the columns that one direction can carry together, and pick the rows too dense for that."""

import numpy as np

from chunkdiff.sparsity.patterns import Pattern, rows_of
from chunkdiff_kernels.colouring.greedy import colour_greedily
from chunkdiff_kernels.colouring.repair import drop_last_colour

_WORTH_SPLITTING = 4  # lanes that setting rows apart must save
_NEAR_BOUND = 1.4  # times the longest row: a search for fewer colours than that mostly fails
_REPAIRABLE = 16  # with more colours than this, one less hardly pays for a search
_BASE_EFFORT, _EFFORT_EACH = 20_000, 100  # in entries visited: for any search, and for a column that moves


def colour_columns(pattern: Pattern) -> tuple[np.ndarray, int]:
    """A colour for each column, -1 for an empty one, so that no row has one twice; and how many there are."""
    columns = pattern.tocsc()
    colours = np.full(pattern.shape[1], -1, np.int64)
    count = colour_greedily(columns.indptr, columns.indices, np.empty(pattern.shape[0], np.int64), colours)
    enough = round(_NEAR_BOUND * np.bincount(columns.indices).max(initial=0))
    effort = _BASE_EFFORT + columns.nnz
    while enough < count <= _REPAIRABLE and np.count_nonzero(colours == count - 1) * _EFFORT_EACH < effort:
        trial, holders = colours.copy(), np.full((pattern.shape[0], count - 1), -1, columns.indices.dtype)
        if not drop_last_colour(
            columns.indptr, columns.indices, trial, holders, np.empty_like(trial), effort
        ):
            break
        colours, count = trial, count - 1
    return colours, count


def dense_rows(pattern: Pattern, price: int) -> np.ndarray:
    """Marks the rows that are cheaper to read as columns of the transpose, at `price` lanes a colour.

    Columns need at least as many colours as the longest row has entries. That bound ranks the choices.
    """
    lengths = np.diff(pattern.indptr)
    longest = threshold = int(lengths.max(initial=0))
    least = longest - _WORTH_SPLITTING
    entry_lengths = lengths[rows_of(pattern)] if least > price else lengths[:0]
    while longest and least > price:
        longest = int(lengths.max(initial=0, where=lengths <= longest // 2))
        overlap = int(np.bincount(pattern.indices[entry_lengths > longest]).max())
        if price * overlap >= least:
            break
        if longest + price * overlap < least:
            least, threshold = longest + price * overlap, longest
    return lengths > threshold
