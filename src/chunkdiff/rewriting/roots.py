"""SciPy's root finders. They search on plain numbers; the implicit function theorem gives the derivatives.

They are known by name, which spares importing `scipy.optimize`.
"""

import inspect
from collections.abc import Callable
from typing import Any

import numpy as np

from chunkdiff.errors import UnrecordableError
from chunkdiff.face.array import (
    is_differentiated,
    plain,
    unwrap,
    unwrap_array,
    wrap,
)
from chunkdiff.face.functions.implicit import implicit
from chunkdiff.face.parts import tangent
from chunkdiff.modes.forward import Forward, ForwardLevel
from chunkdiff.modes.recording import recording_of
from chunkdiff.primitives import Value, cast, concrete, detach, matmul, reshape
from chunkdiff.rewriting.duals import DUALS, duals_in, holds_dual

Function = Callable[..., Any]

FINDERS = {
    *(
        f"scipy.optimize._zeros_py.{name}"
        for name in ("bisect", "brenth", "brentq", "newton", "ridder", "toms748")
    ),
    "scipy.optimize._minpack_py.fixed_point",
    "scipy.optimize._minpack_py.fsolve",
    "scipy.optimize._root.root",
    "scipy.optimize._root_scalar.root_scalar",
}
_BY_PRODUCTS = ("cov_x", "fjac", "jac", "qtf", "r")  # these would have no derivative


def find(finder: Function, resolve: Callable[[Any], Function], /, *args: Any, **options: Any) -> Any:
    """Call `finder`, whose function may have duals in its closure or among its `args`."""
    given = inspect.signature(finder).bind(*args, **options)
    extra = given.arguments.pop("args", ())
    is_unpacked = isinstance(extra, tuple) or finder.__name__ in ("newton", "fixed_point")
    search = _Search(finder.__name__, resolve, tuple(extra) if is_unpacked else (extra,))
    function = given.args[0]
    for name, value in given.arguments.items():
        given.arguments[name] = search.on_numbers(value) if callable(value) else search.numbers(value)
    if "callback" in options:
        given.arguments["callback"] = options["callback"]
    report = finder(*given.args, **given.kwargs)
    if not search.met_derivative:
        return report
    returns_slopes = any(given.arguments.get(name) is True for name in ("jac", "fprime", "fprime2"))

    def residual(x: Any) -> Value:
        result = resolve(function)(x, *search.extra)
        return unwrap_array(
            result[0] if returns_slopes else result - x if search.name == "fixed_point" else result
        )

    settings = given.arguments | (given.arguments.get("options") or {})
    return _with_root(report, lambda root: _differentiated(residual, root, search.name, settings))


class _Search:
    """Turns what a finder is given into plain numbers."""

    def __init__(self, name: str, resolve: Callable[[Any], Function], extra: tuple[Any, ...]) -> None:
        self.name, self.resolve, self.extra, self.met_derivative = name, resolve, extra, False

    def on_numbers(self, function: Function) -> Function:
        def call(x: Any) -> Any:
            result = self.resolve(function)(x, *self.extra)
            self.met_derivative |= any(is_differentiated(unwrap(each)) for each in duals_in([result]))
            return self.numbers(result)

        return call

    def numbers(self, x: Any) -> Any:
        if type(x) not in DUALS:
            if not holds_dual(x):
                return x
            if type(x) is dict:
                return {key: self.numbers(item) for key, item in x.items()}
            return tuple(map(self.numbers, x)) if type(x) is tuple else list(map(self.numbers, x))
        value = unwrap(x)
        if is_differentiated(value) and recording_of([value]) is not None:
            raise UnrecordableError(f"it calls scipy.optimize.{self.name}, whose steps depend on its numbers")
        return np.array(plain(detach(value)))[()]


def _with_root(report: Any, change: Function) -> Any:
    """A finder's result, in any of its forms, with `change` applied to the root in it."""
    if isinstance(report, dict):
        field = "root" if "root" in report else "x"
        report[field] = change(report[field])
        return _pruned(report)
    if not isinstance(report, tuple):
        return change(report)
    root, details = change(report[0]), report[1]
    if hasattr(report, "_replace"):
        return report._replace(root=root)
    if "root" in _pruned(details):
        details["root"] = root
    return root, *report[1:]


def _pruned(details: dict[str, Any]) -> dict[str, Any]:
    for name in _BY_PRODUCTS:
        details.pop(name, None)
    return details


def _differentiated(residual: Function, found: Any, name: str, settings: dict[str, Any]) -> Any:
    root = np.array(found, float)
    is_entrywise = name == "newton" or not root.ndim
    value, slopes = _linearised(residual, root, is_entrywise)
    if value.size != root.size:
        raise TypeError(
            f"scipy.optimize.{name} was given {value.size} equations in {root.size} unknowns, so its answer "
            "is a fit and not a root; give it a derivative with `chunkdiff.custom_rule`"
        )
    inverse = 1 / slopes[:, 0] if is_entrywise else np.linalg.inv(slopes)

    def step(residuals: Value) -> Value:
        flat = reshape(cast(residuals, root.dtype), (root.size, 1))
        return reshape(inverse[:, None] * flat if is_entrywise else matmul(inverse, flat), root.shape)

    # At a jump, or after a failed search, the theorem says nothing about the answer.
    asked = sum(np.max(settings.get(key) or 0.0) for key in ("tol", "xtol", "rtol", "ftol", "fatol", "xatol"))
    size = abs(root) if is_entrywise else np.max(abs(root))
    if np.any(abs(step(value)) > 1e-4 * size + 1e-5 + 4 * asked * (1 + size)):
        raise ValueError(f"scipy.optimize.{name} ended at {found}, which is not a root and has no derivative")

    # The last call of the function is at the finished root, for code that keeps what it works out there.
    return _shown(implicit(root, lambda x: step(residual(_shown(x)))))


def _shown(x: Value) -> Any:
    return x.copy()[()] if type(x) is np.ndarray else wrap(x)


def _linearised(residual: Function, root: np.ndarray, is_entrywise: bool) -> tuple[np.ndarray, np.ndarray]:
    """The residual at `root`, and its Jacobian, or that matrix's diagonal as a column."""
    seed = np.ones((*root.shape, 1)) if is_entrywise else np.eye(root.size).reshape(*root.shape, -1)
    with ForwardLevel() as level:
        result = residual(wrap(Forward(level, root.copy()[()], seed)))
        if level.escaped is not None:
            raise level.escaped
        value = np.asarray(concrete(result))
        if type(result) is not Forward or result.level is not level:
            return value, np.zeros((value.size, seed.shape[-1]))
        return value, np.reshape(concrete(unwrap(tangent(wrap(result)))), (value.size, -1))
