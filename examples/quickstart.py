"""The Jacobian of a layer written in plain NumPy, checked against finite differences, and timed."""

import numpy as np

import chunkdiff as cd

rng = np.random.default_rng(0)
W, b, x = rng.normal(size=(32, 64)) / 8, rng.normal(size=32), rng.normal(size=64)


def layer(x):
    return np.tanh(W @ x + b)


if __name__ == "__main__":
    J = cd.jacobian(layer, x)
    print(f"The Jacobian of tanh(W @ x + b), of shape {J.shape}:")
    print(np.array2string(J, precision=4, suppress_small=True), end="\n\n")
    print(cd.check(layer, x), end="\n\n")
    print(cd.compare(layer, x))
