"""A stiff system: a front of the Fisher equation, integrated with a sparse Jacobian that nobody wrote."""

import numpy as np
from scipy import integrate

import chunkdiff as cd

DIFFUSION = 0.01
grid, spacing = np.linspace(0, 5, 300, retstep=True)


def front(t):
    """A travelling wave that solves the equation exactly."""
    return (1 + np.exp((grid - 1) / np.sqrt(6 * DIFFUSION) - 5 * t / 6)) ** -2


def rates(t, u, diffusion):
    padded = np.concatenate([u[:1], u, u[-1:]])  # nothing flows through the ends
    return diffusion * (padded[2:] - 2 * u + padded[:-2]) / spacing**2 + u * (1 - u)


if __name__ == "__main__":
    fast = cd.compile(rates, wrt=1)  # differentiate by u, the argument after t
    solution = integrate.solve_ivp(
        fast, (0, 10), front(0), "BDF", args=(DIFFUSION,), jac=fast.sparse_jacobian, rtol=1e-6, atol=1e-10
    )
    J = fast.sparse_jacobian(0.0, front(0), DIFFUSION)
    print(f"the Jacobian has shape {J.shape} and {J.nnz} entries")
    print(f"{solution.t.size - 1} steps, {solution.nfev} runs of f, {solution.njev} Jacobians")
    print(f"largest distance from the exact front: {np.abs(solution.y[:, -1] - front(10)).max():.1e}")
