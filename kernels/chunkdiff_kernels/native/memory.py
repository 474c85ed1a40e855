"""Raw memory for kernels: pointers, stack space, atomics, calls by address, and Python objects.

Kernels take the `id` of a tuple of arrays and read the public CPython and NumPy structs behind it.
So one compiled kernel serves every rank, layout and number of arguments, and a call costs a
quarter of what numba's unboxing does. The caller keeps the tuple alive during the call.
"""

import ctypes
from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils

from chunkdiff_kernels.native.emit import pointer_to
from chunkdiff_kernels.native.jit import inlined, intrinsic

OBJECT_HEAD = object.__basicsize__
_TUPLE_ITEMS = tuple.__basicsize__
WORD = ir.IntType(64)

# Words of PyArrayObject after its head; `nd` and `flags` are C ints.
_DATA, _NDIM, _SHAPE, _STRIDES, _BASE, _DESCR, _FLAGS = range(7)


@intrinsic
def at(typing: Any, address: Any, kind: Any) -> Any:
    """`address` as a pointer to `kind`, a NumPy scalar type."""
    pointer = types.CPointer(kind.instance_type)

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return pointer_to(builder, args[0], context.get_value_type(pointer))

    return pointer(types.int64, kind), generate


@intrinsic(prefer_literal=True)
def stack(typing: Any, count: Any) -> Any:
    """The address of `count` words that last until the calling function returns."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.ptrtoint(cgutils.alloca_once(builder, WORD, count.literal_value), WORD)

    return types.int64(count), generate


@intrinsic
def call(typing: Any, function: Any, a: Any, b: Any, c: Any, d: Any) -> Any:
    """Call the C function at an address with four words, as NumPy calls a ufunc's inner loop."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        pointer = ir.FunctionType(ir.VoidType(), [WORD] * 4).as_pointer()
        builder.call(pointer_to(builder, args[0], pointer), args[1:])

    return types.void(*[types.int64] * 5), generate


@intrinsic
def fetch_add(typing: Any, address: Any, amount: Any) -> Any:
    """Atomically add to the word at `address`, and return what it held."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.atomic_rmw("add", pointer_to(builder, args[0], WORD.as_pointer()), args[1], "seq_cst")

    return types.int64(types.int64, types.int64), generate


@intrinsic
def exchange(typing: Any, address: Any, word: Any) -> Any:
    """Atomically replace the word at `address`, and return what it held."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.atomic_rmw("xchg", pointer_to(builder, args[0], WORD.as_pointer()), args[1], "seq_cst")

    return types.int64(types.int64, types.int64), generate


@intrinsic
def fetch(typing: Any, address: Any) -> Any:
    """Atomically read the word at `address`."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load_atomic(pointer_to(builder, args[0], WORD.as_pointer()), "seq_cst", 8)

    return types.int64(types.int64), generate


@intrinsic
def clear(typing: Any, address: Any, size: Any) -> Any:
    """Set `size` bytes to zero."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        cgutils.memset(builder, pointer_to(builder, args[0], cgutils.voidptr_t), args[1], 0)

    return types.void(types.int64, types.int64), generate


class AnyObject(types.Opaque):
    """The type of an argument that a kernel takes as it is."""


ANY_OBJECT = AnyObject("any object")
extending.register_model(AnyObject)(extending.models.OpaqueModel)
extending.unbox(AnyObject)(lambda kind, obj, context: extending.NativeValue(obj))
extending.box(AnyObject)(lambda kind, obj, context: obj)


@intrinsic
def address_of(typing: Any, obj: Any) -> Any:
    """The `id` of an `ANY_OBJECT`."""
    return types.int64(obj), lambda context, builder, signature, args: builder.ptrtoint(args[0], WORD)


@intrinsic
def object_at(typing: Any, address: Any) -> Any:
    """The object to return from a kernel, which hands a reference over. 0 raises the pending error."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.inttoptr(args[0], context.get_value_type(ANY_OBJECT))

    return ANY_OBJECT(types.int64), generate


compare_bytes = types.ExternalFunction("memcmp", types.int32(types.int64, types.int64, types.int64))
dict_item = types.ExternalFunction("PyDict_GetItem", types.int64(types.int64, types.int64))
new_tuple = types.ExternalFunction("PyTuple_New", types.int64(types.int64))
call_object = types.ExternalFunction("PyObject_CallObject", types.int64(types.int64, types.int64))
keep = types.ExternalFunction("Py_IncRef", types.void(types.int64))
drop = types.ExternalFunction("Py_DecRef", types.void(types.int64))
release_gil = types.ExternalFunction("PyEval_SaveThread", types.int64())
take_gil = types.ExternalFunction("PyEval_RestoreThread", types.void(types.int64))


@inlined
def words(address: int) -> Any:
    return at(address, np.int64)


@inlined
def type_of(obj: int) -> int:
    return words(obj + OBJECT_HEAD)[-1]


@inlined
def tuple_length(obj: int) -> int:
    return words(obj + OBJECT_HEAD)[0]


@inlined
def tuple_items(obj: int) -> Any:
    return words(obj + _TUPLE_ITEMS)


@inlined
def tuple_item(obj: int, index: int) -> int:
    return tuple_items(obj)[index]


@inlined
def float_value(obj: int) -> float:
    return at(obj + OBJECT_HEAD, np.float64)[0]


@inlined
def array_data(obj: int) -> int:
    return words(obj + OBJECT_HEAD)[_DATA]


@inlined
def array_ndim(obj: int) -> Any:
    return np.int64(at(obj + OBJECT_HEAD + 8 * _NDIM, np.int32)[0])


@inlined
def array_shape(obj: int) -> Any:
    return words(words(obj + OBJECT_HEAD)[_SHAPE])


@inlined
def array_strides(obj: int) -> Any:
    return words(words(obj + OBJECT_HEAD)[_STRIDES])


@inlined
def array_dtype(obj: int) -> int:
    return words(obj + OBJECT_HEAD)[_DESCR]


@inlined
def array_flags(obj: int) -> Any:
    return np.int64(at(obj + OBJECT_HEAD + 8 * _FLAGS, np.int32)[0])


def data_address(array: np.ndarray) -> int:
    """Where an array's first entry lies; several times faster than `array.ctypes.data`."""
    return ctypes.c_int64.from_address(id(array) + OBJECT_HEAD).value
