"""Functions that only read primals."""

import numpy as np

from chunkdiff.face.registry import HANDLERS

HANDLERS[np.shape] = lambda a: a.shape
HANDLERS[np.ndim] = lambda a: a.ndim
