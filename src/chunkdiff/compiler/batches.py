"""Serve a batch: all rows in one native call, then those on other paths from other records."""

import dataclasses
import functools
import itertools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import optree

from chunkdiff.compiler import runs
from chunkdiff.compiler.arguments import Arguments, packed
from chunkdiff.compiler.paths import Paths
from chunkdiff.compiler.record import Record
from chunkdiff.compiler.runs import Served
from chunkdiff.operators.batches import Batch, in_parts, one_by_one
from chunkdiff.operators.jobs import SURELY_FITS
from chunkdiff.operators.options import Options
from chunkdiff.operators.table import Operator
from chunkdiff_kernels.executor.layout import OFF_PATH, STALE


def serve(paths: Paths, arguments: Arguments, options: Options) -> Served:
    size = len(arguments.leaves[arguments.mapped.index(True)])
    waiting, records, main = np.arange(size), list(paths.records), paths.operator.main
    done: list[tuple[np.ndarray, Any]] = []
    troubled = waiting[:0]
    while waiting.size:
        part = arguments if waiting.size == size else arguments._replace(leaves=arguments.sample(waiting))
        is_new = not records
        record = paths.record(part, options) if is_new else records.pop(0)
        if record is None:
            break
        out = options.out if waiting.size == size else None
        arrays, flags = (
            runs.allocate(record, waiting.shape, part.leaves, main, out),
            np.zeros(waiting.size, np.uint8),
        )
        program = record.program_for(waiting.size)
        status = (
            program.run(tuple(map(packed, part.leaves)), (*arrays, flags), options.progress)
            if record.snapshot.bindings_hold()
            else STALE
        )
        if status:
            paths.drop_stale(record)
            records = []
            continue
        result: Any = arrays[0] if record.finish is None else record.finish(arrays)
        if waiting.size == size and not np.count_nonzero(flags):
            paths.promote(record)
            shortcut = _shortcut(record, arguments.mapped.index(True)) if out is None else None
            return Served(runs.with_out(result, main, options), shortcut, record)
        off_path = flags & OFF_PATH != 0
        off_path[0] &= not is_new  # it was recorded on this row, so only rounding can differ
        record.hits += int(np.count_nonzero(flags == 0))
        if not flags.all():
            done.append(
                (waiting[flags == 0], optree.tree_map(lambda leaf, flags=flags: leaf[flags == 0], result))
            )
        troubled, waiting = np.append(troubled, waiting[(flags != 0) & ~off_path]), waiting[off_path]
    if not done:
        return Served(redone=troubled.size * (not waiting.size))
    left = np.append(troubled, waiting)
    if left.size:
        done.append((left, _direct(paths, arguments._replace(leaves=arguments.sample(left)), options)))
    try:
        order = np.argsort(np.concatenate([rows for rows, _ in done]))
        result = optree.tree_map(
            lambda *leaves: np.concatenate(leaves)[order], *[result for _, result in done]
        )
    except ValueError:  # the paths' results do not match, which direct mode reports
        return Served(redone=size)
    return Served(runs.with_out(result, main, options), redone=troubled.size, fallbacks=int(waiting.size > 0))


def _direct(paths: Paths, arguments: Arguments, options: Options) -> Any:
    args = arguments.rebuilt(arguments.leaves)
    return one_by_one(
        functools.partial(paths.operator.compute, paths.f), options, paths.operator.batch(args, options)
    )


def _shortcut(record: Record, mapped: int) -> Callable[..., Any]:
    @functools.lru_cache(8)
    def for_size(size: int) -> tuple[Any, Any]:
        fits = 0 < size * max(record.result_bytes, 1) < SURELY_FITS
        return record.program_for(size) if fits else None, [
            ((size, *shape), dtype) for shape, dtype in record.shapes
        ]

    def shortcut(args: tuple[Any, ...]) -> Any:
        if len(args) <= mapped or type(args[mapped]) is not np.ndarray or not args[mapped].ndim:
            return None
        program, shapes = for_size(size := len(args[mapped]))
        if program is None or (program.other_change and program.other_change()):
            return None
        arrays, flags = tuple(itertools.starmap(np.empty, shapes)), np.zeros(size, np.uint8)
        if program.run(args, (*arrays, flags)) or np.count_nonzero(flags):
            return None
        record.hits += size
        return arrays[0] if record.finish is None else record.finish(arrays)

    return shortcut


def on_executor(fast: Any, operator: Operator, args: Sequence[Any], options: Options) -> Any:
    """Workers take parts of a batch, each compiling for itself. Passes are spread by direct mode."""
    if options.batched is False:
        return operator.direct(fast.function, args, options)
    local = dataclasses.replace(options, out=None, executor=None, progress=False)
    keywords = {name: getattr(local, name) for name in operator.keywords}
    work = functools.partial(_part, fast, operator.name, keywords)
    return in_parts(work, operator.batch(args, options), options, 1, operator.main)


def _part(fast: Any, name: str, keywords: dict[str, Any], batch: Batch) -> Any:
    return getattr(fast, name)(*batch.args, **keywords)
