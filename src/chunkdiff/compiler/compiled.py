"""`Compiled`: a function with each operator as a method, served from records where it can be."""

import functools
import sys
import time
import types
from collections.abc import Callable, Hashable, Sequence
from typing import Any

from chunkdiff.compiler import batches, call, explanation, runs
from chunkdiff.compiler.arguments import Arguments, split
from chunkdiff.compiler.paths import Allowance, Paths
from chunkdiff.operators import table
from chunkdiff.operators.options import Options
from chunkdiff.operators.table import Operator

MOST_KINDS = 64
_MOST_INSTANCES = 32
_STREAK_FOR_A_REST, _MOST_RESTS = 12, 64


def _method(operator: Operator) -> Callable[..., Any]:
    def method(self: "Compiled", *args: Any, **keywords: Any) -> Any:
        if keywords:
            return self.apply(operator, args, keywords)
        # The executor checks the arguments, so the record that served the last call is simply tried.
        shortcut = self._shortcuts.get(operator)
        if shortcut is not None and (result := shortcut(args)) is not None:
            return result
        return self._search(operator, args, keywords, operator)

    method.__name__, method.__qualname__ = operator.name, f"Compiled.{operator.name}"
    method.__doc__ = f"`chunkdiff.{operator.name}` of this function."
    return method


def _remember(by_label: dict[Hashable, Any], label: Hashable, value: Any) -> None:
    if label is not None:
        if len(by_label) >= MOST_KINDS:
            by_label.clear()
        by_label[label] = value


def _binds(f: Any) -> bool:
    """Whether Python would give `f` the instance, if it were an attribute of a class."""
    return hasattr(type(f), "__get__") and not isinstance(f, (staticmethod, types.MethodType))


class Compiled:
    """Computes `f`, and has each operator as a method that takes the operator's arguments less `f`."""

    def __init__(self, f: Callable[..., Any], wrt: int | tuple[int, ...] = 0) -> None:
        if not callable(f):
            raise TypeError(f"f must be callable, not {type(f).__name__}")
        f = f.function if isinstance(f, Compiled) else f
        functools.update_wrapper(self, f, updated=())
        self.function: Callable[..., Any] = f
        self.wrt, self.__chunkdiff_wrapped__ = wrt, (f,)
        self.fallbacks = 0
        """Calls that ran direct because no record could be made."""
        self.redone = 0
        """Calls, or samples, that direct mode redid because a number was not finite or left the range."""
        self._shortcuts: dict[Hashable, Callable[[tuple[Any, ...]], Any]] = {}
        self._streaks: dict[Hashable, int] = {}  # searches in a row that ended in a fallback
        self._kinds: dict[Hashable, Paths] = {}
        self._new_kinds = Allowance(MOST_KINDS)
        self._instances: dict[int, Compiled] = {}

    jacobian = _method(table.JACOBIAN)
    value_and_jacobian = _method(table.VALUE_AND_JACOBIAN)
    pushforward = _method(table.PUSHFORWARD)
    jvp = _method(table.JVP)
    derivative = _method(table.DERIVATIVE)
    gradient = _method(table.GRADIENT)
    value_and_gradient = _method(table.VALUE_AND_GRADIENT)
    vjp = _method(table.VJP)
    hessian = _method(table.HESSIAN)
    hvp = _method(table.HVP)
    sparse_jacobian = _method(table.SPARSE_JACOBIAN)
    sparse_hessian = _method(table.SPARSE_HESSIAN)

    def __call__(self, /, *args: Any, **keywords: Any) -> Any:
        """`f(*args, **keywords)`. A list or tuple of numbers comes back as an array."""
        if keywords:
            return self._search(call.WITH_KEYWORDS, (*args, keywords), {}, None)
        shortcut = self._shortcuts.get(call.CALL)
        if shortcut is not None and (result := shortcut(args)) is not None:
            return result
        return self._search(call.CALL, args, keywords, call.CALL)

    def explain(self, *args: Any, operator: str = "jacobian", **keywords: Any) -> str:
        """In a few lines, what the method named `operator`, or "call", does with these arguments."""
        chosen = call.CALL if operator == "call" else getattr(table, operator.upper(), None)
        if not isinstance(chosen, Operator):
            raise ValueError(f"there is no operator named {operator!r}")
        options = chosen.options({"wrt": self.wrt, **keywords})
        paths, arguments = self._paths(chosen, args, options)
        return explanation.explain(chosen, self.function, args, options, paths, arguments)

    def apply(self, operator: Operator, args: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
        label: Any = (operator, *keywords.items(), *map(type, keywords.values())) if keywords else operator
        out = keywords.get("out")
        if out is not None and len(keywords) == 1:
            label = (operator, "out")
        try:
            shortcut: Any = self._shortcuts.get(label)
        except TypeError:  # an array among the keywords
            shortcut = label = None
        if (
            shortcut is not None
            and (result := shortcut(args) if out is None else shortcut(args, out)) is not None
        ):
            return result
        return self._search(operator, args, keywords, label)

    def _search(
        self, operator: Operator, args: Sequence[Any], keywords: dict[str, Any], label: Hashable
    ) -> Any:
        options = operator.options({"wrt": self.wrt, **keywords})
        if options.executor is not None:
            return batches.on_executor(self, operator, args, options)
        paths, arguments = self._paths(operator, args, options)
        if arguments is None:
            return call.direct(operator, self.function, args, options)
        self._shortcuts.pop(label, None)
        if paths is None:
            return self._fall_back(operator, args, options, label, self._new_kinds, 1.0)
        served = (batches.serve if options.batched is not False else runs.serve)(paths, arguments, options)
        self.redone += served.redone
        self.fallbacks += served.fallbacks
        self._new_kinds.seconds = paths.allowance.seconds
        if served.result is runs.NOTHING and not served.redone:
            return self._fall_back(operator, args, options, label, paths.allowance, paths.price)
        self._streaks.pop(label, None)
        if served.result is runs.NOTHING:
            return call.direct(operator, self.function, args, options)
        if served.shortcut and not options.progress:
            _remember(self._shortcuts, label, arguments.taking_trees(served.shortcut))
        return served.result

    def _paths(
        self, operator: Operator, args: Sequence[Any], options: Options
    ) -> tuple[Paths | None, Arguments | None]:
        """The records for calls of this kind. No arguments come back if no record can serve it."""
        batch = None if options.batched is False else operator.batch(args, options)
        try:
            varied = operator.varied(args, options)
            several = varied if operator.leading and isinstance(options.wrt, tuple) else ()
            given, mapped = (args, ()) if batch is None else (batch.args, batch.mapped)
            arguments = split(given, varied, mapped, several)
        except (TypeError, ValueError):  # direct mode says what is wrong, if anything is
            return None, None
        if arguments is None or (batch is not None and not batch.size):
            return None, None
        settings = (options.wrt, options.chunk, options.has_aux, options.threads, options.order)
        key = (operator, settings, id(options.pattern), arguments.key())
        paths = self._kinds.get(key)
        if paths is None:
            if not self._new_kinds.spend(1.0):
                return None, arguments
            newest_first = sorted(self._kinds.copy().items(), key=lambda item: -item[1].last_used)
            for stale, _ in newest_first[MOST_KINDS - 1 :]:
                self._kinds.pop(stale, None)
            paths = self._kinds.setdefault(key, Paths(operator, self.function, arguments, options))
        paths.last_used = time.perf_counter()
        return paths, paths.as_recorded(arguments)

    def _fall_back(
        self,
        operator: Operator,
        args: Sequence[Any],
        options: Options,
        label: Hashable,
        allowance: Allowance,
        price: float,
    ) -> Any:
        started = time.perf_counter()
        try:
            result = call.direct(operator, self.function, args, options)
        except Exception:
            allowance.earn(price)  # the call was at fault, so the next may well be recorded
            raise
        self.fallbacks += 1
        _remember(self._streaks, label, streak := self._streaks.get(label, 0) + 1)
        rests = min(streak // _STREAK_FOR_A_REST, _MOST_RESTS) * (options.out is None and result is not None)
        allowance.earn_by_waiting((time.perf_counter() - started) * (1 + rests), price)
        if rests:
            _remember(self._shortcuts, label, self._resting(operator, options, rests))
        return result

    def _resting(self, operator: Operator, options: Options, calls: int) -> Callable[..., Any]:
        """A shortcut to direct mode for a few calls: looking for a record costs as much as a small call."""
        left, direct = iter(range(calls, 0, -1)), call.direct

        def shortcut(args: tuple[Any, ...]) -> Any:
            if not next(left, 0):
                return None
            result = direct(operator, self.function, args, options)
            self.fallbacks += 1
            return result

        return shortcut

    def __get__(self, instance: Any, owner: type | None = None) -> "Compiled":
        """As a decorator of a method, it compiles for each instance; `wrt` does not count `self`."""
        if instance is None or not _binds(self.function):
            return self
        bound = self._instances.get(id(instance))  # it keeps the instance alive, and so its id unique
        if bound is None:
            for stale in list(self._instances)[: max(len(self._instances) + 1 - _MOST_INSTANCES, 0)]:
                self._instances.pop(stale, None)
            bound = self._instances[id(instance)] = Compiled(
                types.MethodType(self.function, instance), self.wrt
            )
            bound._new_kinds = self._new_kinds  # so that instances which keep changing run direct
        return bound

    def __reduce__(self) -> Any:
        """Records stay behind. A decorated function goes by its name, which its own `f` has lost."""
        name, found = getattr(self, "__qualname__", ""), sys.modules.get(self.__module__)
        for part in name.split("."):
            found = getattr(found, part, None)
        return name if found is self else (Compiled, (self.function, self.wrt))

    def __repr__(self) -> str:
        return f"<compiled {getattr(self, '__qualname__', None) or self.function!r}>"


def compile(f: Callable[..., Any] | None = None, wrt: int | tuple[int, ...] = 0) -> Any:
    """`f`, recorded on first use and then run natively, with each operator as a method.

    It also serves as a decorator of functions and methods: `@compile` or `@compile(wrt=1)`.
    """
    return functools.partial(Compiled, wrt=wrt) if f is None else Compiled(f, wrt)
