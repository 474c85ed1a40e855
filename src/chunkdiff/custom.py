"""`custom_rule`: a derivative for a function that only runs on plain arrays."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import optree

from chunkdiff.face.array import DualArray, is_differentiated, unwrap, unwrap_array, wrap
from chunkdiff.face.parts import release
from chunkdiff.primitives import Opaque, Traced, Value, bind, cast, concrete, dtype_of, shape_of


def custom_rule(function: Callable[..., Any], rule: Callable[..., Any]) -> "CustomFunction":
    """`function`, with the derivative that `rule` describes, in every mode and to any order.

    `function` is only ever called with plain arrays. `rule(args, result, changes)` returns the
    first-order change in the result, given a small change in each positional argument. Write it
    for one direction, in NumPy, and linear in the changes. A constant number or array has a change
    of zeros, and any other constant has None. Keywords are constants, and reach both functions.

        log = cd.custom_rule(math.log, lambda args, result, changes: changes[0] / args[0])
    """
    if not callable(function) or not callable(rule):
        raise TypeError("custom_rule takes two functions: `custom_rule(function, rule)`")
    return CustomFunction(function, rule)


class CustomFunction:
    """What `custom_rule` returns."""

    def __init__(self, function: Callable[..., Any], rule: Callable[..., Any]) -> None:
        self.__chunkdiff_wrapped__ = (function, rule)
        self.__name__ = getattr(function, "__name__", type(function).__name__)
        self.__doc__ = function.__doc__
        self.passed_probe = False

    def __repr__(self) -> str:
        return f"custom_rule({self.__name__})"

    def __call__(self, *args: Any, **keywords: Any) -> Any:
        for name, option in keywords.items():
            if any(map(_varies, optree.tree_leaves(option))):
                raise TypeError(
                    f"{self} takes `{name}=` as a constant; to differentiate it, pass it by position"
                )
        call = _Call(self, args, keywords)
        if not any(isinstance(leaf, DualArray) for leaf in call.leaves):
            return self.__chunkdiff_wrapped__[0](*args, **keywords)
        results = bind(Opaque(call.evaluate, call.differential), *call.take_operands())
        return call.result_tree.unflatten(map(wrap, results))


class _Call:
    """One call: its arrays are the operands of an `Opaque`, and all else is kept here as it came."""

    result_tree: optree.PyTreeSpec

    def __init__(self, owner: CustomFunction, args: tuple[Any, ...], keywords: dict[str, Any]) -> None:
        self.owner = owner
        self.function, self.rule = owner.__chunkdiff_wrapped__
        given: Any = (args, keywords)
        self.leaves, self.tree = optree.tree_flatten(given)
        self.slots = [i for i, leaf in enumerate(self.leaves) if _is_array(leaf)]

    def take_operands(self) -> list[Value]:
        operands = [unwrap_array(self.leaves[i]) for i in self.slots]
        self.leaves = self._filled(self.leaves, [None] * len(operands))  # a record must not keep duals alive
        return operands

    def _filled(self, leaves: Sequence[Any], arrays: Sequence[Any]) -> list[Any]:
        given = dict(zip(self.slots, arrays))
        return [given.get(i, leaf) for i, leaf in enumerate(leaves)]

    def _arguments(self, operands: Sequence[Value]) -> Any:
        return self.tree.unflatten(self._filled(self.leaves, list(map(release, operands))))

    def evaluate(self, *operands: Any) -> tuple[Any, ...]:
        args, keywords = self._arguments(operands)
        results, self.result_tree = optree.tree_flatten(self.function(*args, **keywords))
        values = [unwrap_array(result) for result in results]
        if any(isinstance(value, Traced) for value in values):
            raise TypeError(
                f"{self.owner} got a dual that is not among its arguments, so its rule cannot account "
                "for it; pass that value as an argument"
            )
        return tuple(map(np.array, values))  # the function may reuse its buffers

    def differential(
        self, operands: Sequence[Value], results: Sequence[Value], changes: Sequence[Value]
    ) -> list[Value]:
        answers = self._run_rule(operands, results, changes)
        # The changes hold zeros, with the derivatives attached.
        if any(np.any(abs(concrete(answer)) > 0) for answer in answers if answer is not None):
            raise self._not_linear("it is not zero when they are")
        if not self.owner.passed_probe:
            self._check_scaling(list(map(concrete, operands)), list(map(concrete, results)), changes)
        return answers

    def _run_rule(self, operands: Sequence[Value], results: Sequence[Value], changes: Sequence[Value]) -> Any:
        args, keywords = self._arguments(operands)
        unchanged = [0.0 if isinstance(leaf, (int, float, np.number)) else None for leaf in self.leaves]
        moved = [
            release(np.zeros(shape_of(x), np.result_type(dtype_of(x), 0.0)) if change is None else change)
            for x, change in zip(operands, changes)
        ]
        result = self.result_tree.unflatten(map(release, results))
        shifts: Any = self.tree.unflatten(self._filled(unchanged, moved))
        try:
            answer = self.rule(args, result, shifts[0], **keywords)
        except RecursionError:
            raise TypeError(
                f"the rule of {self.owner} never ends. If it applies the function to a change, "
                "multiply the change by the function's matrix instead"
            ) from None
        try:
            answers = self.result_tree.flatten_up_to(answer)
        except ValueError:
            raise TypeError(
                f"the rule of {self.owner} must return one change for each result: {self.result_tree}"
            ) from None
        return [self._checked(each, result) for each, result in zip(answers, results)]

    def _checked(self, answer: Any, result: Value) -> Value:
        if result.dtype.kind != "f":
            return None
        if answer is None:
            raise TypeError(f"the rule of {self.owner} returned None for a float result")
        change = unwrap_array(answer)
        if change.shape != result.shape:
            raise ValueError(
                f"the rule of {self.owner} returned a change of shape {change.shape} for a result of shape "
                f"{result.shape}; write it for one direction, with no axis of directions"
            )
        return cast(change, result.dtype)

    def _check_scaling(
        self, operands: Sequence[Any], results: Sequence[Any], changes: Sequence[Value]
    ) -> None:
        """Try the rule on plain changes and on -2 times those, which a linear one follows to rounding."""
        random = np.random.default_rng(0)
        probes = [None if c is None else np.asarray(random.normal(size=c.shape), c.dtype) for c in changes]
        with np.errstate(all="ignore"):
            once = self._run_rule(operands, results, probes)
            twice = self._run_rule(operands, results, [None if p is None else -2 * p for p in probes])
            for a, b in zip(map(concrete, once), map(concrete, twice)):
                if a is not None and np.any(abs(b + 2 * a) > 1e-4 * np.max(abs(a), initial=0)):
                    raise self._not_linear("it does not scale with them")
        self.owner.passed_probe = True

    def _not_linear(self, evidence: str) -> ValueError:
        return ValueError(
            f"the rule of {self.owner} is not linear in the changes: {evidence}. "
            "Return slope times change, summed over the arguments"
        )


def _is_array(leaf: Any) -> bool:
    return isinstance(leaf, DualArray) or (type(leaf) is np.ndarray and leaf.dtype.kind in "fiub")


def _varies(leaf: Any) -> bool:
    return isinstance(leaf, DualArray) and is_differentiated(unwrap(leaf))
