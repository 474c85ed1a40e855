"""How a residual block stretches its input: the singular values of its Jacobian."""

import numpy as np

import chunkdiff as cd

rng = np.random.default_rng(0)
WIDTH = 16
W1 = rng.normal(size=(4 * WIDTH, WIDTH)) / np.sqrt(WIDTH)
W2 = rng.normal(size=(WIDTH, 4 * WIDTH)) / np.sqrt(4 * WIDTH)
x = rng.normal(size=WIDTH)


def layer_norm(x):
    centred = x - x.mean()
    return centred / np.sqrt(np.mean(centred**2))


def block(x):
    return layer_norm(x + W2 @ np.tanh(W1 @ x))


if __name__ == "__main__":
    stretches = np.linalg.svd(cd.jacobian(block, x), compute_uv=False)
    print("singular values:", np.array2string(stretches, precision=3, suppress_small=True))
    # Layer norm removes a shift and a scale. Only an exact Jacobian shows those two as zeros.
    print(f"rank {np.sum(stretches > 1e-12)} of {WIDTH}: the last two are below {stretches[-2]:.1e}")

    jacobians = cd.compile(block).jacobian(rng.normal(size=(200, WIDTH)), batched=True)
    largest = np.linalg.norm(jacobians, 2, axis=(1, 2))
    print(f"largest stretch at 200 inputs: {largest.min():.2f} to {largest.max():.2f}")
