"""Where each entry of a sparse derivative lies in its compressed products."""

import numpy as np
from scipy import sparse

from chunkdiff.sparsity.colouring import colour_columns, dense_rows
from chunkdiff.sparsity.patterns import Pattern, from_rows, restricted, rows_of

_REVERSE_PRICE = 3  # forward lanes that cost as much as one reverse lane


class Compression:
    """A colouring of an (m, n) pattern, and the way back from the products with its colours.

    The forward product, of shape (m, lanes), has in lane k the sum of the columns of colour k.
    The reverse product, of shape (row_lanes, n), has in lane k the sum of the rows of colour k.
    `column_colours` and `row_colours` are -1 for what takes no part. `sources` gives the position of
    each stored entry in the two products, flattened and laid end to end.
    """

    def __init__(self, pattern: Pattern, symmetric: bool = False) -> None:
        """A `symmetric` matrix needs no reverse product. Its pattern is joined with its transpose."""
        if symmetric:
            both = sparse.csr_array(pattern + pattern.T)
            pattern = from_rows(both.indices, both.indptr, both.shape)
        self.pattern, self.shape = pattern, pattern.shape
        self.indptr, self.indices = pattern.indptr, pattern.indices
        self.row_colours, self.row_lanes = np.full(self.shape[0], -1, np.int64), 0
        self.sources = self._by_symmetry() if symmetric else self._by_both_modes()
        self._attributes = dict(vars(pattern))

    def _by_both_modes(self) -> np.ndarray:
        pattern, rows, columns = self.pattern, rows_of(self.pattern), self.indices
        backwards = dense_rows(pattern, _REVERSE_PRICE)[rows]
        self.column_colours, self.lanes = colour_columns(restricted(pattern, ~backwards))
        sources = self._in_forward_product(rows, columns)
        if backwards.any():
            self.row_colours, self.row_lanes = colour_columns(restricted(pattern, backwards).T)
            height, width = self.shape
            lanes = self.row_colours[rows[backwards]]
            sources[backwards] = height * self.lanes + lanes * width + columns[backwards]
        return sources

    def _by_symmetry(self) -> np.ndarray:
        """Dense columns get colours of their own, and give the dense rows too."""
        pattern, rows, columns = self.pattern, rows_of(self.pattern), self.indices
        dense = dense_rows(pattern, 1)
        in_row, in_column = dense[rows], dense[columns]
        colours, lanes = colour_columns(restricted(pattern, ~in_row & ~in_column))
        own_colours, own_lanes = colour_columns(restricted(pattern, in_column))
        self.column_colours, self.lanes = np.where(dense, lanes + own_colours, colours), lanes + own_lanes
        # An entry and its mirror image share one source, so the result is symmetric to the bit.
        mirrored = np.where(in_row == in_column, rows < columns, in_row)
        return self._in_forward_product(np.where(mirrored, columns, rows), np.where(mirrored, rows, columns))

    def _in_forward_product(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        return rows * np.int64(self.lanes) + self.column_colours[columns]

    def matrix(self, data: np.ndarray) -> sparse.csr_array:
        """A matrix that owns `data`, one number for each stored entry, and its own copy of the structure.

        It starts from the attributes of the pattern, which SciPy has already validated.
        """
        if data.itemsize < 4:  # SciPy has no sparse float16
            data = data.astype(np.float32)
        matrix = object.__new__(sparse.csr_array)
        matrix.__dict__.update(self._attributes)
        matrix.data, matrix.indices, matrix.indptr = data, self.indices.copy(), self.indptr.copy()
        return matrix
