"""Running a function rewritten, and remembering which functions need that."""

import copy
import functools
import itertools
import traceback
from collections.abc import Callable, Hashable
from types import CodeType, FunctionType, MethodType
from typing import Any

import numpy as np
import optree

from chunkdiff.errors import LostDerivativeError
from chunkdiff.face.array import DualArray
from chunkdiff.rewriting import buffers, source
from chunkdiff.rewriting.calls import resolve
from chunkdiff.rewriting.exact_types import compares_exact_types
from chunkdiff.rewriting.state import Loan

# By the identity of a function's code, so that a lambda made anew for each call is still known.
_BUFFER_SITES: dict[int, tuple[Any, set[Hashable]]] = {}
_SEARCHED: dict[int, Any] = {}  # likewise, the functions that have no test of an exact type
_MOST_SEARCHED = 4096


class Rewritten:
    """`f`, run with its calls rewritten, and run again for each new buffer that it turns out to have."""

    def __init__(self, f: Callable[..., Any], buffer_sites: set[Hashable]) -> None:
        self.__wrapped__, self.buffer_sites = f, buffer_sites

    def __call__(self, *args: Any, **options: Any) -> Any:
        loans: list[Loan] = []
        may_borrow = True
        while True:
            run = buffers.Run(self.buffer_sites, may_borrow)
            try:
                result = self._attempt(run, loans, args, options)
                if not run.is_abandoned:
                    return result
                del result
            except (Exception, buffers.Restart) as error:
                if not run.is_abandoned:
                    _explain(error)
                    raise
            if run.wanted:
                loan = Loan.arrange(run.wanted, [self.__wrapped__, args, options, *run.namespaces])
                loans += [loan] if loan else []
                may_borrow = loan is not None

    def _attempt(self, run: buffers.Run, loans: list[Loan], args: Any, options: dict[str, Any]) -> Any:
        token = buffers.RUNNING.set(run)
        result: Any = None
        try:
            for loan in loans:
                loan.lend()
            given = _copies((*args, *options.values()))
            result = resolve(self.__wrapped__)(*given[: len(args)], **dict(zip(options, given[len(args) :])))
            return result
        finally:
            buffers.RUNNING.reset(token)
            run.journal.roll_back(optree.tree_iter(result), everything=run.is_abandoned)
            del run.journal
            for loan in loans:
                loan.restore()


def _copies(args: Any) -> list[Any]:
    """Arguments that one attempt may write to. Each plain array among them is a site."""
    count = itertools.count()

    def fresh(x: Any) -> Any:
        if type(x) is np.ndarray:
            return buffers.keep(x.copy("K"), ("argument", next(count)))
        return copy.copy(x) if type(x) is DualArray else x

    return [fresh(x) if type(x) is DualArray else optree.tree_map(fresh, x) for x in args]


def _explain(error: BaseException) -> None:
    """If a derivative was lost under a function that could not be rewritten, say why it could not."""
    lost = next((e for e in (error, error.__cause__) if isinstance(e, LostDerivativeError)), None)
    for frame, _ in traceback.walk_tb(error.__traceback__) if lost else ():
        if lost and not hasattr(lost, "__notes__") and (reason := source.obstacle(frame.f_code)):
            lost.add_note(f"chunkdiff cannot make this change itself in {frame.f_code.co_name}, as {reason}.")


def _identity(f: Any) -> Any:
    """What stays the same about `f` from call to call."""
    while isinstance(f, (MethodType, functools.partial)):
        f = f.__func__ if isinstance(f, MethodType) else f.func
    code = getattr(f, "__code__", None)
    return code if type(code) is CodeType else f if hasattr(f, "__name__") else type(f)


def may_mend(error: Exception) -> bool:
    """Whether `error` may be how a sparse matrix, a cache or compiled code turned down a dual."""
    return isinstance(error, TypeError) or (isinstance(error, ValueError) and "read-only" in str(error))


def rewrite(f: Callable[..., Any]) -> Callable[..., Any]:
    """`f` with its calls rewritten. From now on `current` gives the same for `f`."""
    if type(f) is Rewritten or str(getattr(f, "__globals__", {}).get("__name__")).startswith("chunkdiff."):
        return f
    identity = _identity(f)
    return Rewritten(f, _BUFFER_SITES.setdefault(id(identity), (identity, set()))[1])


def current(f: Callable[..., Any]) -> Callable[..., Any]:
    """`f` as it should run: rewritten if it has needed that before, or would go astray without."""
    identity = f.__code__ if type(f) is FunctionType else _identity(f)
    if (known := _BUFFER_SITES.get(id(identity))) is not None:
        return Rewritten(f, known[1])
    if id(identity) not in _SEARCHED and isinstance(identity, (CodeType, type)):
        if compares_exact_types(f):
            return rewrite(f)
        if len(_SEARCHED) >= _MOST_SEARCHED:
            _SEARCHED.clear()
        _SEARCHED[id(identity)] = identity
    return f
