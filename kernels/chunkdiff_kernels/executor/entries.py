"""The two ways in which Python enters the executor. Both skip numba's dispatch."""

import functools
from typing import Any

from numba import int64

from chunkdiff_kernels.executor.run import run_program
from chunkdiff_kernels.native import memory as M
from chunkdiff_kernels.native.jit import kernel

# The words of an order. EMPTY is `np.empty`, and SHAPES a tuple of its arguments for each result.
PROGRAM, EMPTY, SHAPES, IS_SINGLE, NONE, HITS = range(6)
STACK_BYTES = 1 << 16
_STACK_WORDS = STACK_BYTES // 8 + 8


def _execute(program: int, arguments: Any, results: Any, scratch: int, board: int) -> Any:
    return run_program(program, M.address_of(arguments), M.address_of(results), scratch, board)


def _serve_small(address: int, arguments: Any) -> Any:
    order = M.words(address)
    count = M.tuple_length(order[SHAPES])
    results = M.new_tuple(count)
    for i in range(count if results else 0):
        M.tuple_items(results)[i] = M.call_object(order[EMPTY], M.tuple_item(order[SHAPES], i))
        if not M.tuple_item(results, i):
            M.drop(results)
            return M.object_at(0)
    if not results:
        return M.object_at(0)
    if run_program(order[PROGRAM], M.address_of(arguments), results, (M.stack(_STACK_WORDS) + 63) & -64, 0):
        answer = order[NONE]
    else:
        answer = M.tuple_item(results, 0) if order[IS_SINGLE] else results
        M.words(order[HITS])[0] += 1
    M.keep(answer)
    M.drop(results)
    return M.object_at(answer)


@functools.cache
def executor() -> Any:
    """`run_program`, on the tuples themselves."""
    return kernel(_execute, nogil=False).compile((int64, M.ANY_OBJECT, M.ANY_OBJECT, int64, int64))


@functools.cache
def small_executor() -> Any:
    """Takes an order and the arguments, and gives new results, or None. Its scratch memory is the stack."""
    return kernel(_serve_small, nogil=False).compile((int64, M.ANY_OBJECT))
