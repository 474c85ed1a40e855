"""The operator behind `fast(x)`: the function itself."""

import contextlib
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import optree

from chunkdiff.face.array import FLOAT64, private_floats
from chunkdiff.operators.options import Options, argument_positions
from chunkdiff.operators.problem import Outcome, Problem, fresh
from chunkdiff.operators.table import Operator
from chunkdiff.operators.trees import Tree, has_duals, is_numbers
from chunkdiff.primitives import Level, Value
from chunkdiff.rewriting.callee import callee


class _CallOperator(Operator):
    def varied(self, args: Sequence[Any], options: Options) -> tuple[int, ...]:
        """None are varied if x is given by keyword, or left to its default."""
        try:
            return argument_positions("wrt", options.wrt, len(args) - (self is WITH_KEYWORDS))
        except ValueError:
            return ()


class _Call(Problem):
    """Nothing is differentiated, so a zero stands in for x, and all real arguments are constants."""

    def __init__(self, f: Callable[..., Any], args: Sequence[Any], keywords: dict[str, Any]) -> None:
        super().__init__(f, (0.0, keywords, *args), Options())

    def _attempt(self, f: Callable[..., Any], level: Level, inputs: Sequence[Value]) -> Outcome:
        return super()._attempt(lambda _, keywords, *args: f(*args, **keywords), level, inputs)

    def _outcome(self, result: Any, level: Level) -> Outcome:
        """As `aux`, a result may be anything."""
        return Outcome(Tree([], None), _as_returned(result), level)


def _as_returned(result: Any) -> Any:
    if is_numbers(result) and result:
        return np.stack([_as_returned(item) for item in result]) if has_duals(result) else np.array(result)
    return result


def call(f: Callable[..., Any], args: Sequence[Any], options: Options) -> Any:
    return with_keywords(f, (*args, {}), options)


def with_keywords(f: Callable[..., Any], args: Sequence[Any], options: Options) -> Any:
    problem = _Call(f, args[:-1], args[-1])
    with Level() as level:
        return problem.run(level, problem.x.values).aux


CALL, WITH_KEYWORDS = _CallOperator(call), _CallOperator(with_keywords)


def direct(operator: Operator, f: Callable[..., Any], args: Sequence[Any], options: Options) -> Any:
    """What an operator gives without a record. The function itself runs as it stands, on anything."""
    if type(operator) is not _CallOperator:
        return operator.direct(f, args, options)
    if all(map(_is_as_f_gets_it, args)):
        given = [arg.copy("K") if type(arg) is np.ndarray else arg for arg in args]
    else:
        given = list(args) if has_duals(args) else _prepared(args, operator, options)
    keywords: Any = given.pop() if operator is WITH_KEYWORDS else {}
    result = callee(f)(*given, **keywords)
    return result if type(result) is np.ndarray else _as_returned(result)


def _is_as_f_gets_it(arg: Any) -> bool:
    return arg.dtype is FLOAT64 if type(arg) is np.ndarray else type(arg) is float


def _prepared(args: Sequence[Any], operator: Operator, options: Options) -> list[Any]:
    """Copies, with x as floats if it can be."""
    given = [fresh(arg) for arg in args]
    with contextlib.suppress(TypeError, ValueError):
        for position in operator.varied(args, options):
            if not _is_as_f_gets_it(given[position]):
                given[position] = optree.tree_map(private_floats, given[position], is_leaf=is_numbers)
    return given
