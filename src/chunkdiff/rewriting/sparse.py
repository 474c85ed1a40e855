"""Products of a SciPy sparse matrix and a dual, at a cost in proportion to the stored entries."""

import sys
from typing import Any

import numpy as np

from chunkdiff.face.array import unwrap, wrap
from chunkdiff.primitives import ScatterAdd, Take, apply, bind, reshape
from chunkdiff.rewriting.duals import as_array


def is_sparse(x: Any) -> bool:
    module = sys.modules.get("scipy.sparse")  # nothing is sparse before that is loaded
    return module is not None and module.issparse(x)


def star_is_product(matrix: Any) -> bool:
    return isinstance(matrix, sys.modules["scipy.sparse"].spmatrix)


def product(a: Any, b: Any) -> Any:
    """`a @ b`, where one is sparse and the other holds duals."""
    if not is_sparse(a):
        return np.transpose(product(b.T, np.transpose(as_array(a))))
    x = unwrap(as_array(b))
    if len(x.shape) not in (1, 2) or a.ndim > 2 or a.shape[-1] != x.shape[0]:
        raise ValueError(f"cannot multiply a sparse matrix of shape {a.shape} by a dual of shape {x.shape}")
    entries = a.reshape((1, -1)).tocoo() if a.ndim == 1 else a.tocoo()
    weights = unwrap(entries.data.reshape(-1, *[1] * (len(x.shape) - 1)).copy())
    terms = apply(np.multiply, weights, bind(Take(), x, entries.col.astype(np.intp)))
    sums = bind(ScatterAdd(entries.shape[0]), terms, entries.row.astype(np.intp))
    return wrap(reshape(sums, a.shape[:-1] + x.shape[1:]))
