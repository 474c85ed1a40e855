"""Explicit SIMD vectors for numba, with Python's operators.

LLVM's own vectoriser skips rows shorter than 16 lanes, and those whose result is also an operand.
Each function here takes a scalar wherever it takes a vector, so one formula serves a row and its tail.
"""

import operator
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

VECTOR = 32  # bytes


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
    empty = context.get_value_type(wanted)(None)
    first = builder.insert_element(
        empty, context.cast(builder, value, given, wanted.element), cgutils.int32_t(0)
    )
    return builder.shuffle_vector(first, first, ir.VectorType(cgutils.int32_t, wanted.count)(None))


def _llvm_function(builder: Any, name: str, kind: Any, args: Any) -> Any:
    suffix = f"v{kind.count}f{kind.element.bitwidth}" if isinstance(kind, Vector) else f"f{kind.bitwidth}"
    signature = ir.FunctionType(args[0].type, [arg.type for arg in args])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, f"{name}.{suffix}"), args)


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
for _function in (abs, operator.invert):
    type_callable(_function)(lambda context: lambda x: x if isinstance(x, Vector) else None)
lower_builtin(abs, Vector)(
    lambda _, builder, sig, args: _llvm_function(builder, "llvm.fabs", sig.args[0], args)
)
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
def filled(typing: Any, number: Any, like: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _converted(context, builder, args[0], number, like)

    return like(number, like), generate


@intrinsic
def load(typing: Any, address: Any, like: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(builder.inttoptr(args[0], args[1].type.as_pointer()), align=1)

    return like(types.int64, like), generate


@intrinsic
def store(typing: Any, address: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[1], builder.inttoptr(args[0], args[1].type.as_pointer()), align=1)

    return types.void(types.int64, value), generate


@intrinsic
def choose(typing: Any, mask: Any, if_true: Any, if_false: Any) -> Any:
    """`if_false` sets the type."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.select(args[0], _converted(context, builder, args[1], if_true, if_false), args[2])

    return if_false(mask, if_true, if_false), generate


@intrinsic
def any_lane(typing: Any, mask: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        bits = ir.IntType(mask.count)
        return builder.icmp_unsigned("!=", builder.bitcast(args[0], bits), bits(0))

    return types.boolean(mask), generate


@intrinsic
def fused(typing: Any, a: Any, b: Any, c: Any) -> Any:
    """a b + c, in one instruction where the processor has it. Operators round each step, as NumPy does."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        operands = [_converted(context, builder, *pair, a) for pair in zip(args, signature.args)]
        return _llvm_function(builder, "llvm.fmuladd", a, operands)

    return a(a, b, c), generate
