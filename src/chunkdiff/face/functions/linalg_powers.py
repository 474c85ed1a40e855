"""Chains of matrix products: powers, `multi_dot`, the exponential and the square root."""

import functools
import math
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from chunkdiff.face.array import plain
from chunkdiff.face.functions.linalg_norms import matrix_norm
from chunkdiff.face.functions.linalg_solve import inv, solve
from chunkdiff.face.functions.linalg_tools import constant, everywhere, eye, floats, matrices
from chunkdiff.face.registry import implements

_MOST_HALVINGS = 64
_PADE = [math.comb(13, k) / math.perm(26, k) for k in range(14)]
_PADE_RADIUS = 4.0  # within this norm the approximant of degree 13, and its derivative, are exact to rounding


@implements(np.linalg.matrix_power)
def matrix_power(a: Any, n: Any) -> Any:
    n, square = operator.index(plain(n, "the exponent of matrix_power")), matrices(a, square=True)
    if n == 0:
        return np.copy(floats(np.broadcast_to(eye(square), square.shape))[0], "C")
    square = inv(square) if n < 0 else square if a.dtype.kind == "f" else a
    result = square
    for bit in bin(abs(n))[3:]:
        result = result @ result @ square if bit == "1" else result @ result
    return result


@implements(np.linalg.multi_dot)
def multi_dot(arrays: Sequence[Any]) -> Any:
    if len(arrays) < 2:
        raise ValueError("multi_dot needs at least two arrays")
    if len(arrays) == 2:
        return np.dot(*arrays)
    ranks = [np.ndim(each) for each in arrays]
    if {*ranks[1:-1]} != {2} or not {ranks[0], ranks[-1]} <= {1, 2}:
        raise np.linalg.LinAlgError("multi_dot takes matrices, with a vector at either end at most")
    sizes = [np.shape(each)[0] if rank == 2 or i else 1 for i, (each, rank) in enumerate(zip(arrays, ranks))]
    sizes.append(np.shape(arrays[-1])[1] if ranks[-1] == 2 else 1)

    @functools.cache
    def cheapest(start: int, stop: int) -> tuple[int, int]:
        """The cost of the product of these arrays, and where to split it."""
        costs = (
            (cheapest(start, k)[0] + cheapest(k, stop)[0] + sizes[start] * sizes[k] * sizes[stop], k)
            for k in range(start + 1, stop)
        )
        return min(costs, default=(0, start))

    def product(start: int, stop: int) -> Any:
        split = cheapest(start, stop)[1]
        return arrays[start] if split == start else np.matmul(product(start, split), product(split, stop))

    return product(0, len(arrays))


def _halvings(a: Any) -> Any:
    """How often to halve each matrix. Norms of powers, unlike that of `a`, spare one with a large corner."""
    size = matrix_norm(a, ord=1, keepdims=True)
    unit = a / np.where(size == 0, 1, size)
    second = unit @ unit
    fourth = second @ second
    roots = [
        matrix_norm(power, ord=1, keepdims=True) ** (1 / k)
        for k, power in ((4, fourth), (6, fourth @ second))
    ]
    count = np.ceil(np.log2(np.maximum(size * np.maximum(*roots) / _PADE_RADIUS, 1)))
    return np.where(np.isfinite(count), count, 0)


def expm(A: Any) -> Any:
    """By scaling, a Padé approximant and squaring, each step of which has its own derivative."""
    (a,) = floats(A)
    if a.size == 1:
        return np.exp(a if a.ndim > 1 else np.reshape(a, (1, 1)))
    a = matrices(a, square=True)
    halvings = _halvings(constant(a))
    a = a * np.exp2(-halvings)
    a2 = a @ a
    a4 = a2 @ a2
    a6 = a4 @ a2

    def in_even_powers(c: Sequence[float]) -> Any:
        return a6 @ (c[6] * a6 + c[5] * a4 + c[4] * a2) + c[3] * a6 + c[2] * a4 + c[1] * a2 + c[0] * eye(a)

    even, odd = in_even_powers(_PADE[::2]), a @ in_even_powers(_PADE[1::2])
    result = solve(even - odd, even + odd)
    for done in range(plain(np.max(halvings).astype(int))):
        result = result @ result if a.ndim == 2 else np.where(halvings > done, result @ result, result)
    return result


def sqrtm(A: Any) -> Any:
    """By the Denman-Beavers iteration, carried on until its derivatives have settled too."""
    a = matrices(A, square=True)
    scale = matrix_norm(constant(a), ord=1, keepdims=True)
    root, inverse_root, settled = a / scale, eye(a), 0
    for _ in range(_MOST_HALVINGS):
        gap = abs(constant(root) @ constant(inverse_root) - eye(a))
        settled += everywhere(gap < np.finfo(a.dtype).eps ** 0.25)
        if settled == 5:
            return root * np.sqrt(scale)
        root, inverse_root = (root + inv(inverse_root)) / 2, (inverse_root + inv(root)) / 2
    raise ValueError("sqrtm of a dual needs a matrix with no eigenvalue that is negative or 0")
