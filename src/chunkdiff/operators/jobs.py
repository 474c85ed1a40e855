"""Long jobs: a progress bar, other people's executors, and limits on threads and memory."""

import concurrent.futures
import contextlib
import functools
import math
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np

from chunkdiff.face.array import DualArray
from chunkdiff.operators.options import Options

SURELY_FITS = 1 << 28  # bytes; asking the system costs more than a small Jacobian
_IN_FLIGHT = 64
NO_OUT_FOR_DUALS = "out= cannot hold the derivatives of an enclosing operator; use the returned array"


@contextlib.contextmanager
def progress_bar(options: Options, total: int, unit: str) -> Iterator[Callable[[int], Any]]:
    """Gives the function that reports work done."""
    if not options.progress:
        yield lambda done: None
        return
    from tqdm.auto import tqdm  # slow to load, and rarely needed

    with tqdm(total=total, unit=unit) as bar:
        yield bar.update


def each_result(work: Callable[[Any], Any], tasks: Iterable[Any], options: Options) -> Iterator[Any]:
    """`work` of each task, in order, on the executor if there is one. A failure cancels the rest."""
    if options.executor is None:
        yield from map(work, tasks)
        return
    futures: list[concurrent.futures.Future[Any]] = []
    try:
        for task in tasks:
            futures.append(options.executor.submit(work, task))
            if len(futures) == _IN_FLIGHT:  # finished results wait in memory until they are taken
                yield futures.pop(0).result()
        while futures:
            yield futures.pop(0).result()
    finally:
        for future in futures:
            future.cancel()


@functools.cache
def blas() -> Any:
    """The BLAS libraries that NumPy and SciPy have loaded."""
    import threadpoolctl

    return threadpoolctl.ThreadpoolController().select(user_api="blas")


def require_room(shape: tuple[int, ...], dtype: np.dtype) -> None:
    size = math.prod(shape) * dtype.itemsize
    if size < SURELY_FITS:
        return
    import psutil

    available = psutil.virtual_memory().available
    if size > available:
        raise MemoryError(
            f"a dense result of shape {shape} needs {size / 1e9:,.1f} GB, "
            f"and {available / 1e9:,.1f} GB is free; "
            "pass out= a np.memmap, or use sparse_jacobian, or jvp for products with it"
        )


def destination(shape: tuple[int, ...], dtype: np.dtype, out: np.ndarray | None) -> np.ndarray:
    """An array to fill, of `shape`: a view of `out` if that can be, else a new one."""
    if out is not None and out.size == math.prod(shape) and out.flags.c_contiguous and out.dtype == dtype:
        return np.asarray(out).reshape(shape)
    require_room(shape, dtype)
    return np.empty(shape, dtype)


def check_out(out: np.ndarray | None, shape: tuple[int, ...] | None) -> None:
    """`shape` is the result's, or None if the result is a tree."""
    if out is not None and out.shape != shape:
        result = "is a tree of arrays" if shape is None else f"has shape {shape}"
        raise ValueError(f"out has shape {out.shape}, but the result {result}")


def delivered(result: Any, out: np.ndarray | None) -> Any:
    """`out`, holding `result`; or `result` if there is no `out`."""
    if out is None:
        return result
    if isinstance(result, DualArray):
        raise TypeError(NO_OUT_FOR_DUALS)
    check_out(out, getattr(result, "shape", None))
    if not np.may_share_memory(result, out):
        out[...] = result
    return out
