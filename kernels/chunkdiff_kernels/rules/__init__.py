"""The rule table: each elementwise function with its slopes. `RULES` maps a function to its entry."""

from chunkdiff_kernels.rules import (
    activations,
    arithmetic,
    bessel,
    elementary,
    gamma,
    hypergeometric,
    information,
    normal,
    piecewise,
)
from chunkdiff_kernels.rules.rule import RULES, Factor, Rule, Unavailable, select

__all__ = [
    "RULES",
    "Factor",
    "Rule",
    "Unavailable",
    "activations",
    "arithmetic",
    "bessel",
    "elementary",
    "gamma",
    "hypergeometric",
    "information",
    "normal",
    "piecewise",
    "select",
]
