"""Functions that worker processes import by name."""

import os

import numpy as np


def wave(x):
    return np.sin(x) * x[0]


def energy(x):
    return np.sum(x**3)


def with_process_id(x):
    return wave(x), os.getpid()


def fails_elsewhere(x, caller):
    if os.getpid() != caller:
        raise KeyError("only in a worker")
    return wave(x)
