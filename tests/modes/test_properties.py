"""Identities that hold for every program, tried on seeded random ones."""

from fractions import Fraction

import numpy as np
import pytest

import chunkdiff as cd
from support import assert_close, complex_step

W = np.random.default_rng(0).normal(size=(6, 6)) / 3
SMOOTH = [
    lambda a, b: a + 0.5 * b,
    lambda a, b: np.sin(a) * b,
    lambda a, b: a / (2 + b * b),
    lambda a, b: np.tanh(W @ a) - b,
    lambda a, b: np.cos(a @ W) * b[2],
    lambda a, b: np.log1p(a * a) - np.mean(b),
    lambda a, b: (1.5 + np.sin(a)) ** np.cos(b),
    lambda a, b: np.concatenate([a[4:], b[:0:-1][:4]]),
    lambda a, b: a[[0, 0, 5, 2, -1, 3]] * np.exp(-b * b),
    lambda a, b: (a.reshape(2, 3).T @ b.reshape(2, 3))[:2].reshape(6),
    lambda a, b: np.sum(np.arctan(a[:, None] * b), axis=0),
    lambda a, b: np.stack([a[i] * b[i - 1] for i in range(6)]),
]
KINKED = [
    lambda a, b: np.where(a > b, np.sqrt(a - b), a * b),
    lambda a, b: np.maximum(a, b) * abs(b),
    lambda a, b: cd.relu(a) * np.max(b),
    lambda a, b: np.arctan2(a, b) + np.hypot(a, b),
]


def random_program(rng, operations):
    steps = [(operations[rng.integers(len(operations))], rng.integers(i + 1)) for i in range(8)]

    def f(x):
        values = [x]
        for operation, other in steps:
            values.append(operation(values[-1], values[other]))
        return values[-1]

    return f


@pytest.mark.parametrize("seed", range(20))
def test_jacobian_is_the_complex_step(bound, seed):
    rng = np.random.default_rng(seed)
    f, x = random_program(rng, SMOOTH), rng.normal(size=6)
    assert_close(bound(f).jacobian(x), complex_step(f, x))


@pytest.mark.parametrize("seed", range(30))
def test_reverse_mode_is_the_transpose_of_forward_mode(bound, seed):
    rng = np.random.default_rng(seed)
    f = bound(random_program(rng, SMOOTH + KINKED))
    x, v, w = rng.normal(size=(3, 6))
    x = np.round(x) if seed % 2 else x  # whole numbers land on kinks and ties
    pushed, pulled = f.jvp(x, v)[1], f.vjp(x, w)[1]
    assert abs(w @ pushed - pulled @ v) <= 1e-12 * (abs(w) @ abs(pushed) + abs(pulled) @ abs(v))


@pytest.mark.parametrize("seed", range(15))
def test_hessian_is_symmetric_and_agrees_with_forward_over_forward(bound, seed):
    rng = np.random.default_rng(seed)
    program = random_program(rng, SMOOTH + KINKED)
    x, v, w = rng.normal(size=(3, 6))

    def f(x):
        return w @ program(x)

    hessian = bound(f).hessian(x)
    assert_close(hessian, hessian.T)
    assert_close(hessian, cd.jacobian(lambda x: cd.jacobian(f, x), x))
    assert_close(bound(f).hvp(x, v), hessian @ v)


def nested(coefficients):
    """A scalar dual whose coefficient i goes with the levels that the bits of i name."""
    half = len(coefficients) // 2
    if not half:
        return coefficients[0]
    return cd.DualArray(nested(coefficients[:half]), nested(coefficients[half:])[..., None])


def flattened(dual, depth):
    return flattened(dual.primal, depth - 1) + flattened(dual.tangent, depth - 1) if depth else [dual.item()]


def exact_quotient(top, bottom):
    """Solves quotient * bottom = top, where the product of two coefficients that share a level is 0."""
    quotient = []
    for i, wanted in enumerate(top):
        known = sum(quotient[j] * bottom[i ^ j] for j in range(i) if j & i == j)
        quotient.append((wanted - known) / bottom[0])
    return quotient


@pytest.mark.parametrize("real", [np.float64, np.float32])
@pytest.mark.parametrize("depth", [1, 2, 3])
def test_nested_quotients_match_exact_fractions(real, depth):
    rng, info = np.random.default_rng(depth), np.finfo(real)
    for _ in range(150 // depth**2):
        reach = int(info.maxexp * rng.choice([0.3, 0.6, 0.99]))
        numbers = rng.uniform(1, 2, (2, 2**depth)) * 2.0 ** rng.integers(-reach, reach, (2, 2**depth))
        numbers[:, 1:] *= rng.choice([-1, 0, 1, 1], (2, 2**depth - 1))
        top, bottom = numbers.astype(real)
        with np.errstate(all="ignore"):
            result = flattened(nested(top) / nested(bottom), depth)
        exact = exact_quotient(*[[Fraction(float(c)) for c in part] for part in (top, bottom)])
        for actual, expected in zip(result, exact, strict=True):
            if abs(expected) > float(info.max):
                assert actual == (np.inf if expected > 0 else -np.inf), (top, bottom)
            else:
                allowed = 256 * Fraction(float(info.eps)) * max(abs(expected), Fraction(float(info.tiny)))
                assert np.isfinite(actual) and abs(Fraction(actual) - expected) <= allowed, (top, bottom)
