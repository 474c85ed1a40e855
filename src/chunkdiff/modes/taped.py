"""Taped mode: compute values now, and keep each step so that its derivative can be taken later.

Reverse mode walks the steps backwards; compiled plans and sparsity patterns walk them forwards.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from chunkdiff.modes.differentiated import Differentiated
from chunkdiff.primitives import PLAIN, Level, Opaque, Primitive, Value, bind

_new, _ARRAY = object.__new__, np.ndarray  # NumPy's module is slow to look things up in


@dataclass(slots=True, eq=False)
class Step:
    """One primitive with its operands and result, one level down. An input has no primitive."""

    primitive: Any
    args: Sequence[Value]
    out: Value
    parents: Sequence[tuple[int, "Step"]]
    """The operands that vary, each with the step that made it."""


class Tape(Level):
    def __init__(self, freeze: Callable[[np.ndarray], np.ndarray] = np.array) -> None:
        """`freeze` keeps a constant as it is now, since `f` may overwrite it before the tape is read."""
        super().__init__()
        self.freeze = freeze
        self.steps: list[Step] = []

    def input(self, value: Value) -> "Taped":
        return Taped(self, value, Step(None, (), value, ()))

    def step_of(self, value: Value) -> Step | None:
        """The step that made `value`, or None if it is a constant here."""
        return value.step if type(value) is Taped and value.level is self else None

    def steps_behind(self, outputs: Iterable[Step | None]) -> list[Step]:
        """The steps that `outputs` depend on, in order, without the inputs."""
        needed = set(outputs)
        kept = []
        for step in reversed(self.steps):
            if step in needed:
                kept.append(step)
                needed.update(parent for _, parent in step.parents)
        return kept[::-1]


class Taped(Differentiated):
    __slots__ = ("step",)

    def __init__(self, level: Tape, primal: Value, step: Step | None) -> None:
        self.level = level
        self.primal = primal
        self.step = step
        self.shape = primal.shape
        self.dtype = primal.dtype

    def with_primal(self, primal: Value) -> "Taped":
        return Taped(self.level, primal, self.step)

    def lift(self, value: Value) -> "Taped":
        return Taped(self.level, value, None)

    # The two short cuts give what `process` would, for simple primitives on values that vary.

    def process_one(self, primitive: Primitive) -> Value:
        if self.step is None or not primitive.is_simple:
            return self.process(primitive, (self,))
        primal = self.primal
        out = primitive.evaluate(primal) if type(primal) is _ARRAY else bind(primitive, primal)
        return _noted(self.level, primitive, (primal,), out, ((0, self.step),))

    def process_two(self, primitive: Primitive, x: Value, y: Value) -> Value:
        level, step = self.level, self.step
        if step is None or not primitive.is_simple or (type(y) is Taped and y.step is None):
            return self.process(primitive, (x, y))
        parents: Any
        if x is not self:
            a, b, parents = level.freeze(x) if type(x) is _ARRAY else x, self.primal, ((1, step),)
        elif type(y) is not Taped:
            a, b, parents = self.primal, level.freeze(y) if type(y) is _ARRAY else y, ((0, step),)
        else:
            a, b, parents = self.primal, y.primal, ((0, step), (1, y.step))
        return _noted(level, primitive, (a, b), bind(primitive, a, b), parents)

    def process(self, primitive: Primitive, args: Sequence[Value]) -> Value:
        if type(primitive) is Opaque:
            return self.through_differential(primitive, args)
        level = self.level
        primals, parents, nested = [*args], [], False
        for i, arg in enumerate(args):
            if type(arg) is Taped and arg.level is level:
                if arg.step is not None and primitive.varies_with(i):
                    parents.append((i, arg.step))
                primals[i] = arg = arg.primal
            elif isinstance(arg, _ARRAY):
                primals[i] = level.freeze(arg)
            if type(arg) not in PLAIN:
                nested = True
        out = bind(primitive, *primals) if nested else primitive.evaluate(*primals)
        return _noted(level, primitive, primals, out, parents) if parents else self.lift_floats(out)


def _noted(tape: Tape, primitive: Primitive, args: Sequence[Value], out: Value, parents: Any) -> Taped:
    """`out`, with a new step. Calling the two classes would take twice as long."""
    step, taped = _new(Step), _new(Taped)
    step.primitive, step.args, step.out = primitive, args, out
    step.parents = parents
    taped.level, taped.primal, taped.step = tape, out, step
    taped.shape, taped.dtype = out.shape, out.dtype
    tape.steps.append(step)
    return taped
