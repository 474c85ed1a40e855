"""A function with its arguments, ready to be run on traced inputs."""

import copy
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from chunkdiff import rewriting
from chunkdiff.errors import LostDerivativeError
from chunkdiff.face.array import FLOAT64, DualArray, private, private_floats, unwrap, wrap
from chunkdiff.face.parts import release
from chunkdiff.modes.forward import Forward
from chunkdiff.operators.options import Options, argument_positions
from chunkdiff.operators.trees import Tree, is_numbers, map_leaves
from chunkdiff.primitives import Level, Traced, Value

_FLOAT32 = np.dtype(np.float32)


@dataclass
class Exactly:
    """A result whose tuples of scalars are trees, not arrays: the gradient that a Hessian differentiates."""

    tree: Any


@dataclass(slots=True)
class Outcome:
    """What one run of `f` returned. `y.values` are still traced."""

    y: Tree
    aux: Any
    level: Level

    def values(self) -> list[Value]:
        return [*map(self.lowered, self.y.values)]

    def lowered(self, value: Value) -> Value:
        return value.primal if isinstance(value, Traced) and value.level is self.level else value

    def without_level(self) -> "Outcome":
        """The values alone, to send to another process."""
        return Outcome(Tree(self.values(), self.y.spec), None, Level())

    def result(self) -> Any:
        return self.y.rebuild([release(value) for value in self.values()])

    def finish(self, options: Options, *results: Any) -> Any:
        """An operator's results, with `aux` last if it was asked for."""
        if options.has_aux:
            aux = map_leaves(
                lambda x: release(self.lowered(unwrap(x))) if isinstance(x, DualArray) else x, self.aux
            )
            return (*results, aux)
        return results[0] if len(results) == 1 else results


class Problem:
    keeps_tangents = False
    """Whether a tape holds every tangent until the pass ends, so that narrower passes fit the cache."""

    def __init__(self, f: Callable[..., Any], args: Sequence[Any], options: Options) -> None:
        if not callable(f):
            raise TypeError(f"f must be callable, not {type(f).__name__}")
        self.f, self.args, self.has_aux = f, args, options.has_aux
        self.positions = argument_positions("wrt", options.wrt, len(args))
        self.several = isinstance(options.wrt, tuple)
        if self.several:
            chosen = tuple(args[position] for position in self.positions)
            self.x = Tree.of(chosen, _input, lambda node: node is not chosen and is_numbers(node))
        else:
            self.x = Tree.of(args[self.positions[0]], _input)

    @classmethod
    def around(cls, f: Callable[..., Any], x: Any, others: Sequence[Any], options: Options) -> "Problem":
        """For the signatures `(x, v, *args)`, in which `x` goes among the others at `wrt`."""
        args = list(others)
        if isinstance(options.wrt, tuple):
            count = len(options.wrt)
            positions = argument_positions("wrt", options.wrt, len(others) + count)
            if not isinstance(x, (tuple, list)) or len(x) != count:
                raise TypeError(f"with wrt={options.wrt}, x must be a tuple of {count} argument(s)")
            for position, each in sorted(zip(positions, x), key=lambda pair: pair[0]):
                args.insert(position, each)
        else:
            args.insert(argument_positions("wrt", options.wrt, len(others) + 1)[0], x)
        problem = cls(f, args, options)
        if not problem.x.values:
            raise ValueError(f"x holds no arrays or numbers: {x!r}")
        return problem

    def run(self, level: Level, inputs: Sequence[Value]) -> Outcome:
        """Run `f`; and again with its calls rewritten, if a dual tried to become plain."""
        f = rewriting.current(self.f)
        for is_last in (False, False, True):  # an inner operator's own retry also marks this level
            level.escaped = None
            try:
                outcome = self._attempt(f, level, inputs)
                if level.escaped is None:
                    return outcome
            except Exception as error:
                if level.escaped is None and not rewriting.may_mend(error):
                    raise
                if f is not self.f or is_last:
                    if level.escaped is None or isinstance(error, LostDerivativeError):
                        raise
                    raise level.escaped.with_traceback(error.__traceback__) from None  # NumPy hid the cause
            f = rewriting.rewrite(self.f)
        assert level.escaped is not None
        raise level.escaped

    def _arguments(self, inputs: Sequence[Value]) -> list[Any]:
        x = wrap(inputs[0]) if self.x.spec is None else self.x.rebuild([*map(wrap, inputs)])
        if len(self.args) == 1 and not self.several:
            return [x]
        given = dict(zip(self.positions, x if self.several else (x,)))
        return [given[i] if i in given else fresh(arg) for i, arg in enumerate(self.args)]

    @np.errstate(all="ignore")
    def _attempt(self, f: Callable[..., Any], level: Level, inputs: Sequence[Value]) -> Outcome:
        return self._outcome(f(*self._arguments(inputs)), level)

    def _outcome(self, result: Any, level: Level) -> Outcome:
        aux = None
        if self.has_aux:
            if not isinstance(result, (tuple, list)) or len(result) != 2:
                raise TypeError("with has_aux=True, f must return a pair (y, aux)")
            result, aux = result
        y = Tree.of(result.tree, _output, None) if type(result) is Exactly else Tree.of(result, _output)
        return Outcome(y, aux, level)


def fresh(arg: Any) -> Any:
    """A copy of an argument that `f` may write to."""
    if isinstance(arg, (list, dict, tuple, np.ndarray)):
        return map_leaves(lambda x: copy.copy(x) if isinstance(x, np.ndarray) else x, arg)
    return arg


def _input(x: Any) -> Value:
    if type(x) is np.ndarray and (x.dtype is FLOAT64 or x.dtype is _FLOAT32):
        return x.copy()
    if type(x) is DualArray and type(value := unwrap(x)) is Forward:
        return _still_open(value)
    value = private_floats(x)
    return _still_open(np.asarray(value, order="C") if type(value) is np.ndarray else value)


def _output(y: Any) -> Value:
    if y is None:
        raise TypeError("f returned None; it must return an array or a number (is a `return` missing?)")
    return _still_open(unwrap(y) if isinstance(y, DualArray) else private(y))


def _still_open(value: Value) -> Value:
    if isinstance(value, Traced):
        value.level.check_open()
    return value
