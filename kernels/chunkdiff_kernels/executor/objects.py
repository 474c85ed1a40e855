"""Check a call's arguments, and what its function captured, against the record."""

import sys

import numpy as np

from chunkdiff_kernels.executor import layout as L
from chunkdiff_kernels.native import memory as M
from chunkdiff_kernels.native.jit import inlined

_CONTIGUOUS_AND_ALIGNED = 0x101
_BYTE_ORDER_AT = M.OBJECT_HEAD + 10  # in a dtype
_SWAPPED = ord(">" if sys.byteorder == "little" else "<")


@inlined
def _is_expected_array(array: int, row: int, samples: int) -> bool:
    spec, dtype = M.words(row), M.array_dtype(array)
    mapped = np.int64(spec[L.KIND] == L.MAPPED_ARRAY)
    if (
        M.array_ndim(array) != spec[L.NDIM] + mapped
        or M.array_flags(array) & _CONTIGUOUS_AND_ALIGNED != _CONTIGUOUS_AND_ALIGNED
        or M.type_of(dtype) != spec[L.DTYPE]
        or M.at(dtype + _BYTE_ORDER_AT, np.uint8)[0] == _SWAPPED
        or (mapped and M.array_shape(array)[0] != samples)
    ):
        return False
    axis = 0
    while axis < spec[L.NDIM] and M.array_shape(array)[axis + mapped] == M.words(spec[L.SHAPE])[axis]:
        axis += 1
    return axis == spec[L.NDIM]


@inlined
def read_arguments(table: int, count: int, arguments: int, samples: int, bases: int) -> bool:
    """Note where each argument's numbers lie, if all are of the kinds that were recorded."""
    if M.tuple_length(arguments) != count:
        return False
    for i in range(count):
        row, given = table + 8 * L.OBJECT_WORDS * i, M.tuple_item(arguments, i)
        kind = M.words(row)[L.KIND]
        if M.words(row)[L.OWNER] != (given if kind == L.SAME_OBJECT else M.type_of(given)):
            return False
        if kind >= L.NUMBER:
            M.words(bases)[i] = given + M.OBJECT_HEAD
        elif _is_expected_array(given, row, samples):
            M.words(bases)[i] = M.array_data(given)
        else:
            return False
    return True


@inlined
def bindings_hold(table: int, count: int) -> bool:
    """Each row is an address, 0 and the word there; or a dict, a key and its value."""
    for i in range(count):
        row = M.words(table + 24 * i)
        if (M.dict_item(row[0], row[1]) if row[1] else M.words(row[0])[0]) != row[2]:
            return False
    return True


@inlined
def captures_hold(table: int, count: int) -> bool:
    for i in range(count):
        spec = M.words(table + 8 * L.OBJECT_WORDS * i)
        live = spec[L.OWNER]
        if M.array_dtype(live) != spec[L.DTYPE] or M.array_ndim(live) != spec[L.NDIM]:
            return False
        for axis in range(spec[L.NDIM]):
            if (
                M.array_shape(live)[axis] != M.words(spec[L.SHAPE])[axis]
                or M.array_strides(live)[axis] != M.words(spec[L.STRIDES])[axis]
            ):
                return False
        if M.array_data(live) != spec[L.ADDRESS] or M.compare_bytes(
            spec[L.ADDRESS], spec[L.COPY], spec[L.BYTES]
        ):
            return False
    return True
