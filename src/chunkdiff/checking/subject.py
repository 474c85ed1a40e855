"""The function under examination, and SciPy's ways to difference it."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import scipy.differentiate
import scipy.sparse

# What `least_squares` and `minimize` call. SciPy has no public name for its central or complex steps.
from scipy.optimize._numdiff import approx_derivative

from chunkdiff import api
from chunkdiff.face.array import plain, private_floats
from chunkdiff.operators.options import argument_positions
from chunkdiff.operators.problem import fresh


class Subject:
    """`f` as a function of the one array `x`, which goes among `args` at `wrt`."""

    def __init__(self, f: Callable[..., Any], x: Any, args: Sequence[Any] = (), wrt: int = 0) -> None:
        if isinstance(wrt, tuple) or isinstance(x, dict):
            raise TypeError("check and compare take one array x; bind the other inputs with a lambda")
        self.f, self.x, self.others = f, np.array(plain(private_floats(x))), args
        (self.wrt,) = argument_positions("wrt", wrt, len(args) + 1)
        y = api.jvp(f, self.x, np.zeros_like(self.x), *args, wrt=self.wrt)[0]
        if not isinstance(y, (np.ndarray, np.generic)):
            raise TypeError(f"check and compare need f to return one array, not a {type(y).__name__}")
        self.y = np.asarray(y)
        self.shape = self.y.shape + self.x.shape
        self.matrix_shape = (self.y.size, self.x.size)

    def arguments(self, x: Any) -> list[Any]:
        return [*self.others[: self.wrt], x, *self.others[self.wrt :]]

    def on_vector(self, vector: np.ndarray) -> np.ndarray:
        """`f` as SciPy wants it, from a vector to a vector. It may write to its arguments."""
        x = vector.reshape(self.x.shape).copy()[()]
        return np.array(self.f(*(map(fresh, self.arguments(x)) if self.others else [x]))).ravel()

    def as_jacobian(self, given: Any, name: str) -> np.ndarray:
        """Someone's Jacobian, which may be sparse or flattened to a matrix, in our shape."""
        array = real_array(given.toarray() if scipy.sparse.issparse(given) else given, name)
        if array.shape not in (self.shape, self.matrix_shape):
            raise ValueError(
                f"{name} must have shape {self.shape}, which is y.shape + x.shape, not {array.shape}"
            )
        return array.reshape(self.shape)

    def by_steps(self, method: str, **options: Any) -> np.ndarray:
        """The Jacobian by SciPy's "2-point", "3-point" or "cs" differences."""
        with np.errstate(all="ignore"):
            return approx_derivative(self.on_vector, self.x.ravel(), method, **options).reshape(self.shape)

    def by_refinement(self) -> np.ndarray:
        """The Jacobian by `scipy.differentiate`, which shrinks its steps until the estimates settle."""
        with np.errstate(all="ignore"):
            result = scipy.differentiate.jacobian(
                lambda points: np.apply_along_axis(self.on_vector, 0, points), self.x.ravel()
            )
        return result.df.reshape(self.shape)


def real_array(given: Any, name: str) -> np.ndarray:
    array = np.array(given)
    if array.dtype.kind not in "fiub":
        raise TypeError(f"{name} must give real numbers, but gave {given!r:.60}")
    return array.astype(np.float64)


def scale_of(reference: np.ndarray) -> float:
    return float(np.abs(reference[np.isfinite(reference)]).max(initial=0))


def distances(found: np.ndarray, reference: np.ndarray) -> np.ndarray:
    """|found - reference|: 0 where both are NaN or one infinity, and infinite where only one is NaN."""
    with np.errstate(all="ignore"):
        gaps = np.abs(found - reference)
    same = (found == reference) | (np.isnan(found) & np.isnan(reference))
    return np.where(same, 0.0, np.where(np.isnan(gaps), np.inf, gaps))


def relative_error(found: np.ndarray, reference: np.ndarray) -> float:
    """The largest error over the largest entry of `reference`; or just the error, if that is all zeros."""
    return float(distances(found, reference).max(initial=0)) / (scale_of(reference) or 1.0)
