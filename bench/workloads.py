"""Workloads: a model with its fixed sizes and data. Add to them; never change or remove one.

    f, x = CORE["GELU MLP 16-32-16"].function(), CORE["GELU MLP 16-32-16"].x

To add a set, write its models, and put `named(Workload(...), ...)` in `SETS`. Then
`python -m bench --set NAME` runs the suites direct, compiled, calls, first-call and wide on it.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from bench import models, more_models


@dataclass(frozen=True, eq=False)
class Workload:
    name: str
    model: Callable
    x: np.ndarray
    weights: tuple = ()
    # (m, k, n) of each product that a forward-mode Jacobian meets after its tangents turn dense.
    products: tuple = ()
    # "scalar" marks scalar-style code, "casadi" what CasADi also runs, and "special" a model
    # whose `xp` is `scipy.special`.
    tags: tuple = ()

    def function(self, xp=np, convert=np.asarray):
        """A new `f(x)` that captures the weights."""
        model, weights = self.model, tuple(map(convert, self.weights))
        return lambda x: model(xp, x, *weights)

    def function_of_weights(self, xp=np):
        """A new `f(x, *weights)` that captures no array."""
        model = self.model
        return lambda x, *weights: model(xp, x, *weights)

    def astype(self, dtype):
        return replace(self, x=self.x.astype(dtype), weights=tuple(w.astype(dtype) for w in self.weights))


def named(*workloads):
    return {workload.name: workload for workload in workloads}


def normal(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).standard_normal(shape)


def parameters(*shapes):
    """Independent arrays, scaled so that activations stay near 1."""
    return tuple(normal(*shape, seed=i + 1) / max(shape) ** 0.5 for i, shape in enumerate(shapes))


def dense(n):
    return Workload(f"dense {n}", models.dense, normal(n), parameters((n, n), (n,)))


def tanh_mlp(n):
    weights = parameters(*[(n, n), (n,)] * 3)
    return Workload(f"tanh MLP {n}-{n}-{n}-{n}", models.tanh_mlp, normal(n), weights, ((n, n, n),) * 2)


def gelu_mlp(n):
    weights = parameters((2 * n, n), (2 * n,), (n, 2 * n), (n,))
    return Workload(f"GELU MLP {n}-{2 * n}-{n}", models.gelu_mlp, normal(n), weights, ((n, 2 * n, n),))


def transformer_block(tokens, d):
    norm = (1 + 0.1 * normal(d, seed=1), 0.1 * normal(d, seed=2))
    mixing, feed_forward = parameters(*[(d, d)] * 4), parameters((d, 4 * d), (4 * d,), (4 * d, d), (d,))
    rows = tokens * tokens * d
    products = ((rows, tokens, d), (rows, d, d), (rows, d, 4 * d), (rows, 4 * d, d))
    weights = (*norm, *mixing, *norm, *feed_forward)
    name = f"transformer block {tokens}x{d}"
    return Workload(name, models.transformer_block, normal(tokens, d), weights, products)


def curve_fit(model, points, p):
    data = (np.linspace(0, 10, points), normal(points))
    return Workload(f"curve fit {points:,}x{len(p)}", model, np.array(p), data)


def stencil_1d(n):
    return Workload(f"stencil 1-D {n:,}", models.reaction_diffusion, normal(n), tags=("casadi",))


def stencil_2d(side):
    return Workload(f"stencil 2-D {side}x{side}", models.bratu, normal(side * side), tags=("casadi",))


def rosenbrock(n):
    return Workload(f"Rosenbrock {n:,}", models.rosenbrock, normal(n))


def flat_weights(d):
    return normal(2 * d * d + 10 * d + 4) / d**0.5


def mlp_loss(d, samples):
    data = (normal(samples, d), normal(samples, 4))
    return Workload(f"MLP loss {d}-{2 * d}-4, {samples} samples", models.mlp_loss, flat_weights(d), data)


def batch(workload, size):
    samples = workload.x * (1 + 0.1 * normal(size, *workload.x.shape, seed=7))
    return replace(workload, name=f"{workload.name}, B = {size:,}", x=samples.astype(workload.x.dtype))


def squared_norm(workload):
    model = workload.model
    return replace(workload, model=lambda xp, *args: xp.sum(model(xp, *args) ** 2))


def along_ray(workload):
    """The workload at `t * x`, as a function of the scalar `t`."""
    model, x = workload.model, workload.x
    return Workload(
        workload.name,
        lambda xp, t, x, *rest: model(xp, t * x, *rest),
        np.ones((), x.dtype),
        (x, *workload.weights),
    )


CORE = named(
    dense(8),
    dense(128),
    tanh_mlp(8),
    tanh_mlp(32),
    gelu_mlp(16),
    gelu_mlp(64),
    gelu_mlp(256),
    Workload("layer norm 64", models.layer_norm, normal(64), parameters((64,), (64,))),
    Workload("softmax 32", models.softmax, normal(32)),
    Workload("LSTM cell 32", models.lstm_cell, normal(96), parameters((128, 32), (128, 32), (128,))),
    Workload("convolution 10x10x4", models.convolution, normal(10, 10, 4), parameters((3, 3, 4, 8), (8,))),
    Workload(
        "attention 8x16", models.attention, normal(8, 16), parameters(*[(16, 16)] * 3), ((1024, 8, 16),)
    ),
    transformer_block(8, 16),
    transformer_block(16, 32),
    Workload("by weights 8-16-4, 32 samples", models.mlp_of_weights, flat_weights(8), (normal(32, 8),)),
    curve_fit(models.decay_residuals, 100, [2.0, 0.4, 0.5]),
    curve_fit(models.peak_residuals, 20_000, [0.5, 0.1, 2.0, 3.0, 0.8, 1.5, 7.0, 1.2]),
    curve_fit(models.oscillation_residuals, 50_000, [2.0, 0.3, 3.0, 0.5]),
    stencil_1d(200),
    stencil_2d(20),
    Workload(
        "ODE stepper", models.lorenz_stepper, np.array([1, 2, 20, 10, 28, 8 / 3]), tags=("scalar", "casadi")
    ),
)

FRESH = named(
    Workload("GRU 8 steps of 8 to 16", more_models.gru_sequence, normal(8, 8), parameters((48, 8), (48, 16))),
    Workload("gravity, 24 bodies", more_models.gravity, normal(24, 3), (1 + normal(24) ** 2,)),
    Workload("robot arm, 7 joints", more_models.robot_arm, normal(7), (normal(7, 3, 4, 4) / 3,)),
    Workload("mixture 2,000x12", more_models.mixture_log_densities, normal(12) / 2, (normal(2_000),)),
    Workload(
        "reprojection 500x9",
        more_models.reprojection,
        np.array([0.1, -0.2, 0.3, 0.5, 0.2, 9, 500, 0.01, 0.001]),
        (normal(500, 3),),
    ),
)

BROAD = named(
    Workload("kinetics 6", more_models.kinetics, 1 + normal(6) ** 2, tags=("scalar",)),
    Workload("rigid body 10", more_models.rigid_body, normal(10), tags=("scalar",)),
    Workload("oscillators 64", more_models.oscillators, normal(64), parameters((64, 64))),
    Workload("power flow, 57 buses", more_models.power_flow, normal(114), parameters((57, 57), (57, 57))),
    Workload("upwind Burgers 500", more_models.upwind_burgers, normal(500)),
    Workload(
        "graph convolution 20x6",
        more_models.graph_convolution,
        normal(20, 6),
        parameters((20, 20), (6, 12), (12, 4)),
    ),
    Workload(
        "yield curve 360x6",
        more_models.yield_curve,
        np.array([4, -2, 1, 2, 1.5, 9.0]),
        (np.arange(1, 361) / 12,),
    ),
    Workload("coupling flow 24", more_models.coupling_flow, normal(24), parameters((4, 48, 12), (4, 24, 48))),
    Workload("epidemic, 16 groups", more_models.epidemic, 1 + normal(64) ** 2, (normal(16, 16) ** 2,)),
    Workload(
        "gated layer 6x48", more_models.gated_layer, normal(6, 48), parameters((48, 96), (48, 96), (96, 48))
    ),
)

SETS = {"core": CORE, "fresh": FRESH, "broad": BROAD}

# Those whose Jacobians are small enough to take ten thousand at a time.
SMALL = [
    CORE[name]
    for name in (
        "dense 8",
        "tanh MLP 8-8-8-8",
        "GELU MLP 16-32-16",
        "softmax 32",
        "curve fit 100x3",
        "ODE stepper",
    )
]

LOSSES = named(
    rosenbrock(100),
    rosenbrock(1_000),
    mlp_loss(4, 32),
    mlp_loss(8, 128),
    Workload(
        "log-likelihood 1,000x20",
        models.logistic_log_likelihood,
        normal(20) / 4,
        (normal(1_000, 20), (normal(1_000) > 0).astype(float)),
    ),
)


def positive_definite(xp, A):
    return A @ A.T + xp.eye(len(A))


def special(name, model):
    return Workload(f"{name} 64", model, np.linspace(0.05, 0.95, 64), tags=("special",))


MATRIX, GRID = normal(8, 8) / 3, np.linspace(-4, 4, 64)
FAMILIES = named(
    Workload("cumsum 128", lambda xp, x: xp.cumsum(x * x), normal(128)),
    Workload("cumprod 128", lambda xp, x: xp.cumprod(1 + 0.1 * x), normal(128)),
    Workload("prod 16x8", lambda xp, x: xp.prod(x, axis=1), normal(16, 8)),
    Workload("sort 128", lambda xp, x: xp.sort(x), normal(128)),
    Workload("interp 64 to 256", lambda xp, y, at, t: xp.interp(at, t, y), normal(64), (normal(256), GRID)),
    Workload("convolve 128 by 9", lambda xp, x, k: xp.convolve(x, k, "same"), normal(128), (normal(9),)),
    Workload(
        "solve 8x8", lambda xp, A, b: xp.linalg.solve(positive_definite(xp, A), b), MATRIX, (normal(8),)
    ),
    Workload("inv 8x8", lambda xp, A: xp.linalg.inv(positive_definite(xp, A)), MATRIX),
    Workload("slogdet 8x8", lambda xp, A: xp.linalg.slogdet(A)[1], MATRIX),
    Workload("cholesky 8x8", lambda xp, A: xp.linalg.cholesky(positive_definite(xp, A)), MATRIX),
    Workload("qr 8x8", lambda xp, A: xp.linalg.qr(A)[1], MATRIX),
    Workload("eigh 8x8", lambda xp, A: xp.linalg.eigh(A + A.T)[0], MATRIX),
    Workload("svd 8x8", lambda xp, A: xp.linalg.svd(A, compute_uv=False), MATRIX),
    special("erf, ndtri", lambda sp, x: sp.erf(x) * sp.ndtri(x)),
    special("gammaln, digamma, betaln", lambda sp, x: sp.gammaln(x) + sp.digamma(x) + sp.betaln(x, 2 * x)),
    special("xlogy, logit", lambda sp, x: sp.xlogy(x, x) + sp.logit(x)),
    special("i0e, i1e", lambda sp, x: sp.i1e(x) / sp.i0e(x)),
    special("logsumexp", lambda sp, x: x - sp.logsumexp(x)),
)

# Each workload that uses `np.stack`, with the same model written to fill a buffer.
BUFFERED = {
    Workload("chain of 50 scalars", models.chain_stacked, normal(50)): models.chain_buffered,
    Workload(
        "recurrence 20x16", models.recurrence_stacked, normal(16), parameters((16, 16), (16,))
    ): models.recurrence_buffered,
}

# A model of one parameter, with ordinary data, and with data that takes it to the edge of the range.
POINTS = np.linspace(1, 2, 20_000)
EXTREMES = {
    "Gaussian tails": (lambda xp, p, t: xp.exp(-((t * p) ** 2)), POINTS, 100 * (POINTS - 1)),
    "saturated sigmoid, to ±600": (lambda xp, p, t: models.sigmoid(xp, t * p), POINTS, 1200 * (POINTS - 1.5)),
    "saturated sigmoid": (lambda xp, p, t: models.sigmoid(xp, t * p), POINTS, 4000 * (POINTS - 1.5)),
    "10 extreme quotients": (
        lambda xp, p, t: (t * p) / (t + t * p),
        POINTS,
        np.where(np.arange(POINTS.size) % 2_000, POINTS, 1e-310),
    ),
}
