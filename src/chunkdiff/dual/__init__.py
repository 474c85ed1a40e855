"""Dual numbers with one direction: the smallest interface to the engine. It has no rule of its own."""

from chunkdiff.dual.functions import derivative, dual_erf, dual_exp, dual_log, dual_tanh, jvp
from chunkdiff.dual.number import Dual

__all__ = ["Dual", "derivative", "dual_erf", "dual_exp", "dual_log", "dual_tanh", "jvp"]
