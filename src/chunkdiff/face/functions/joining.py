"""Joining and splitting arrays."""

import itertools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from chunkdiff import primitives
from chunkdiff.face.array import unwrap, unwrap_array, wrap
from chunkdiff.face.functions.arguments import along, as_array, as_dual, converted, flattened, setting
from chunkdiff.face.registry import implements
from chunkdiff.primitives import Shape, Value, reshape


@implements(np.concatenate)
def concatenate(
    arrays: Sequence[Any], /, axis: int | None = 0, *, dtype: Any = None, casting: str = "same_kind"
) -> Any:
    parts = [unwrap_array(part) for part in arrays]
    if axis is None:
        parts, axis = [flattened(part) for part in parts], 0
    ranks = {len(part.shape) for part in parts}
    if len(ranks) != 1 or 0 in ranks:
        raise ValueError(f"cannot concatenate arrays with shapes {[part.shape for part in parts]}")
    parts = _in_dtype(parts, dtype, casting)
    return wrap(primitives.concatenate(parts, normalize_axis_index(axis, ranks.pop())))


def _in_dtype(parts: list[Value], dtype: Any, casting: str) -> list[Value]:
    if dtype is None and casting == "same_kind":
        return parts
    dtype = np.result_type(*[part.dtype for part in parts]) if dtype is None else dtype
    return [converted(part, dtype, casting) for part in parts]


@implements(np.stack)
def stack(arrays: Sequence[Any], axis: int = 0, *, dtype: Any = None, casting: str = "same_kind") -> Any:
    if axis == 0 and dtype is None and casting == "same_kind":
        return wrap(unwrap(list(arrays)))  # the quick way to join scalars
    parts = _in_dtype([unwrap_array(part) for part in arrays], dtype, casting)
    return wrap(primitives.stack(parts, normalize_axis_index(axis, len(parts[0].shape) + 1)))


def _padded(tup: Sequence[Any], ndim: int, pad: Callable[[Shape], Shape] | None = None) -> list[Value]:
    """The parts with at least `ndim` axes: new ones go in front, unless `pad` says otherwise."""
    parts = [unwrap_array(part) for part in tup]
    shapes = [pad(part.shape) if pad and len(part.shape) < ndim else part.shape for part in parts]
    return [reshape(part, (1,) * (ndim - len(shape)) + shape) for part, shape in zip(parts, shapes)]


@implements(np.hstack)
def hstack(tup: Sequence[Any], *, dtype: Any = None, casting: str = "same_kind") -> Any:
    parts = _padded(tup, 1)
    return concatenate(parts, int(len(parts[0].shape) > 1), dtype=dtype, casting=casting)


@implements(np.vstack)
def vstack(tup: Sequence[Any], *, dtype: Any = None, casting: str = "same_kind") -> Any:
    return concatenate(_padded(tup, 2), 0, dtype=dtype, casting=casting)


implements(np.dstack)(lambda tup: concatenate(_padded(tup, 3, lambda shape: (*shape, 1)), 2))
implements(np.column_stack)(lambda tup: concatenate(_padded(tup, 2, lambda shape: (*shape, 1)), 1))
implements(np.append)(lambda arr, values, axis=None: concatenate((arr, values), axis))


@implements(np.block)
def block(arrays: Any) -> Any:
    def leaves(item: Any, depth: int) -> list[tuple[Any, int]]:
        if type(item) is tuple:
            raise TypeError("numpy.block arranges blocks by lists, not tuples")
        return (
            [leaf for each in item for leaf in leaves(each, depth + 1)]
            if type(item) is list
            else [(item, depth)]
        )

    def join(item: Any, axis: int) -> Any:
        return (
            concatenate([join(each, axis + 1) for each in item], axis) if axis else _padded([item], ndim)[0]
        )

    found = leaves(arrays, 0)
    depths = {depth for _, depth in found}
    if len(depths) != 1:
        raise ValueError("the lists of numpy.block must all be nested equally deep")
    ndim = max(*depths, *[len(unwrap_array(leaf).shape) for leaf, _ in found])
    return join(arrays, -depths.pop()) if type(arrays) is list else np.copy(arrays)


@implements(np.array_split)
def array_split(ary: Any, indices_or_sections: Any, axis: int = 0) -> list[Any]:
    ary, cuts = as_dual(ary), setting(indices_or_sections, "the places to split at")
    axis = normalize_axis_index(axis, ary.ndim)
    if not np.iterable(cuts):
        sections = int(cuts)
        if sections < 1:
            raise ValueError("the number of sections must be at least 1")
        size, longer = divmod(ary.shape[axis], sections)
        cuts = [i * size + min(i, longer) for i in range(1, sections)]
    return [ary[along(axis, *bounds)] for bounds in itertools.pairwise([0, *cuts, None])]


@implements(np.split)
def split(ary: Any, indices_or_sections: Any, axis: int = 0) -> list[Any]:
    ary = as_dual(ary)
    if not np.iterable(indices_or_sections) and ary.shape[axis] % indices_or_sections:
        raise ValueError("array split does not result in an equal division")
    return array_split(ary, indices_or_sections, axis)


@implements(np.hsplit)
def hsplit(ary: Any, indices_or_sections: Any) -> list[Any]:
    return split(ary, indices_or_sections, int(as_dual(ary).ndim > 1))


@implements(np.vsplit)
def vsplit(ary: Any, indices_or_sections: Any) -> list[Any]:
    if as_dual(ary).ndim < 2:
        raise ValueError("vsplit needs at least 2 dimensions")
    return split(ary, indices_or_sections, 0)


implements(np.dsplit)(lambda ary, indices_or_sections: split(ary, indices_or_sections, 2))
implements(np.unstack)(lambda x, /, *, axis=0: tuple(np.moveaxis(as_array(x), axis, 0)))
