"""Which inputs each output of a graph reaches.

Node 0 is nothing, nodes 1 to `inputs` are the inputs, and the outputs come last. Node i depends on
the earlier nodes `pool[starts[i]:stops[i]]`.

A set for every node would be quadratic for `x - mean(x)` or a running sum, and a search from every
output would be quadratic where many share a deep graph. So only the nodes that several others share
get a list, and a long list is referred to, not copied, until an output needs it.
"""

from typing import Any

import numpy as np

from chunkdiff_kernels.native.jit import helper, kernel

_SHORT = 32
_ANY_LENGTH = 1 << 62


@kernel
def find_owners(pool: np.ndarray, starts: np.ndarray, stops: np.ndarray, owners: np.ndarray) -> None:
    """A node's owner is the one listed node through which it is used; itself if there are several; else 0.

    The outputs own themselves on entry.
    """
    for node in range(len(owners) - 1, 0, -1):
        owner = owners[node]
        if owner:
            for edge in range(starts[node], stops[node]):
                child = pool[edge]
                owners[child] = owner if owners[child] == 0 or owners[child] == owner else child


@helper
def _list_children(node: int, longest: int, stamp: int, graph: Any, inputs: int, end: int) -> tuple[int, int]:
    """Write at `end` the inputs below `node`, and the listed nodes longer than `longest` that hide the rest.

    Returns the new end, and a bound on the work of expanding those nodes too.
    """
    pool, starts, stops, owners, costs, seen, stack = graph
    stack[0], depth, cost = node, 1, 0
    while depth:
        depth -= 1
        parent = stack[depth]
        for edge in range(starts[parent], stops[parent]):
            child = pool[edge]
            if child == 0 or seen[child] == stamp:
                continue
            seen[child] = stamp
            if child > inputs and (owners[child] != child or stops[child] - starts[child] <= longest):
                stack[depth] = child
                depth += 1
            else:
                pool[end] = child
                end += 1
                cost += 1 + costs[child]
    return end, cost


@kernel
def list_reached(graph: Any, inputs: int, first_output: int, node: int, end: int) -> tuple[int, int]:
    """List the nodes from `node` on, into the pool from `end` on. Returns where it stopped for want of room.

    `graph` is (pool, starts, stops, owners, costs, seen, stack), of which the last three start as zeros.
    The lists of the outputs hold inputs only, and follow one another.
    """
    pool, starts, stops, owners, costs = graph[:5]
    while node < len(owners) and end + len(owners) <= len(pool):
        if owners[node] == node:
            longest = _SHORT if node < first_output else _ANY_LENGTH
            stop, cost = _list_children(node, longest, node, graph, inputs, end)
            if stop - end > _SHORT and cost > 2 * inputs:  # the inputs themselves are sure to be fewer
                stop, cost = _list_children(node, _ANY_LENGTH, -node, graph, inputs, end)
            starts[node], stops[node], costs[node] = end, stop, cost
            end = stop
        node += 1
    return node, end
