"""Joining and splitting arrays."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from chunkdiff import primitives
from chunkdiff.face.array import unwrap, unwrap_array, wrap
from chunkdiff.face.registry import implements


@implements(np.concatenate)
def concatenate(arrays: Sequence[Any], /, axis: int | None = 0) -> Any:
    parts = [unwrap_array(np.ravel(part) if axis is None else part) for part in arrays]
    if not all(part.shape for part in parts):
        raise ValueError("zero-dimensional arrays cannot be concatenated")
    return wrap(primitives.concatenate(parts, normalize_axis_index(axis or 0, len(parts[0].shape))))


@implements(np.stack)
def stack(arrays: Sequence[Any], axis: int = 0) -> Any:
    axis = normalize_axis_index(axis, np.ndim(arrays[0]) + 1)
    return wrap(
        primitives.stack([unwrap_array(part) for part in arrays], axis) if axis else unwrap(list(arrays))
    )
