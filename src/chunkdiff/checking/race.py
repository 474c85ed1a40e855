"""`compare`: race forward mode against numeric differences."""

import copy
import functools
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from chunkdiff import api
from chunkdiff.checking.display import Report, Table, duration
from chunkdiff.checking.subject import Subject, relative_error
from chunkdiff.checking.timing import best_time
from chunkdiff.compiler import Compiled, compile
from chunkdiff.rewriting.callee import callee

DIRECT, COMPILED = "chunkdiff, direct", "chunkdiff, compiled"
FORWARD, CENTRAL, COMPLEX = "forward differences", "central differences", "complex step"
ADAPTIVE = "scipy.differentiate"
SCHEMES = {FORWARD: "2-point", CENTRAL: "3-point", COMPLEX: "cs"}

Method = Callable[[Subject], np.ndarray]


@dataclass(frozen=True)
class Row:
    seconds: float
    evaluations: int
    """Runs of `f` for one Jacobian."""
    error: float
    """The largest error, over the largest entry of the reference."""


def _direct(subject: Subject, chunk: int | None = None) -> np.ndarray:
    return api.jacobian(subject.f, *subject.arguments(subject.x), wrt=subject.wrt, chunk=chunk)


def _by_complex_step(subject: Subject) -> np.ndarray:
    """SciPy's default step leaves a truncation error, so take about the shortest that it accepts."""
    precision = np.finfo(subject.x.dtype).eps
    return subject.by_steps("cs", abs_step=8 * precision * np.maximum(np.abs(subject.x.ravel()), precision))


_NUMERIC: dict[str, Method] = {
    FORWARD: lambda subject: subject.by_steps(SCHEMES[FORWARD]),
    CENTRAL: lambda subject: subject.by_steps(SCHEMES[CENTRAL]),
    COMPLEX: _by_complex_step,
    ADAPTIVE: Subject.by_refinement,
}


def _counted(method: Method, subject: Subject) -> tuple[np.ndarray, int]:
    runs: list[None] = []

    def counting(f: Callable[..., Any], *args: Any) -> Any:
        runs.append(None)
        return callee(f)(*args)

    watched = copy.copy(subject)
    watched.f = functools.partial(counting, subject.f)
    if method is _direct:
        method(watched)  # a first call runs f once more if its calls need rewriting
        runs.clear()
    with warnings.catch_warnings():
        warnings.simplefilter("error", np.exceptions.ComplexWarning)  # f has dropped the complex step
        return method(watched), len(runs)


class Comparison(Report):
    """`rows` maps the name of each method that ran to its `Row`, and `notes` says why others did not."""

    def __init__(self, subject: Subject, exact: Any, seconds: float) -> None:
        self._subject, self._seconds = subject, seconds
        self._fast = subject.f if isinstance(subject.f, Compiled) else compile(subject.f, wrt=subject.wrt)
        self.notes: list[str] = []
        if exact is not None:
            exact = exact(*subject.arguments(subject.x.copy()[()])) if callable(exact) else exact
            exact = subject.as_jacobian(exact, "exact")
        methods: dict[str, Method] = {DIRECT: _direct, COMPILED: self._compiled, **_NUMERIC}
        results = self._run_all()
        self.reference = "the exact Jacobian that was given" if exact is not None else self._trusted(results)
        """What the errors are measured against."""
        self._truth = exact if exact is not None else results[self.reference][0]
        self.rows = {
            name: Row(
                best_time(functools.partial(methods[name], subject), seconds),
                runs,
                relative_error(found, self._truth),
            )
            for name, (found, runs) in results.items()
        }

    def _compiled(self, subject: Subject, chunk: int | None = None) -> np.ndarray:
        arguments = subject.arguments(subject.x)
        if chunk is None and self._fast is not subject.f:  # as users call it; keywords take time
            return self._fast.jacobian(*arguments)
        return self._fast.jacobian(*arguments, wrt=subject.wrt, chunk=chunk)

    def _run_all(self) -> dict[str, tuple[np.ndarray, int]]:
        subject = self._subject
        results = {DIRECT: _counted(_direct, subject)}
        fallbacks = self._fast.fallbacks
        results[COMPILED] = (self._compiled(subject), 0)
        if self._fast.fallbacks > fallbacks:
            results[COMPILED] = (results[COMPILED][0], results[DIRECT][1])
            self.notes.append("f cannot be recorded, so it ran direct when compiled; `explain` says why.")
        for name, method in _NUMERIC.items():
            try:
                results[name] = _counted(method, subject)
            except Exception as error:  # f may refuse complex numbers, or points away from x, in any way
                reason = f"{type(error).__name__}: {error}".splitlines()[0]
                self.notes.append(f"No {name}: {reason:.90}")
        return results

    def _trusted(self, results: dict[str, tuple[np.ndarray, int]]) -> str:
        """The complex step is independent of us, but silently wrong for `abs` and the like."""
        if COMPLEX not in results or CENTRAL not in results:
            return DIRECT
        ours, central, stepped = (results[name][0] for name in (DIRECT, CENTRAL, COMPLEX))
        agree = relative_error(stepped, ours) < 1e3 * np.finfo(ours.dtype).eps
        if agree or relative_error(central, stepped) < relative_error(central, ours) / 2:
            return COMPLEX
        self.notes.append("The complex step is off here: f is not analytic, or loses digits when complex.")
        return DIRECT

    def errors_by_step(self) -> tuple[np.ndarray, dict[str, np.ndarray]]:
        """Absolute steps, and each scheme's error at them, which is NaN where `f` refuses a step."""

        def error(scheme: str, step: float) -> float:
            try:
                return relative_error(self._subject.by_steps(scheme, abs_step=step), self._truth)
            except Exception:
                return np.nan

        # SciPy replaces a step that is too small to change x, which would show as a false recovery.
        smallest = np.spacing(max(np.abs(self._subject.x).max(), self._subject.x.dtype.type(1)))
        steps = np.geomspace(4 * float(smallest), max(0.1, 1e4 * float(smallest)), 29)
        schemes = {name: scheme for name, scheme in SCHEMES.items() if name in self.rows}
        return steps, {name: np.array([error(each, h) for h in steps]) for name, each in schemes.items()}

    def times_by_chunk(self) -> tuple[list[int], dict[str, list[float]]]:
        """Chunk sizes, and the seconds that a direct and a compiled Jacobian take at them."""
        n = self._subject.x.size
        chunks = [*(1 << power for power in range((n - 1).bit_length())), n]

        def seconds(method: Callable[..., Any], chunk: int) -> float:
            method(self._subject, chunk)
            return best_time(lambda: method(self._subject, chunk), self._seconds / 2)

        methods: dict[str, Any] = {DIRECT: _direct, COMPILED: self._compiled}
        return chunks, {name: [seconds(method, k) for k in chunks] for name, method in methods.items()}

    def plot(self) -> Any:
        """A matplotlib figure of error against step size, and time against chunk size. It runs `f` anew."""
        from chunkdiff.checking import plots  # loads matplotlib

        figure = plots.new_figure(11, 4.2)
        left, right = figure.subplots(1, 2)
        levels = {DIRECT: self.rows[DIRECT].error} if self.reference != DIRECT else {}
        plots.curves(left, *self.errors_by_step(), levels, floor=plots.ERROR_FLOOR)
        left.set(xlabel="step size", ylabel="relative error", title=f"Error against {self.reference}")
        levels = {name: self.rows[name].seconds for name in (FORWARD, CENTRAL) if name in self.rows}
        plots.curves(right, *self.times_by_chunk(), levels)
        plots.count_axis(right)
        right.set(xlabel="chunk size K", ylabel="seconds", title="Time for one Jacobian")
        return figure

    def _blocks(self) -> list[str | Table]:
        fastest = min(row.seconds for row in self.rows.values())
        table = [["method", "time", "relative", "runs of f", "error"]]
        for name, row in self.rows.items():
            error = "reference" if name == self.reference else f"{row.error:.1e}"
            table.append(
                [name, duration(row.seconds), f"{row.seconds / fastest:,.1f}x", f"{row.evaluations:,}", error]
            )
        rows, columns = self._subject.matrix_shape
        return [
            f"One {rows:,} x {columns:,} Jacobian, best time after a first call:",
            table,
            f"Errors are the largest distance from the reference ({self.reference}) over its largest entry.",
            *self.notes,
        ]


def compare(
    f: Callable[..., Any], x: Any, *args: Any, wrt: int = 0, exact: Any = None, seconds: float = 0.05
) -> Comparison:
    """Time, runs of `f` and error of a Jacobian by chunkdiff and by each of SciPy's differences.

    `x` goes among `args` at `wrt`. `exact` is the true Jacobian, or a function of the arguments of `f` that
    gives it, if one is known. Each method is timed for `seconds`.
    """
    if not 0 <= seconds < np.inf:
        raise ValueError(f"seconds must be finite and not negative, not {seconds!r}")
    subject = Subject(f, x, args, wrt)
    if 0 in subject.shape:
        raise ValueError(f"there is nothing to compare: the Jacobian has shape {subject.shape}")
    return Comparison(subject, exact, seconds)
