"""What `check` returns."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from chunkdiff.checking.display import Report, Table
from chunkdiff.checking.subject import distances, relative_error, scale_of

_LISTED = 5


@dataclass(frozen=True, eq=False)
class Finding:
    """One array from a candidate, beside what it should be."""

    name: str
    against: str
    found: np.ndarray
    expected: np.ndarray
    rows: int
    """How many of its leading axes run down the heat map."""
    rtol: float
    atol: float

    @property
    def errors(self) -> np.ndarray:
        return distances(self.found, self.expected)

    @property
    def error(self) -> float:
        """The largest error, over the largest expected entry."""
        return relative_error(self.found, self.expected)

    @property
    def tolerance(self) -> float:
        return self.atol + self.rtol * scale_of(self.expected)

    @property
    def ok(self) -> bool:
        return bool((self.errors <= self.tolerance).all())

    def worst(self, count: int = _LISTED) -> list[tuple[int, ...]]:
        """The indices of the entries beyond the tolerance, the worst first."""
        errors = self.errors.ravel()
        wrong = np.flatnonzero(errors > self.tolerance)
        chosen = wrong[np.argsort(-errors[wrong], kind="stable")[:count]]
        return [tuple(map(int, np.unravel_index(flat, self.expected.shape))) for flat in chosen]

    def blocks(self) -> list[str | Table]:
        allowed = self.tolerance / (scale_of(self.expected) or 1.0)
        size = f"relative error {self.error:.1e}, tolerance {allowed:.1e}"
        if self.ok:
            return [f"ok: {self.name} agrees with {self.against} ({size})"]
        errors = self.errors
        count = f"{np.count_nonzero(errors > self.tolerance):,} of {errors.size:,} entries"
        rows = [
            [str(list(i)), f"{self.found[i]:.16g}", f"{self.expected[i]:.16g}", f"{errors[i]:.1e}"]
            for i in self.worst()
        ]
        return [
            f"WRONG: {self.name} differs from {self.against} in {count} ({size})",
            [["index", "found", "expected", "error"], *rows],
        ]


@dataclass(frozen=True, eq=False, repr=False)
class Verdict(Report):
    """True if every candidate is right, so that `assert cd.check(...)` works."""

    findings: list[Finding]

    @property
    def ok(self) -> bool:
        return all(finding.ok for finding in self.findings)

    @property
    def error(self) -> float:
        """The largest relative error of all."""
        return max(finding.error for finding in self.findings)

    def __bool__(self) -> bool:
        return self.ok

    def assert_ok(self) -> None:
        """Raise an `AssertionError` that holds the whole report, unless all is right."""
        __tracebackhide__ = True  # pytest then shows the caller's line
        if not self.ok:
            raise AssertionError(f"the derivative is wrong\n{self!r}")

    def plot(self) -> Any:
        """A matplotlib figure: heat maps of the expected values, the found ones and the errors."""
        from chunkdiff.checking import plots  # loads matplotlib

        shown = next((each for each in self.findings if not each.ok), self.findings[0])
        rows = math.prod(shown.expected.shape[: shown.rows])
        matrices = [np.reshape(array, (rows, -1)) for array in (shown.expected, shown.found, shown.errors)]
        return plots.heat_maps(matrices, (shown.against, shown.name), shown.tolerance)

    def _blocks(self) -> list[str | Table]:
        return [block for finding in self.findings for block in finding.blocks()]
