"""A pattern is a `csr_array` of True, with sorted indices of the narrowest type that SciPy takes."""

from typing import Any, TypeAlias

import numpy as np
from scipy import sparse

Pattern: TypeAlias = sparse.csr_array


def from_rows(indices: np.ndarray, indptr: np.ndarray, shape: tuple[int, int]) -> Pattern:
    """The pattern with these CSR arrays, which it copies and sorts."""
    dtype = np.int32 if max(len(indices), *shape) < 2**31 else np.int64
    pattern = Pattern((np.ones(len(indices), bool), indices.astype(dtype), indptr.astype(dtype)), shape)
    pattern.sum_duplicates()
    return pattern


def as_pattern(given: Any, shape: tuple[int, int]) -> Pattern:
    """A user's pattern: the nonzeros of an array, or the stored entries, zeros too, of a sparse matrix."""
    matrix = given if sparse.issparse(given) else np.asarray(given)
    if matrix.dtype.kind not in "biuf":
        raise TypeError(f"pattern must be a sparse matrix or an array of numbers, not {given!r:.60}")
    if matrix.shape != shape:
        raise ValueError(f"pattern must have the result's shape {shape}, but has shape {matrix.shape}")
    rows = sparse.csr_array(matrix if sparse.issparse(matrix) else matrix != 0)
    return from_rows(rows.indices, rows.indptr, shape)


def rows_of(pattern: Any) -> np.ndarray:
    """The row of each stored entry."""
    return np.repeat(np.arange(pattern.shape[0], dtype=pattern.indices.dtype), np.diff(pattern.indptr))


def restricted(pattern: Pattern, keep: np.ndarray) -> Pattern:
    """The same shape, with only the stored entries marked in `keep`."""
    if keep.all():
        return pattern
    kept_before = np.concatenate([[0], np.cumsum(keep)])
    return from_rows(pattern.indices[keep], kept_before[pattern.indptr], pattern.shape)
