"""What a benchmark table is made of."""

from collections.abc import Callable
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Cell:
    """One measurement. `prepare()` does the set-up, untimed, and returns the call to measure."""

    prepare: Callable
    # The error allowed, relative to the reference's largest entry; None where there is no result.
    tolerance: float | None = 1e-9
    # If not 0, the call is timed this many times, each straight after its own `prepare()`.
    first_calls: int = 0
    # Measure the peak of allocated bytes, and not the time.
    memory: bool = False


@dataclass(frozen=True)
class Row:
    name: str
    cells: dict
    # Like `Cell.prepare`, for the result that every cell must agree with.
    reference: Callable | None = None
    # Known numbers that ratios and goals read beside the measured ones.
    facts: dict = field(default_factory=dict)


@dataclass(frozen=True)
class Ratio:
    """A column computed from a row's figures. A goal is a number, or a function of the figures."""

    heading: str
    compute: Callable
    at_least: float | Callable | None = None
    at_most: float | Callable | None = None
    mean_at_least: float | None = None


@dataclass(frozen=True)
class Table:
    name: str
    caption: str
    rows: list
    ratios: list


def ratio(numerator, denominator, **goals):
    return Ratio(f"{numerator} / {denominator}", lambda t: t[numerator] / t[denominator], **goals)


def over_fastest(peers, ours, **goals):
    """The time of the fastest of the `peers` that ran, over ours."""

    def compute(figures):
        times = [figures[peer] for peer in peers if peer in figures]
        return min(times or [figures[peers[0]]]) / figures[ours]

    return Ratio(f"best peer / {ours}", compute, **goals)
