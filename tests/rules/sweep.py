"""Walk the rule table against mpmath.

`PYTHONPATH=tests python -m rules.sweep` rewrites the table in docs/accuracy.md.
"""

import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

import chunkdiff as cd
from chunkdiff.face.array import unwrap, wrap
from chunkdiff.primitives import apply
from chunkdiff_kernels.rules import RULES, Unavailable
from chunkdiff_kernels.rules.arithmetic import restate
from rules.oracles import ORACLES, derivatives, exactly

QUICK = [1e-300, 1e-9, 0.31, 1 - 2.0**-40, 3.7, 19.3, 650.5, 1e150, 1.7e308]
DENSE = [
    *QUICK,
    *(
        1.3 * 10.0**k
        for k in (-250, -200, -160, -100, -50, -20, -5, -2, 3, 5, 8, 11, 20, 50, 100, 160, 200, 300)
    ),
    *(
        0.13,
        0.49,
        0.51,
        0.83,
        1 + 2.0**-40,
        1.23,
        1.47,
        1.53,
        2.13,
        2.9,
        4.3,
        6.1,
        9.4,
        13.7,
        25.9,
        36.8,
        101.3,
        370.1,
    ),
]
ALLOWED = (8, 64)  # ulp for first and second derivatives, times the condition number


def on_duals(function):
    """The entry as user code reaches it. The engine's own entries have no public name."""
    if isinstance(function, np.ufunc):
        return function
    return lambda *operands: wrap(apply(function, *map(unwrap, operands)))


def label(function):
    is_twin = from_scipy(function) and hasattr(np, function.__name__)
    return "scipy " * is_twin + function.__name__.lstrip("_")


def from_scipy(function):
    return isinstance(function, np.ufunc) and getattr(np, function.__name__, None) is not function


def varying(function):
    slopes = () if function is restate else RULES[function].slopes  # its slope is not that of its value
    return [i for i, slope in enumerate(slopes) if slope is not None and type(slope) is not Unavailable]


def with_operand(operands, operand, x):
    return [x if i == operand else other for i, other in enumerate(operands)]


class Ideal(NDArrayOperatorsMixin):
    """A float on which SciPy's routines round correctly. What a slope gains by it is SciPy's error."""

    def __init__(self, number):
        self.number = np.float64(number)

    def __array_ufunc__(self, ufunc, method, *operands):
        numbers = [getattr(x, "number", x) for x in operands]
        result = exactly(ufunc.__name__, numbers) if from_scipy(ufunc) else ufunc(*numbers)
        return result if type(result) is np.bool_ else Ideal(result)


def scipy_error(function, operands, operand):
    """How far SciPy's own errors move this slope, as a share of it."""
    rule = RULES[function]
    if (rule.jit and not from_scipy(function)) or not callable(slope := rule.slopes[operand]):
        return 0.0
    actual = slope(*operands, function(*operands))
    ideal = [Ideal(x) for x in operands]
    try:
        ideal = slope(*ideal, function(*ideal))
    except (ValueError, ZeroDivisionError):  # a pole
        return 0.0
    ideal = getattr(ideal, "number", ideal)
    return abs(actual / ideal - 1) if ideal and np.isfinite(ideal) and np.isfinite(actual) else 0.0


@dataclass
class Reading:
    """Errors at one point, in ulp, each divided by its condition number."""

    x: float
    errors: list
    from_scipy: list

    def excess(self, order):
        return self.errors[order - 1] - self.from_scipy[order - 1]


def ulps(actual, exact):
    nearest = float(exact)
    if actual == nearest:
        return 0.0
    if not (math.isfinite(actual) and math.isfinite(nearest)):
        return math.inf
    tiny = np.finfo(float).tiny  # a subnormal slope may be flushed to 0
    return float(abs(float(actual) - exact) / (math.ulp(nearest) if abs(nearest) >= tiny else tiny))


def read(function, operand, sizes):
    """A reading for each of ± `sizes` at which the function has a finite value."""
    oracle, call = ORACLES[function.__name__], on_duals(function)

    def f(x):
        return call(*with_operand(oracle.operands, operand, x))

    def slopes(x):
        return cd.jvp(f, x, np.ones(x.shape))[1]

    points = np.array([sign * x for x in sizes if oracle.span[0] <= x <= oracle.span[1] for sign in (1, -1)])
    with np.errstate(all="ignore"):
        points = points[points >= oracle.lowest]
        points = points[np.isfinite(function(*with_operand(oracle.operands, operand, points)))]
        computed = zip(points, slopes(points), cd.jvp(slopes, points, np.ones(points.shape))[1])
        for x, *actual in computed:
            operands = with_operand(oracle.operands, operand, x)
            try:
                exact = derivatives(function.__name__, operands, operand)
            except (ValueError, ZeroDivisionError):  # a pole
                continue
            if exact is None:
                continue
            conditions = [max(1, abs(x * exact[k + 1] / exact[k])) if exact[k] else 1 for k in (0, 1)]
            errors = [float(ulps(actual[k], exact[k]) / conditions[k]) for k in (0, 1)]
            if math.isinf(float(exact[1])) and np.isnan(actual[1]):  # two terms of it overflowed
                errors[1] = 0.0
            # Only a large error is worth the time that tracing SciPy's share takes.
            large = any(error > allowed / 4 for error, allowed in zip(errors, ALLOWED))
            share = scipy_error(function, operands, operand) * 2.0**53 if large else 0.0
            yield Reading(x, errors, [float(share / conditions[0]), float(share * ALLOWED[1] / ALLOWED[0])])


def table_row(function):
    readings = [reading for operand in varying(function) for reading in read(function, operand, DENSE)]
    low, high = ORACLES[function.__name__].span
    sizes = "all" if (low, high) == (0, math.inf) else f"{low:g} to {high:g}"
    if (lowest := ORACLES[function.__name__].lowest) > -math.inf:
        sizes += f"; x ≥ {lowest:g}"
    worst = [max(r.errors[0] for r in readings), *(max(0, *(r.excess(k) for r in readings)) for k in (1, 2))]
    return (
        f"| `{label(function)}` | {sizes} | {len(readings)} | "
        + " | ".join(f"{w:.2g}" if w > 1e3 else f"{w:.1f}" for w in worst)
        + " |"
    )


def main():
    page = Path(__file__).parents[2] / "docs" / "accuracy.md"
    heading = "| function | sizes | points | f′ | f′, less SciPy's error | f″, less SciPy's error |\n"
    rows = [table_row(function) for function in sorted(filter(varying, RULES), key=label)]
    page.write_text(
        page.read_text().split(heading)[0] + heading + "| --- " * 6 + "|\n" + "\n".join(rows) + "\n"
    )


if __name__ == "__main__":
    main()
