"""Whole jobs, and other calls that are not one operator on one workload.

Like a contender, each function does its set-up and returns the call to time.
"""

import json
import math
import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path
from unittest import mock

import numpy as np
from scipy import integrate, optimize, sparse

from bench import contenders, models, workloads


def new_process(contender, empty_cache=False):
    def call():
        with tempfile.TemporaryDirectory() as folder:
            printed = subprocess.check_output(
                [sys.executable, "-m", "bench.first_jacobian", contender],
                env=os.environ | ({"NUMBA_CACHE_DIR": folder} if empty_cache else {}),
                cwd=Path(__file__).parent.parent,
            )
        return np.array(json.loads(printed))

    return call


def first_call(contender, operator, workload):
    """Everything from a new function to its first result, once the library has run another."""
    contender(operator, workloads.tanh_mlp(5))()
    return lambda: contender(operator, workload)()


def unguarded(workload):
    """A compiled Jacobian without its tests for numbers that are not finite, or that leave the range."""
    from chunkdiff.compiler.operations import Formula
    from chunkdiff.compiler.tangents import Graph, slopes
    from chunkdiff.modes.recording import Recording

    call = contenders.compiled("jacobian", workload)
    with (
        mock.patch.multiple(Graph, suspect=mock.DEFAULT, require_below=mock.DEFAULT),
        mock.patch.object(Recording, "require_finite"),
        mock.patch.object(slopes, "_CHAIN", Formula("multiply_twice")),
    ):
        call()
    return call


def long_chain(operations):
    def model(xp, x):
        for _ in range(operations // 4):
            x = x + 1e-4 * xp.sin(x) * x
        return x

    return workloads.Workload(f"{operations:,} operations", model, np.linspace(0.1, 1, 4))


def elementwise_jacobian(contender, n):
    def model(xp, x):
        return x * xp.tanh(x)

    contender("jacobian", workloads.Workload("warm-up", model, workloads.normal(100)))()
    return lambda: contender("jacobian", workloads.Workload("", model, workloads.normal(n)))().diagonal()


def ever_changing(mode, change):
    """Jacobians of a function whose "path" or whose "captures" are new at every call."""
    import chunkdiff

    random = np.random.default_rng(0)
    W, b = workloads.parameters((32, 32), (32,))

    def f(x):
        for entry in x[:20]:
            x = np.tanh(W @ x + b) if entry > 0 else np.sin(x)
        return x

    jacobian = chunkdiff.compile(f).jacobian if mode == "compiled" else partial(chunkdiff.jacobian, f)
    x = workloads.normal(32)

    def call():
        # Many at a time, so that the best round cannot dodge an occasional recording.
        for _ in range(20):
            changing = x if change == "path" else b
            changing[:] = random.standard_normal(32)
            result = jacobian(x)
        return result

    return call


TIMES = np.linspace(0, 14, 2_000)
PEAKS = np.array([0.5, 0.1, *(p for i in range(6) for p in (1 + i % 3, 2 + 2 * i, 0.4 + 0.05 * i))])
SPECTRUM = models.peaks(np, PEAKS, TIMES) + 0.05 * workloads.normal(TIMES.size)
GUESS = PEAKS + 0.15 * np.cos(np.arange(PEAKS.size))


MODES = np.array([p for i in range(5) for p in (1 + i % 2, 0.1 + 0.05 * i, 2 + 1.7 * i, 0.3 * i)])
FINE_TIMES = np.linspace(0, 14, 5_000)
RINGING = models.ringing(np, MODES, FINE_TIMES) + 0.05 * workloads.normal(FINE_TIMES.size)
# Each is a model, its times, its data, and a first guess.
FITS = {
    "6 peaks, 2,000 points": (models.peaks, TIMES, SPECTRUM, GUESS),
    "5 modes, 5,000 points": (models.ringing, FINE_TIMES, RINGING, MODES + 0.15 * np.cos(np.arange(20))),
}


def replayed(function):
    """Each result is worked out once, so that later solves time the solver alone."""
    results = {}

    def lookup(*args):
        key = np.array(args[1:] or args).tobytes()  # the parameters
        return (results[key] if key in results else results.setdefault(key, function(*args))).copy()

    return lookup


def least_squares(fit, method):
    model, times, data, guess = FITS[fit]

    def callbacks():
        def residuals(p):
            return model(np, p, times) - data

        if method in ("SciPy", "reference"):
            return residuals, "2-point" if method == "SciPy" else "cs"
        import chunkdiff

        fast = chunkdiff.compile(residuals)
        return fast, fast.jacobian

    known = tuple(map(replayed, callbacks())) if method == "solver alone" else None
    tight = dict.fromkeys(("ftol", "xtol", "gtol"), 1e-15) if method == "reference" else {}

    def solve():
        residuals, jacobian = known or callbacks()
        return optimize.least_squares(residuals, guess, jac=jacobian, **tight).x

    return solve


def curve_fit(fit, method):
    model, times, data, guess = FITS[fit]

    def callbacks():
        def curve(t, *p):
            return model(np, p, t)

        import chunkdiff

        return curve, None if method == "SciPy" else chunkdiff.scipy.curve_fit_jacobian(curve)

    known = tuple(map(replayed, callbacks())) if method == "solver alone" else None

    def solve():
        curve, jacobian = known or callbacks()
        return optimize.curve_fit(curve, times, data, guess, jac=jacobian)[0]

    return least_squares(fit, method) if method == "reference" else solve


def stiff_system(operator, method, n=500):
    start = np.sin(np.linspace(0, 12, n)) + 0.3 * workloads.normal(n)

    def solve():
        def rates(t, u):
            return models.reaction_diffusion(np, u)

        options = {"rtol": 1e-6, "atol": 1e-8}
        if method == "chunkdiff":
            import chunkdiff

            rates = chunkdiff.compile(rates, wrt=1)
            options["jac"] = getattr(rates, operator)
        elif method == "reference":
            pattern = sparse.diags_array([1.0, 1.0, 1.0], offsets=[-1, 0, 1], shape=(n, n))
            options = {"rtol": 1e-11, "atol": 1e-13, "jac_sparsity": pattern}
        return integrate.solve_ivp(rates, (0, 5), start, method="BDF", **options).y[:, -1]

    return solve


class MinimalDual:
    """The least that a pure-Python dual number can do: the yardstick of scalar arithmetic."""

    __slots__ = ("eps", "val")

    def __init__(self, val, eps=0.0):
        self.val, self.eps = val, eps

    def __add__(self, other):
        if isinstance(other, MinimalDual):
            return MinimalDual(self.val + other.val, self.eps + other.eps)
        return MinimalDual(self.val + other, self.eps)

    def __mul__(self, other):
        if isinstance(other, MinimalDual):
            return MinimalDual(self.val * other.val, self.eps * other.val + self.val * other.eps)
        return MinimalDual(self.val * other, self.eps * other)

    def __truediv__(self, other):
        quotient = self.val / other.val
        return MinimalDual(quotient, (self.eps - quotient * other.eps) / other.val)

    def __pow__(self, exponent):
        return MinimalDual(self.val**exponent, exponent * self.val ** (exponent - 1) * self.eps)

    def exp(self):
        value = math.exp(self.val)
        return MinimalDual(value, value * self.eps)

    __radd__, __rmul__ = __add__, __mul__


SCALAR_STEPS = {
    "sums and products": lambda exp, x, y: 0.5 * y * x + 0.25,
    "quotients": lambda exp, x, y: x / (y + 1.0),
    "powers": lambda exp, x, y: 0.25 * y**2 + x,
    "exponentials": lambda exp, x, y: exp(-1.0 * x * y),
}


def scalar_loop(step, minimal):
    if minimal:
        dual, exp = MinimalDual, MinimalDual.exp
    else:
        from chunkdiff.dual import Dual as dual
        from chunkdiff.dual import dual_exp as exp

    def loop(x):
        y = x
        for _ in range(100):
            y = step(exp, x, y)
        return y.val, y.eps

    return partial(loop, dual(0.7, 1.0))
