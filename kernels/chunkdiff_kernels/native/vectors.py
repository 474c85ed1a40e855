"""Explicit SIMD vectors for numba, with Python's operators.

LLVM's own vectoriser skips rows shorter than 16 lanes, and those whose result is also an operand.
Each function here takes a scalar wherever it takes a vector, so one formula serves a row and its tail.
"""

import operator
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import codegen
from numba.extending import lower_builtin, models, register_model, type_callable

from chunkdiff_kernels.native.emit import (
    llvm_function,
    mask_of,
    masked_load,
    masked_store,
    plain_load,
    plain_store,
    shuffled,
    splat,
)
from chunkdiff_kernels.native.jit import SETTINGS, intrinsic

_FEATURES = codegen.get_host_cpu_features() if SETTINGS.CPU_FEATURES is None else SETTINGS.CPU_FEATURES
VECTOR = 64 if "+avx512f" in _FEATURES else 32  # bytes; numba's cache is keyed on the same features


class Vector(types.Type):
    def __init__(self, element: Any, count: int) -> None:
        self.element, self.count = element, count
        super().__init__(f"Vector({element} x {count})")


@register_model(Vector)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Vector) -> None:
        element = manager.lookup(kind.element).get_value_type()
        super().__init__(manager, kind, ir.VectorType(element, kind.count))


def _converted(context: Any, builder: Any, value: Any, given: Any, wanted: Any) -> Any:
    if given == wanted or not isinstance(wanted, Vector):
        return context.cast(builder, value, given, wanted)
    return splat(builder, context.cast(builder, value, given, wanted.element), wanted.count)


def _define(function: Any, instruction: str) -> None:
    compares = not instruction.isidentifier()

    def result(a: Any, b: Any) -> Any:
        vector = a if isinstance(a, Vector) else b
        if not isinstance(vector, Vector):
            return None
        return Vector(types.boolean, vector.count) if compares else vector

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vector = next(kind for kind in signature.args if isinstance(kind, Vector))
        a, b = (_converted(context, builder, *pair, vector) for pair in zip(args, signature.args))
        if not compares:
            return getattr(builder, instruction)(a, b)
        if isinstance(vector.element, types.Integer):
            return builder.icmp_unsigned(instruction, a, b)
        return (builder.fcmp_unordered if instruction == "!=" else builder.fcmp_ordered)(instruction, a, b)

    type_callable(function)(lambda context: result)
    for kinds in ((Vector, Vector), (Vector, types.Number), (types.Number, Vector)):
        lower_builtin(function, *kinds)(generate)


_INSTRUCTIONS = {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv", "and_": "and_", "or_": "or_"}
for _name, _instruction in (_INSTRUCTIONS | {"lt": "<", "gt": ">", "eq": "==", "ne": "!="}).items():
    _define(getattr(operator, _name), _instruction)
for _function in (abs, operator.neg, operator.invert):
    type_callable(_function)(lambda context: lambda x: x if isinstance(x, Vector) else None)
lower_builtin(abs, Vector)(lambda _, builder, signature, args: llvm_function(builder, "llvm.fabs", *args))
lower_builtin(operator.neg, Vector)(lambda _, builder, signature, args: builder.fneg(args[0]))
lower_builtin(operator.invert, Vector)(lambda _, builder, signature, args: builder.not_(args[0]))


@intrinsic
def size_of(typing: Any, real: Any) -> Any:
    """The bytes in one number of type `real`, as a constant."""
    size = ir.IntType(64)(real.instance_type.bitwidth // 8)
    return types.int64(real), lambda context, builder, signature, args: size


@intrinsic
def zeros(typing: Any, real: Any) -> Any:
    """A vector of zeros, which also serves as the `like` of other functions."""
    vector = Vector(real.instance_type, VECTOR * 8 // real.instance_type.bitwidth)
    return vector(real), lambda context, builder, signature, args: context.get_value_type(vector)(None)


@intrinsic
def doubled(typing: Any, like: Any) -> Any:
    """Zeros twice as long as `like`. LLVM interleaves the halves, which hides the latency of each step."""
    vector = Vector(like.element, 2 * like.count)
    return vector(like), lambda context, builder, signature, args: context.get_value_type(vector)(None)


@intrinsic
def filled(typing: Any, number: Any, like: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _converted(context, builder, args[0], number, like)

    return like(number, like), generate


@intrinsic
def load(typing: Any, address: Any, like: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return plain_load(builder, args[0], args[1].type)

    return like(types.int64, like), generate


@intrinsic
def store(typing: Any, address: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        plain_store(builder, *args)

    return types.void(types.int64, value), generate


@intrinsic
def first_lanes(typing: Any, count: Any, like: Any) -> Any:
    """The mask of the first `count` lanes."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return mask_of(builder, args[0], args[1].type)

    return Vector(types.boolean, like.count)(types.int64, like), generate


@intrinsic
def load_some(typing: Any, address: Any, mask: Any, like: Any) -> Any:
    """The lanes that `mask` leaves out are zero, and their memory is not touched."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return masked_load(builder, args[0], args[1], args[2].type)

    return like(types.int64, mask, like), generate


@intrinsic
def store_some(typing: Any, address: Any, mask: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        masked_store(builder, *args)

    return types.void(types.int64, mask, value), generate


@intrinsic
def choose(typing: Any, mask: Any, if_true: Any, if_false: Any) -> Any:
    """`if_false` sets the type."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.select(args[0], _converted(context, builder, args[1], if_true, if_false), args[2])

    return if_false(mask, if_true, if_false), generate


@intrinsic
def any_lane(typing: Any, mask: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        bits = ir.IntType(getattr(mask, "count", 1))
        return builder.icmp_unsigned("!=", builder.bitcast(args[0], bits), bits(0))

    return types.boolean(mask), generate


@intrinsic
def fused(typing: Any, a: Any, b: Any, c: Any) -> Any:
    """a b + c, in one instruction where the processor has it. Operators round each step, as NumPy does."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        operands = [_converted(context, builder, *pair, a) for pair in zip(args, signature.args)]
        return llvm_function(builder, "llvm.fmuladd", *operands)

    return a(a, b, c), generate


@intrinsic
def lane_sum(typing: Any, x: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        total = args[0]
        while (half := total.type.count // 2) > 0:
            low, high = (shuffled(builder, total, total, range(at, at + half)) for at in (0, half))
            total = builder.fadd(low, high)
        return builder.extract_element(total, ir.IntType(32)(0))

    return x.element(x), generate


@intrinsic
def nearest(typing: Any, x: Any) -> Any:
    """The nearest whole numbers."""
    return x(x), lambda context, builder, signature, args: llvm_function(builder, "llvm.rint", *args)


@intrinsic
def power_of_two(typing: Any, k: Any) -> Any:
    """2 ** k, for whole float64 numbers from -1022 to 1023."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        bits = ir.VectorType(ir.IntType(64), k.count)
        biased = builder.fadd(args[0], args[0].type([2.0**52 + 1023] * k.count))  # in the lowest bits
        return builder.bitcast(builder.shl(builder.bitcast(biased, bits), bits([52] * k.count)), biased.type)

    return k(k), generate
