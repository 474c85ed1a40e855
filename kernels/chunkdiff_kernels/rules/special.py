"""The ufuncs of `scipy.special`."""

import math

import numpy as np
import scipy.special as sp

from chunkdiff_kernels.rules.rule import rule

_TWO_OVER_ROOT_PI = 2 / math.sqrt(math.pi)
_DENSITY_AT_ZERO = 1 / math.sqrt(2 * math.pi)

rule(sp.erf, lambda x, out: _TWO_OVER_ROOT_PI * np.exp(-x * x))
rule(sp.erfc, lambda x, out: -_TWO_OVER_ROOT_PI * np.exp(-x * x))
rule(sp.ndtr, lambda x, out: _DENSITY_AT_ZERO * np.exp(-0.5 * x * x))
