"""`np.einsum`, as a series of matrix products."""

import functools
import itertools
import math
import string
from collections.abc import Sequence
from typing import Any

import numpy as np

from chunkdiff.face.array import DualArray, Window, unwrap_array, wrap
from chunkdiff.face.functions.arguments import converted
from chunkdiff.face.registry import implements
from chunkdiff.primitives import (
    Transpose,
    Value,
    apply,
    cast,
    gather,
    matmul,
    positions,
    reshape,
    total,
    transpose,
)

Term = tuple[Value, str]  # an operand, with one letter for each axis
_LETTERS = string.ascii_uppercase + string.ascii_lowercase  # in the order of NumPy's integer labels


@implements(np.einsum)
def einsum(*operands: Any, optimize: Any = False, dtype: Any = None, casting: str = "safe") -> Any:
    """`optimize` cannot change the result: the order of the products is always chosen by size."""
    subscripts, arrays = (operands[0], operands[1:]) if isinstance(operands[0], str) else _spelled(operands)
    values = [unwrap_array(a) for a in arrays]
    inputs, output = _parse(subscripts, tuple(len(value.shape) for value in values))
    if len(arrays) == 1 and isinstance(arrays[0], DualArray) and output and set(output) == set(inputs[0]):
        turn = Transpose(tuple(map(inputs[0].index, output)))
        diagonal = Window(functools.partial(np.einsum, subscripts))
        return arrays[0]._view(turn if len(output) == len(inputs[0]) else diagonal)
    dtype = np.result_type(*[value.dtype for value in values]) if dtype is None else np.dtype(dtype)
    sizes = _sizes(values, inputs)
    terms = [_simplified(converted(x, dtype, casting), labels, sizes) for x, labels in zip(values, inputs)]
    while len(terms) > 1:
        i, j = _cheapest_pair(terms, output, sizes) if len(terms) > 2 else (0, 1)
        right, left = terms.pop(j), terms.pop(i)
        terms.append(_contract(left, right, output + "".join(labels for _, labels in terms), sizes))
    result, labels = _summed(terms[0], output)
    return wrap(transpose(result, [labels.index(label) for label in output]))


def _spelled(operands: Sequence[Any]) -> tuple[str, Sequence[Any]]:
    """The subscripts and arrays of a call with lists of integer labels."""
    count = len(operands) // 2 * 2
    words = [
        "".join("..." if i is ... else _LETTERS[i] for i in labels)
        for labels in (*operands[1::2], *operands[count:])
    ]
    return "->".join([",".join(words[: count // 2]), *words[count // 2 :]]), operands[:count:2]


@functools.lru_cache(1024)
def _parse(subscripts: str, ranks: tuple[int, ...]) -> tuple[list[str], str]:
    """The labels of each operand and of the result, with letters in place of ellipses."""
    np.einsum(subscripts, *[np.zeros((1,) * rank) for rank in ranks])  # NumPy checks the notation
    left, arrow, output = subscripts.replace(" ", "").partition("->")
    words = left.split(",")
    hidden = [rank - len(word.replace("...", "")) for word, rank in zip(words, ranks)]
    spare = "".join(letter for letter in _LETTERS if letter not in subscripts)[: max(hidden)]
    if not arrow:
        output = "..." + "".join(letter for letter in _LETTERS if left.count(letter) == 1)
    inputs = [word.replace("...", spare[len(spare) - n :]) for word, n in zip(words, hidden)]
    return inputs, output.replace("...", spare)


def _sizes(values: Sequence[Value], inputs: Sequence[str]) -> dict[str, int]:
    sizes: dict[str, int] = {}
    for value, labels in zip(values, inputs):
        for label, n in zip(labels, value.shape):
            if sizes.setdefault(label, n) == 1:
                sizes[label] = n
            elif n not in (1, sizes[label]):
                raise ValueError(f"einsum: axis {label!r} has lengths {sizes[label]} and {n}")
    return sizes


def _simplified(x: Value, labels: str, sizes: dict[str, int]) -> Term:
    """The term without repeated labels, and without the axes that it is broadcast along."""
    once = "".join(dict.fromkeys(labels))
    if once != labels:
        x = gather(x, np.einsum(f"{labels}->{once}", positions(x.shape)))
    kept = "".join(label for label, n in zip(once, x.shape) if n == sizes[label])
    return reshape(x, tuple(sizes[label] for label in kept)), kept


def _summed(term: Term, needed: str) -> Term:
    x, labels = term
    axes = [i for i, label in enumerate(labels) if label not in needed]
    return (cast(total(x, axes), x.dtype), "".join(filter(needed.__contains__, labels))) if axes else term


def _cheapest_pair(terms: Sequence[Term], output: str, sizes: dict[str, int]) -> tuple[int, int]:
    def growth(pair: tuple[int, int]) -> int:
        needed = output + "".join(labels for k, (_, labels) in enumerate(terms) if k not in pair)
        kept = {label for k in pair for label in terms[k][1] if label in needed}
        return math.prod(sizes[label] for label in kept) - sum(math.prod(terms[k][0].shape) for k in pair)

    return min(itertools.combinations(range(len(terms)), 2), key=growth)


def _contract(left: Term, right: Term, needed: str, sizes: dict[str, int]) -> Term:
    left, right = _summed(left, needed + right[1]), _summed(right, needed + left[1])
    batch = [label for label in left[1] if label in right[1] and label in needed]
    inner = [label for label in left[1] if label not in needed]
    rows = [label for label in left[1] if label not in right[1]]
    columns = [label for label in right[1] if label not in left[1]]

    def matrices(term: Term, *groups: list[str]) -> Value:
        turned = transpose(term[0], [term[1].index(label) for group in (batch, *groups) for label in group])
        groups = (batch, *groups) if batch else groups
        return reshape(turned, tuple(math.prod(sizes[label] for label in group) for group in groups))

    x, y = matrices(left, rows, inner), matrices(right, inner, columns)
    labels = "".join(batch + rows + columns)
    return reshape(
        matmul(x, y) if inner else apply(np.multiply, x, y), tuple(map(sizes.__getitem__, labels))
    ), labels
