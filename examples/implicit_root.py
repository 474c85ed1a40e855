"""Differentiate through SciPy's root finder, by the implicit function theorem.

Kepler's equation, E - e sin(E) = M, gives a planet's eccentric anomaly E only implicitly. Brent's
method solves it in compiled code that no dual can enter, and none has to: the equation holds before
and after a small change, so (1 - e cos E) dE = dM + sin(E) de.
"""

import numpy as np
from scipy.optimize import brentq

import chunkdiff as cd


def solve_kepler(mean, eccentricity):
    return brentq(lambda E: E - eccentricity * np.sin(E) - mean, mean - 1, mean + 1, xtol=1e-15)


def kepler_rule(args, E, changes):
    (_, eccentricity), (d_mean, d_eccentricity) = args, changes
    return (d_mean + np.sin(E) * d_eccentricity) / (1 - eccentricity * np.cos(E))


anomaly = cd.custom_rule(solve_kepler, kepler_rule)


def distance(orbit):
    """From the sun, in units of the semi-major axis."""
    mean, eccentricity = orbit
    return 1 - eccentricity * np.cos(anomaly(mean, eccentricity))


if __name__ == "__main__":
    orbit = np.array([1.0, 0.3])
    print("distance", distance(orbit))
    print("gradient", cd.gradient(distance, orbit))
    print("Hessian", cd.hessian(distance, orbit), sep="\n")
