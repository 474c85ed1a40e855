"""`check`: hold a hand-written derivative against the exact one."""

import functools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from chunkdiff import api
from chunkdiff.checking.subject import Subject, distances, real_array
from chunkdiff.checking.verdict import Finding, Verdict
from chunkdiff.face.array import floating

Function = Callable[..., Any]
Claim = tuple[str, str, np.ndarray, np.ndarray, int]  # the leading fields of a `Finding`

_EXACT = "exact forward mode"
_RANDOM_VECTORS = 4
# Beyond these, a product is tried on random vectors alone.
_MOST_UNIT_VECTORS, _MOST_ENTRIES = 2_000, 4_000_000
_STEPS = (None, 1e-3, 1e-5, 1e-7)  # SciPy's default, and steps relative to each entry of x


def check(
    f: Function,
    x: Any,
    jacobian: Any = None,
    jvp: Function | None = None,
    vjp: Function | None = None,
    *,
    rtol: float | None = None,
    atol: float = 0.0,
) -> Verdict:
    """Hold `jacobian(x)` (or an array), `jvp(x, v)` and `vjp(x, w)` against the exact derivatives of `f`.

    An entry may be off by `atol + rtol * (the largest exact entry)`; `rtol` is 1e-12 in float64. With no
    candidate, chunkdiff's own Jacobian, and so any `custom_rule` in `f`, must match differences to 1e-6.
    """
    if not (atol >= 0 and (rtol is None or rtol >= 0)):
        raise ValueError(f"tolerances must not be negative, but rtol={rtol} and atol={atol}")
    subject = Subject(f, x)
    exact = functools.cache(lambda: np.asarray(api.jacobian(f, subject.x), np.float64))
    claims: list[Claim] = []
    if jacobian is not None:
        found = subject.as_jacobian(
            jacobian(_copy(subject.x)) if callable(jacobian) else jacobian, "jacobian"
        )
        claims.append(("jacobian", _EXACT, found, exact(), subject.y.ndim))
    for name, product in (("jvp", jvp), ("vjp", vjp)):
        if product is not None:
            claims += _product_claims(subject, name, product, exact)
    if rtol is None:
        precision = max(float(np.finfo(floating(a.dtype)).eps) for a in (subject.x, subject.y))
        rtol = max(1e-12, 100 * precision) if claims else max(1e-6, 10 * precision**0.6)
    if not claims:
        nearest = _nearest_difference(subject, exact())
        claims.append(
            ("chunkdiff's Jacobian", "SciPy's central differences", exact(), nearest, subject.y.ndim)
        )
    return Verdict([Finding(*claim, rtol, atol) for claim in claims])


def _copy(x: np.ndarray) -> Any:
    return x.copy()[()]


def _product_claims(
    subject: Subject, name: str, product: Function, exact: Callable[[], np.ndarray]
) -> Iterator[Claim]:
    """Unit vectors show which entry is wrong. Random ones show a product that is not linear."""
    if not callable(product):
        raise TypeError(f"{name} must be a function of x and a vector, not {type(product).__name__}")
    x, y, forward = subject.x, subject.y, name == "jvp"
    given, wanted = (x, y) if forward else (y, x)
    dtype = given.dtype if given.dtype.kind == "f" else x.dtype

    def on_each(function: Function, vectors: np.ndarray) -> np.ndarray:
        results = np.empty((len(vectors), *wanted.shape))
        for i, vector in enumerate(vectors):
            result = function(_copy(x), _copy(vector.reshape(given.shape)))
            if type(result) is tuple and list(map(np.shape, result)) == [y.shape, wanted.shape]:
                result = result[1]  # (y, product), as our own operators return
            result = real_array(result, name)
            if result.shape != wanted.shape:
                raise ValueError(f"{name} must return shape {wanted.shape}, but returned {result.shape}")
            results[i] = result
        return results

    if given.size <= _MOST_UNIT_VECTORS and x.size * y.size <= _MOST_ENTRIES:
        rows = on_each(product, np.eye(given.size, dtype=dtype)).reshape(given.size, wanted.size)
        found = (rows.T if forward else rows).reshape(subject.shape)
        yield f"the Jacobian from {name}", _EXACT, found, exact(), y.ndim
    probes = np.random.default_rng(0).standard_normal((_RANDOM_VECTORS, given.size)).astype(dtype)
    expected = on_each(functools.partial(api.jvp if forward else api.vjp, subject.f), probes)
    against = _EXACT if forward else "exact reverse mode"
    yield f"{name} of {_RANDOM_VECTORS} random vectors", against, on_each(product, probes), expected, 1


def _nearest_difference(subject: Subject, exact: np.ndarray) -> np.ndarray:
    """No one step suits every entry, so each is held against the step that comes nearest."""
    estimates, failures = [], []
    for step in _STEPS:
        try:
            estimates.append(subject.by_steps("3-point", rel_step=step))
        except (ValueError, ArithmeticError) as error:  # this step left the domain of f
            failures.append(error)
    if not estimates:
        raise failures[0]
    stacked = np.array(estimates, np.float64)
    nearest = distances(stacked, exact).argmin(axis=0, keepdims=True)
    return np.take_along_axis(stacked, nearest, 0).reshape(subject.shape)
