"""Stand-ins for the functions that make objects without calling their class.

A run must know these objects to be new, or it would put their attributes back, as it does for older ones.
"""

import copy
import dataclasses
import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from chunkdiff.rewriting import buffers
from chunkdiff.rewriting.state import Journal


def _making(function: Callable[..., Any]) -> Callable[..., Any]:
    def call(*args: Any, **options: Any) -> Any:
        buffers.note(Journal.note_new, new := function(*args, **options))
        return new

    return call


def _deepcopy(x: Any, memo: dict[int, Any] | None = None) -> Any:
    """Each array inside the copy has a site: the place of this call, and its turn."""
    caller, known = sys._getframe(1), {} if memo is None else memo
    place, made = (caller.f_code, caller.f_lasti), dict(known)
    result = copy.deepcopy(x, made)
    arrays = [key for key, new in made.items() if type(new) is np.ndarray and key not in known]
    swaps = {key: buffers.new_array(made[key], (place, turn)) for turn, key in enumerate(arrays)}
    if any(swaps[key] is not made[key] for key in arrays):
        result = copy.deepcopy(x, made := known | swaps)
    for key in made.keys() - known.keys():
        buffers.note(Journal.note_new, made[key])
    known.update(made)
    return result


STAND_INS: dict[Any, Callable[..., Any]] = {
    **{f: _making(f) for f in (copy.copy, dataclasses.replace, object.__new__)},
    copy.deepcopy: _deepcopy,
}
