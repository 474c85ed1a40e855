"""Lower what the executor has no loop for: to a generalised ufunc, or else to a call back into Python."""

import _thread
import ctypes
import functools
import re
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from chunkdiff.compiler.lowering.instructions import Code, Instruction, Loop, numpy_loop
from chunkdiff.compiler.lowering.views import View, array_at
from chunkdiff.modes.recording import Node
from chunkdiff_kernels.executor.layout import OUT_OF_RANGE
from chunkdiff_kernels.executor.searches import Search, search_loop

_WORDS = ctypes.POINTER(ctypes.c_int64)
_LOOP = ctypes.CFUNCTYPE(None, _WORDS, _WORDS, _WORDS, ctypes.c_int64)

Operand = tuple[Node, View]


def call_gufunc(code: Code, gufunc: Any, operands: Sequence[Operand], samples: int) -> bool:
    """Whether `gufunc` has a loop for `operands`, the last of which are its results."""
    is_search, nodes = type(gufunc) is Search, [node for node, _ in operands]
    loop = _search(gufunc, nodes) if is_search else numpy_loop(gufunc, tuple(node.dtype for node in nodes))
    if loop is None:
        return False
    cores = [re.findall(r"\w+", group) for group in re.findall(r"\((.*?)\)", gufunc.signature)]
    sizes: dict[str, int] = {}
    steps: list[int] = []
    outer: tuple[int, ...] = ()
    views = []
    for (node, view), names in zip(operands, cores, strict=True):
        split = len(node.shape) - len(names)
        sizes.update(zip(names, node.shape[split:]))
        steps += view.strides[split:-1]
        views.append(view.strided((*view.strides[:split], view.strides[-1])))
        outer = (*node.shape[:split], samples)
    if not is_search:
        loop, code.calls_blas = loop._replace(cost=200 + max(sizes.values(), default=1) ** 3 / 4), True
    padded, written = [view.padded(len(outer)) for view in views], range(gufunc.nin, len(operands))
    code.add(Instruction(loop, outer, padded, written, False, tuple(sizes.values()), tuple(steps)))
    return True


def _search(search: Search, nodes: Sequence[Node]) -> Loop | None:
    dtype, length = nodes[0].dtype, nodes[0].shape[-1]
    if dtype.char not in "df" or nodes[-2].dtype != dtype or length > search.longest:
        return None
    return Loop(search_loop(search, dtype).address, axes=1, cost=20 if search.nin > 1 else 2 * length)


def call_python(
    code: Code,
    function: Callable[..., Any],
    args: Sequence[Operand],
    results: Sequence[Operand],
    samples: int,
) -> None:
    """`function` takes plain arrays and returns a tuple of them."""
    forms = [(node.shape, view.strides[:-1], node.dtype) for node, view in (*args, *results)]
    count, status = len(args), len(forms)

    @functools.lru_cache(256)  # scratch memory stays where it is, and making these is slow
    def operand(i: int, address: int) -> np.ndarray:
        return array_at(address, *forms[i])

    @np.errstate(all="ignore")
    def run(pointers: Any, sizes: Any, steps: Any, data: int) -> None:
        for sample in range(sizes[0]):
            arrays = [operand(i, pointers[i] + sample * steps[i]) for i in range(status)]
            try:
                values = function(*[array.copy()[()] for array in arrays[:count]])
                for array, value in zip(arrays[count:], values, strict=True):
                    if value.shape != array.shape or value.dtype != array.dtype:
                        raise ValueError
                    array[...] = value
            except BaseException as error:  # none can pass through the executor; direct mode meets it again
                ctypes.c_uint8.from_address(pointers[status] + sample * steps[status]).value |= OUT_OF_RANGE
                if isinstance(error, KeyboardInterrupt):
                    _thread.interrupt_main()
                    return

    callback = _LOOP(run)
    loop = Loop(ctypes.cast(callback, ctypes.c_void_p).value or 0, axes=1, cost=0, owner=callback)
    views = [view.strided(view.strides[-1:]) for _, view in (*args, *results)]
    code.add(Instruction(loop, (samples,), [*views, code.status(1)], range(count, status), False))
