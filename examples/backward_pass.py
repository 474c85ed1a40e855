"""Check a hand-written backward pass, and catch a slip that is too small for finite differences."""

import numpy as np

import chunkdiff as cd

EPSILON = 1e-10
x = np.random.default_rng(0).normal(size=(2, 4))


def rms_norm(x):
    return x / np.sqrt(np.mean(x * x, axis=-1, keepdims=True) + EPSILON)


def backward(x, upstream, epsilon=EPSILON):
    size = np.sqrt(np.mean(x * x, axis=-1, keepdims=True) + epsilon)
    y = x / size
    return (upstream - y * np.mean(upstream * y, axis=-1, keepdims=True)) / size


if __name__ == "__main__":
    right = cd.check(rms_norm, x, vjp=backward)
    print(right)

    print("\nWith epsilon forgotten:")
    wrong = cd.check(rms_norm, x, vjp=lambda x, upstream: backward(x, upstream, epsilon=0))
    print(wrong)
