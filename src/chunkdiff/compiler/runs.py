"""Serve one call from its records."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from chunkdiff.compiler.arguments import Arguments
from chunkdiff.compiler.paths import Paths
from chunkdiff.compiler.record import Record
from chunkdiff.operators.jobs import SURELY_FITS, check_out, delivered, require_room
from chunkdiff.operators.options import Options
from chunkdiff_kernels.executor.layout import OFF_PATH, STALE

NOTHING: Any = object()


class Served(NamedTuple):
    result: Any = NOTHING
    shortcut: Callable[..., Any] | None = None
    """Serves the next call like this one from its bare arguments, or returns None."""
    record: Record | None = None
    redone: int = 0
    fallbacks: int = 0


def serve(paths: Paths, arguments: Arguments, options: Options) -> Served:
    for record in paths.candidates():
        status, result = _attempt(record, arguments.leaves, paths.operator.main, options)
        if status == STALE:
            paths.drop_stale(record)
            break
        if not status & OFF_PATH:
            paths.promote(record)
            record.hits += 1
            return _served(record, status, result, paths.operator.main, options)
    if (new := paths.record(arguments, options)) is None:
        return Served()
    status, result = _attempt(new, arguments.leaves, paths.operator.main, options)
    return _served(new, status, result, paths.operator.main, options)


def _served(record: Record, status: int, result: Any, main: int, options: Options) -> Served:
    if status:
        return Served(record=record, redone=1)
    if options.out is not None:
        return Served(result, _shortcut_into(record, main), record)
    fits = record.result_bytes < SURELY_FITS
    return Served(result, record.program.shortcut(record.shapes, record.finish) if fits else None, record)


def _attempt(record: Record, leaves: tuple[Any, ...], main: int, options: Options) -> tuple[int, Any]:
    if not record.snapshot.bindings_hold():
        return STALE, None
    arrays = allocate(record, (), leaves, main, options.out)
    status = record.program.run(leaves, arrays, options.progress)
    return status, None if status else finished(record, arrays, main, options)


def allocate(
    record: Record, samples: tuple[int, ...], leaves: tuple[Any, ...], main: int, out: np.ndarray | None
) -> tuple[np.ndarray, ...]:
    """The arrays that the executor fills. `out` is one of them, if it can write there at once."""
    arrays = []
    for i, (shape, dtype) in enumerate(record.shapes):
        shape = samples + shape
        if (
            out is not None
            and record.leaf_outputs[main : main + 1] == [i]
            and _takes(out, shape, dtype, record, leaves)
        ):
            arrays.append(out)
        else:
            require_room(shape, dtype)
            arrays.append(np.empty(shape, dtype))
    return tuple(arrays)


def _takes(out: np.ndarray, shape: Any, dtype: np.dtype, record: Record, leaves: tuple[Any, ...]) -> bool:
    if out.shape != shape or out.dtype != dtype or not out.flags.carray:
        return False
    read = (*leaves, *[live for live, _ in record.snapshot.arrays])
    return not any(type(each) is np.ndarray and np.may_share_memory(each, out) for each in read)


def finished(record: Record, arrays: tuple[np.ndarray, ...], main: int, options: Options) -> Any:
    return with_out(arrays[0] if record.finish is None else record.finish(arrays), main, options)


def with_out(result: Any, main: int, options: Options) -> Any:
    if options.out is None:
        return result
    if not main and not options.has_aux:
        return delivered(result, options.out)
    check_out(options.out, getattr(result[main], "shape", None))
    return (*result[:main], delivered(result[main], options.out), *result[main + 1 :])


def _shortcut_into(record: Record, main: int) -> Callable[..., Any] | None:
    def into(args: tuple[Any, ...], out: Any) -> Any:
        fits = type(out) is np.ndarray and _takes(out, *record.shapes[0], record, args)
        if fits and record.snapshot.bindings_hold() and not record.program.run(args, (out,)):
            record.hits += 1
            return out
        return None

    return into if record.finish is None else None
