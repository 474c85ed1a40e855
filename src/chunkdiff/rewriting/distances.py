"""SciPy's distances between dual points, as forms like those of `interpolants`."""

from collections.abc import Callable
from typing import Any

import numpy as np

from chunkdiff.face.array import wrap
from chunkdiff.rewriting.duals import as_floats

Function = Callable[..., Any]

_METRICS: dict[str, Function] = {
    "euclidean": lambda gaps: np.linalg.norm(gaps, axis=-1),
    "sqeuclidean": lambda gaps: np.sum(gaps**2, axis=-1),
    "cityblock": lambda gaps: np.sum(abs(gaps), axis=-1),
    "chebyshev": lambda gaps: np.max(abs(gaps), axis=-1),
}


def _cdist(cdist: Function, XA: Any, XB: Any, metric: Any = "euclidean", **options: Any) -> Any:
    a, b = wrap(as_floats(XA)), wrap(as_floats(XB))
    if options or metric not in _METRICS or (a.ndim, b.ndim) != (2, 2) or a.shape[1] != b.shape[1]:
        return NotImplemented
    return _METRICS[metric](a[:, None] - b)


def _pdist(pdist: Function, X: Any, metric: Any = "euclidean", **options: Any) -> Any:
    x = wrap(as_floats(X))
    if options or metric not in _METRICS or x.ndim != 2:
        return NotImplemented
    first, second = np.triu_indices(len(x), 1)
    return _METRICS[metric](x[first] - x[second])


FORMS: dict[str, Function] = {
    "scipy.spatial.distance.cdist": _cdist,
    "scipy.spatial.distance.pdist": _pdist,
}
