"""LLVM's instructions, for the intrinsics that are built from them."""

from collections.abc import Iterable
from typing import Any

from llvmlite import ir
from numba.core import cgutils

_INT = ir.IntType(32)


def _suffix(kind: Any) -> str:
    if isinstance(kind, ir.VectorType):
        return f"v{kind.count}{_suffix(kind.element)}"
    return kind.intrinsic_name


def _call(builder: Any, name: str, result: Any, *args: Any) -> Any:
    signature = ir.FunctionType(result, [arg.type for arg in args])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), args)


def pointer_to(builder: Any, address: Any, kind: Any) -> Any:
    # Code generation rewrites such pointers as offsets from null, and numba then optimises that code again
    # for its disk cache. Without this attribute, which llvmlite does not know, LLVM deletes their uses.
    set.add(builder.function.attributes, "null_pointer_is_valid")
    return builder.inttoptr(address, kind)


def llvm_function(builder: Any, name: str, *args: Any) -> Any:
    """A function whose operands and result have one type."""
    return _call(builder, f"{name}.{_suffix(args[0].type)}", args[0].type, *args)


def shuffled(builder: Any, a: Any, b: Any, lanes: Iterable[int]) -> Any:
    """The chosen lanes, counting on from those of `a` through those of `b`."""
    chosen = list(lanes)
    return builder.shuffle_vector(a, b, ir.VectorType(_INT, len(chosen))(chosen))


def splat(builder: Any, number: Any, count: int) -> Any:
    first = builder.insert_element(ir.VectorType(number.type, count)(None), number, _INT(0))
    return shuffled(builder, first, first, [0] * count)


def mask_of(builder: Any, count: Any, vector: Any) -> Any:
    """The first `count` lanes of a `vector`. `count` is a word, and may be out of their range."""
    most = count.type(vector.count)
    count = builder.trunc(builder.select(builder.icmp_signed("<", count, most), count, most), _INT)
    lanes = ir.VectorType(_INT, vector.count)(list(range(vector.count)))
    return builder.icmp_signed("<", lanes, splat(builder, count, vector.count))


def plain_load(builder: Any, address: Any, kind: Any) -> Any:
    return builder.load(pointer_to(builder, address, kind.as_pointer()), align=1)


def plain_store(builder: Any, address: Any, value: Any) -> None:
    builder.store(value, pointer_to(builder, address, value.type.as_pointer()), align=1)


def masked_load(builder: Any, address: Any, mask: Any, vector: Any) -> Any:
    pointer = pointer_to(builder, address, vector.as_pointer())
    return _call(
        builder, f"llvm.masked.load.{_suffix(vector)}.p0", vector, pointer, _INT(1), mask, vector(None)
    )


def masked_store(builder: Any, address: Any, mask: Any, value: Any) -> None:
    pointer = pointer_to(builder, address, value.type.as_pointer())
    _call(
        builder, f"llvm.masked.store.{_suffix(value.type)}.p0", ir.VoidType(), value, pointer, _INT(1), mask
    )
