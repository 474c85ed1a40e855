"""The operators as data, which the direct functions and the compiled methods both run from."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from chunkdiff.operators import forward, reverse, sparse
from chunkdiff.operators.batches import Batch, run_batched
from chunkdiff.operators.jobs import blas
from chunkdiff.operators.options import Options, argument_positions

_COMMON = frozenset({"wrt", "chunk", "has_aux", "batched", "threads", "progress", "executor"})
_DEFAULTS = Options()


@dataclass(frozen=True, eq=False)
class Operator:
    compute: Callable[[Callable[..., Any], Sequence[Any], Options], Any]
    leading: int = 0
    """How many of its arguments stand before those of `f`: 1 for (x, *args), 2 for (x, v, *args)."""
    keywords: frozenset[str] = _COMMON
    main: int = 0
    """Which of its results `out=` takes."""

    @property
    def name(self) -> str:
        return self.compute.__name__

    def options(self, keywords: Any) -> Options:
        if not keywords:
            return _DEFAULTS
        if not self.keywords.issuperset(keywords):
            unknown = ", ".join(sorted(set(keywords) - self.keywords))
            raise TypeError(
                f"{self.name} does not take {unknown}=, only {', '.join(sorted(self.keywords))}; "
                "pass x by position, and bind keywords of f with functools.partial"
            )
        return Options(**keywords)

    def varied(self, args: Sequence[Any], options: Options) -> tuple[int, ...]:
        """The positions, among the operator's own arguments, of x and of any vector."""
        return tuple(range(self.leading)) or argument_positions("wrt", options.wrt, len(args))

    def batch(self, args: Sequence[Any], options: Options) -> Batch:
        """`batched` counts the arguments of `f`. A vector is mapped along with x."""
        if options.batched is True:
            return Batch(args, self.varied(args, options))
        if not self.leading:
            return Batch(args, argument_positions("batched", options.batched, len(args)))
        count = len(args) - self.leading + (len(options.wrt) if isinstance(options.wrt, tuple) else 1)
        wrt = argument_positions("wrt", options.wrt, count)
        chosen = argument_positions("batched", options.batched, count)
        if set(wrt) & set(chosen) and not set(wrt) <= set(chosen):
            raise ValueError(f"{self.name} maps all of wrt={options.wrt} or none; broadcast the rest of x")
        others = [position for position in range(count) if position not in wrt]
        mapped = [self.leading + i for i, position in enumerate(others) if position in chosen]
        return Batch(args, [*range(self.leading if set(wrt) & set(chosen) else 0), *mapped])

    def direct(self, f: Callable[..., Any], args: Sequence[Any], options: Options) -> Any:
        if options.threads is not None:
            with blas().limit(limits=options.threads):
                return self._direct(f, args, options)
        return self._direct(f, args, options)

    def _direct(self, f: Callable[..., Any], args: Sequence[Any], options: Options) -> Any:
        if options.batched is False:
            return self.compute(f, args, options)
        return run_batched(functools.partial(self.compute, f), self.batch(args, options), options, self.main)


_DENSE = _COMMON | {"out"}
JACOBIAN = Operator(forward.jacobian, keywords=_DENSE)
VALUE_AND_JACOBIAN = Operator(forward.value_and_jacobian, keywords=_DENSE, main=1)
PUSHFORWARD = Operator(forward.pushforward, 2)
JVP = Operator(forward.jvp, 2)
DERIVATIVE = Operator(forward.derivative, 1, _COMMON | {"order"})
GRADIENT = Operator(reverse.gradient, keywords=_DENSE)
VALUE_AND_GRADIENT = Operator(reverse.value_and_gradient, keywords=_DENSE, main=1)
VJP = Operator(reverse.vjp, 2)
HESSIAN = Operator(reverse.hessian, keywords=_DENSE)
HVP = Operator(reverse.hvp, 2)
_SPARSE = _COMMON - {"batched"} | {"pattern"}
SPARSE_JACOBIAN = Operator(sparse.sparse_jacobian, keywords=_SPARSE)
SPARSE_HESSIAN = Operator(sparse.sparse_hessian, keywords=_SPARSE)
