"""The loops around a formula: one for each choice of operands that repeat a number along a row."""

import itertools
from collections.abc import Callable, Iterator
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from chunkdiff_kernels.native import emit
from chunkdiff_kernels.native.jit import intrinsic
from chunkdiff_kernels.native.vectors import VECTOR, Vector

_WORD, _BYTE = ir.IntType(64), ir.IntType(8)


@intrinsic(prefer_literal=True)
def sweep(
    typing: Any, formula: Any, pointers: Any, sizes: Any, steps: Any, data: Any, real: Any, arity: Any
) -> Any:
    """The body of an inner loop, as `formulas` describes it. A formula that gives truth values is a test."""
    scalar = real.instance_type
    kinds = (scalar, Vector(scalar, VECTOR * 8 // scalar.bitwidth))
    narrow, wide = (formula.get_call_type(typing, (kind,) * arity.literal_value, {}) for kind in kinds)

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        def apply(operands: list[Any]) -> Any:
            chosen = wide if isinstance(operands[0].type, ir.VectorType) else narrow
            return context.get_function(formula, chosen)(builder, operands)

        # Unrolled loops take longer to enter than a short row takes to run.
        builder.function.attributes.add("optsize")
        builder.function.attributes.add("noinline")
        loops = _Loops(builder, apply, args[1:4], arity.literal_value, context.get_value_type(kinds[1]))
        loops.test(args[4]) if narrow.return_type == types.boolean else loops.compute()

    return types.void(formula, *[types.int64] * 4, real, arity), generate


class _Loops:
    def __init__(self, builder: Any, apply: Callable[..., Any], tables: Any, arity: int, vector: Any) -> None:
        self.builder, self.apply, self.vector, self.size = builder, apply, vector, VECTOR // vector.count
        self.pointers, (self.count, self.rows), steps = (
            [emit.plain_load(builder, builder.add(table, _WORD(8 * i)), _WORD) for i in range(length)]
            for table, length in zip(tables, (arity + 1, 2, 2 * arity + 2))
        )
        self.steps, self.row_steps = steps[: arity + 1], steps[arity + 1 :]

    def compute(self) -> None:
        builder = self.builder

        def store(address: Any, mask: Any, value: Any) -> None:
            emit.plain_store(builder, address, value) if mask is None else emit.masked_store(
                builder, address, mask, value
            )

        is_contiguous = builder.icmp_signed("==", self.steps[0], _WORD(self.size))
        with builder.if_else(builder.and_(is_contiguous, self._are_rows())) as (in_vectors, one_by_one):
            with in_vectors:
                self._in_vectors(store)
            with one_by_one:
                self._one_by_one(store)

    def test(self, status: Any) -> None:
        """Vectors rule out the usual case, in which the test holds nowhere."""
        builder, truths = self.builder, ir.VectorType(cgutils.bool_t, self.vector.count)
        found = cgutils.alloca_once_value(builder, truths([1] * truths.count))

        def note(address: Any, mask: Any, holds: Any) -> None:
            holds = holds if mask is None else builder.and_(holds, mask)
            builder.store(builder.or_(builder.load(found), holds), found)

        def report(address: Any, mask: Any, holds: Any) -> None:
            with builder.if_then(holds, likely=False):
                byte = builder.or_(emit.plain_load(builder, address, _BYTE), builder.trunc(status, _BYTE))
                emit.plain_store(builder, address, byte)

        with builder.if_then(self._are_rows()):
            builder.store(truths(None), found)
            self._in_vectors(note)
        with builder.if_then(
            cgutils.is_not_null(builder, builder.bitcast(builder.load(found), ir.IntType(truths.count)))
        ):
            self._one_by_one(report)

    def _are_rows(self) -> Any:
        """Whether each operand is contiguous, or repeats one number."""
        builder, result = self.builder, self.builder.icmp_signed(">", self.count, _WORD(1))
        for step in self.steps[1:]:
            result = builder.and_(result, cgutils.is_null(builder, builder.and_(step, _WORD(~self.size))))
        return result

    def _moved(self, pointers: list[Any], steps: list[Any], index: Any) -> list[Any]:
        return [self.builder.add(p, self.builder.mul(index, step)) for p, step in zip(pointers, steps)]

    def _one_by_one(self, take: Callable[..., None]) -> None:
        builder = self.builder
        with cgutils.for_range(builder, self.rows) as row:
            starts = self._moved(self.pointers, self.row_steps, row.index)
            with cgutils.for_range(builder, self.count) as entry:
                out, *sources = self._moved(starts, self.steps, entry.index)
                take(
                    out, None, self.apply([emit.plain_load(builder, p, self.vector.element) for p in sources])
                )

    def _patterns(self) -> Iterator[tuple[bool, ...]]:
        """For each choice of operands that repeat a number, the branch that has it."""
        builder, code, arity = self.builder, _WORD(0), len(self.steps) - 1
        for step in self.steps[1:]:
            code = builder.add(builder.add(code, code), builder.zext(cgutils.is_null(builder, step), _WORD))
        switch = builder.switch(code, done := builder.append_basic_block())
        for number, pattern in enumerate(itertools.product((False, True), repeat=arity)):
            switch.add_case(_WORD(number), case := builder.append_basic_block())
            builder.position_at_end(case)
            yield pattern
            builder.branch(done)
        builder.position_at_end(done)

    def _in_vectors(self, take: Callable[..., None]) -> None:
        builder, vector = self.builder, self.vector
        end = builder.and_(builder.mul(self.count, _WORD(self.size)), _WORD(-VECTOR))
        rest = builder.and_(self.count, _WORD(vector.count - 1))
        tail = emit.mask_of(builder, rest, vector)

        def part(starts: list[Any], numbers: list[Any], offset: Any, mask: Any) -> None:
            out, *sources = (builder.add(start, offset) for start in starts)
            operands = [
                number
                or (
                    emit.masked_load(builder, p, mask, vector)
                    if mask
                    else emit.plain_load(builder, p, vector)
                )
                for p, number in zip(sources, numbers)
            ]
            take(out, mask, self.apply(operands))

        for pattern in self._patterns():
            with cgutils.for_range(builder, self.rows) as row:
                starts = self._moved(self.pointers, self.row_steps, row.index)
                numbers = [
                    repeats and emit.splat(builder, emit.plain_load(builder, p, vector.element), vector.count)
                    for p, repeats in zip(starts[1:], pattern)
                ]
                with cgutils.for_range_slice(builder, _WORD(0), end, _WORD(VECTOR), _WORD) as (offset, _):
                    part(starts, numbers, offset, None)
                with builder.if_then(cgutils.is_not_null(builder, rest)):
                    part(starts, numbers, end, tail)
