"""The rule table: each elementwise function with its slopes. `RULES` maps a function to its entry."""

from chunkdiff_kernels.rules import activations, arithmetic, elementary, piecewise, special
from chunkdiff_kernels.rules.rule import RULES, Factor, Rule, select

__all__ = [
    "RULES",
    "Factor",
    "Rule",
    "activations",
    "arithmetic",
    "elementary",
    "piecewise",
    "select",
    "special",
]
