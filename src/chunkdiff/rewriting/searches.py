"""Stops SciPy's scalar searches from stepping on duals, which they can do without ever converting one.

`golden` only compares its values, and `newton` may start at the root: both would return a constant.
"""

import sys
from collections.abc import Callable
from typing import Any

from chunkdiff.face.array import DualArray, LightScalar, is_differentiated, lost_derivative, unwrap

_SEARCHING = frozenset({"scipy.optimize._optimize", "scipy.optimize._zeros_py"})
_FIRST_TESTS = ("__eq__", "__le__", "__lt__")  # each search makes one of these on its function's values


def _refusing_searches(compare: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    caller = sys._getframe

    def method(x: DualArray, y: Any) -> Any:
        if caller(1).f_globals.get("__name__") in _SEARCHING and is_differentiated(value := unwrap(x)):
            raise lost_derivative(value, "a search in scipy.optimize", "use `chunkdiff.custom_rule`")
        return compare(x, y)

    return method


for _kind in (DualArray, LightScalar):
    for _name in _FIRST_TESTS:
        setattr(_kind, _name, _refusing_searches(getattr(_kind, _name)))
