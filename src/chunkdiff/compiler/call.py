"""The operator behind `fast(x)`: the function itself."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import optree

from chunkdiff.face.array import DualArray, private_floats
from chunkdiff.operators.options import Options, argument_positions
from chunkdiff.operators.problem import Outcome, Problem, fresh
from chunkdiff.operators.table import Operator
from chunkdiff.operators.trees import Tree, is_numbers
from chunkdiff.primitives import Level
from chunkdiff.rewriting.callee import callee


class _Call(Problem):
    def _outcome(self, result: Any, level: Level) -> Outcome:
        """As `aux`, a result may be anything."""
        return Outcome(Tree([], None), _as_returned(result), level)


def _as_returned(result: Any) -> Any:
    if is_numbers(result) and result:
        return np.stack([_as_returned(item) for item in result]) if _has_duals(result) else np.array(result)
    return result


def _has_duals(tree: Any) -> bool:
    return any(isinstance(leaf, DualArray) for leaf in optree.tree_leaves(tree))


def call(f: Callable[..., Any], args: Sequence[Any], options: Options) -> Any:
    problem = _Call(f, args, options)
    with Level() as level:
        return problem.run(level, problem.x.values).aux


def with_keywords(f: Callable[..., Any], args: Sequence[Any], options: Options) -> Any:
    return call(functools.partial(f, **args[-1]), args[:-1], options)


CALL, WITH_KEYWORDS = Operator(call), Operator(with_keywords)


def direct(operator: Operator, f: Callable[..., Any], args: Sequence[Any], options: Options) -> Any:
    """What an operator gives without a record. The function itself runs as it stands, on anything."""
    if operator is not CALL and operator is not WITH_KEYWORDS:
        return operator.direct(f, args, options)
    *given, keywords = [*args, {}] if operator is CALL else args
    if not _has_duals(args):
        given = [fresh(arg) for arg in given]
        try:
            for position in argument_positions("wrt", options.wrt, len(given)):
                if not isinstance(given[position], float):
                    given[position] = optree.tree_map(private_floats, given[position], is_leaf=is_numbers)
        except (TypeError, ValueError):
            pass
    return _as_returned(callee(f)(*given, **keywords))
