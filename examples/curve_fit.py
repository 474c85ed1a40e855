"""Fit a damped oscillation, with error bars on the parameters and on a prediction."""

import numpy as np
from scipy import optimize

import chunkdiff as cd


def model(t, amplitude, decay, frequency, phase):
    return amplitude * np.exp(-decay * t) * np.cos(frequency * t + phase)


TRUTH = np.array([2.0, 0.3, 3.0, 0.5])
times = np.linspace(0, 8, 400)
data = model(times, *TRUTH) + 0.1 * np.random.default_rng(0).normal(size=times.size)

if __name__ == "__main__":
    jacobian = cd.scipy.curve_fit_jacobian(model)
    fit, covariance = optimize.curve_fit(model, times, data, p0=[1, 0.1, 2.8, 0], jac=jacobian)
    errors = np.sqrt(np.diag(covariance))
    for name, value, error, truth in zip(["amplitude", "decay", "frequency", "phase"], fit, errors, TRUTH):
        print(f"{name:10} {value:.4f} ± {error:.4f}   (truth {truth})")

    # The gradient carries the parameters' covariance to anything computed from them.
    prediction, slopes = cd.value_and_gradient(lambda p: model(10.0, *p), fit)
    print(f"at t = 10: {prediction:.4f} ± {np.sqrt(slopes @ covariance @ slopes):.4f}")
