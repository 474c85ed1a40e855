"""Views and writes mean what they mean in NumPy."""

import numpy as np
import pytest

import chunkdiff as cd
from support import MODES, assert_close, complex_step, jacobian_in


def through_a_view(x, y):
    tail = y[1:]
    tail *= x[0]


def overlapping(x, y):
    y[1:] *= y[:-1]


def by_itself(x, y):
    y *= y


def on_a_copy(x, y):
    z = y + 1
    z *= 10


def swapping(x, y):
    y[0], y[1] = y[1], y[0]


def by_mask(x, y):
    y[x > 2.5] = 7


def unbuffered(x, y):
    np.add.at(y, [0, 1, 0], x * x)


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize(
    ("update", "expected"),
    [
        (through_a_view, [[1, 0, 0], [3, 2, 0], [5, 0, 2]]),
        (overlapping, [[1, 0, 0], [3, 2, 0], [0, 5, 3]]),
        (by_itself, np.diag([4, 6, 10])),
        (on_a_copy, np.eye(3)),
        (swapping, [[0, 1, 0], [1, 0, 0], [0, 0, 1]]),
        (by_mask, np.diag([1, 0, 0])),
        (unbuffered, [[5, 0, 10], [0, 7, 0], [0, 0, 1]]),
    ],
)
def test_updates(update, expected, mode):
    def f(x):
        y = x * 1.0
        update(x, y)
        return y

    assert_close(jacobian_in(mode, f, np.array([2.0, 3.0, 5.0])), expected)


def random_key(rng, shape):
    def part(n):
        if rng.random() < 0.2:
            return int(rng.integers(-n, n))
        start = int(rng.integers(n))
        return slice(start if rng.random() < 0.5 else None, None, [1, 1, 2, -1][rng.integers(4)])

    return (*map(part, shape[: rng.integers(len(shape) + 1)]), ...)


def fitted(rng, source, shape):
    """Entries of `source` in `shape`: a view if its size allows."""
    if rng.random() < 0.2:
        return source[(0,) * source.ndim]
    return source.reshape(shape) if source.size == np.prod(shape) else np.resize(source, shape)


def assign(rng, a, b):
    key = random_key(rng, a.shape)
    a[key] = fitted(rng, b, a[key].shape)


def assign_entry(rng, a, b):
    a[tuple(map(int, rng.integers(a.shape)))] *= np.cos(b[tuple(map(int, rng.integers(b.shape)))])


def assign_fancy(rng, a, b):
    rows = rng.permutation(len(a))[:2]
    a[rows] += fitted(rng, b, a[rows].shape)


def assign_masked(rng, a, b):
    a[rng.random(a.shape) < 0.4] = b.mean() if rng.random() < 0.5 else 0.5


def add_in_place(rng, a, b):
    a += fitted(rng, b, a.shape)


def with_out(rng, a, b):
    np.multiply(a, np.sin(fitted(rng, b, a.shape)), out=a, where=rng.random(a.shape) < 0.7)


def at(rng, a, b):
    rows = rng.integers(len(a), size=3)
    (np.add, np.multiply)[rng.integers(2)].at(a, rows, np.cos(fitted(rng, b, a[rows].shape)))


def flat(rng, a, b):
    a.flat[:: rng.integers(1, 4)] = b.flatten()


STEPS = [
    *[lambda rng, a, b: a[random_key(rng, a.shape)]] * 3,
    lambda rng, a, b: a.T,
    lambda rng, a, b: a.transpose(rng.permutation(a.ndim)),
    lambda rng, a, b: a.reshape(a.shape[::-1], order="CFA"[rng.integers(3)]),
    lambda rng, a, b: a.ravel("CFAK"[rng.integers(4)]),
    lambda rng, a, b: a.copy("CFAK"[rng.integers(4)]),
    lambda rng, a, b: np.squeeze(a[:, None]),
    lambda rng, a, b: np.flip(a),
    lambda rng, a, b: np.sin(a),
    lambda rng, a, b: a * np.cos(fitted(rng, b, a.shape)),
    lambda rng, a, b: np.zeros_like(a),
    lambda rng, a, b: a[rng.integers(len(a), size=2)],
    lambda rng, a, b: np.concatenate([a, a])[1:],
    lambda rng, a, b: np.cumsum(a, -1),
    lambda rng, a, b: np.roll(a, 1, 0),
    *[assign, assign, assign_entry, assign_fancy, assign_masked, add_in_place, with_out, at, flat],
]


def random_program(seed):
    """A function that makes the same random views, copies and writes on each call, and returns them all."""

    def f(x):
        rng = np.random.default_rng(seed)
        arrays = [x.reshape(2, 3, 2) * 1.0]
        for _ in range(16):
            a, b = (arrays[rng.integers(len(arrays))] for _ in range(2))
            new = STEPS[rng.integers(len(STEPS))](rng, a, b)
            if new is not None and new.ndim:
                arrays.append(new)
        return np.concatenate(arrays, axis=None)

    return f


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("seed", [*range(50), 79, 952])  # the last two depend on layouts
def test_random_programs(seed, mode):
    program, rng = random_program(seed), np.random.default_rng(seed)
    x = rng.uniform(-1, 1, 12)
    mixing = rng.normal(size=(3, program(x).size))
    assert_close(cd.jvp(program, x, x)[0], program(x))

    def f(x):
        return mixing @ program(x)

    assert_close(jacobian_in(mode, f, x), complex_step(f, x))
