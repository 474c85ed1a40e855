"""`np.pad`, one axis at a time."""

from typing import Any

import numpy as np

from chunkdiff.face.array import unwrap, unwrap_array, wrap
from chunkdiff.face.functions.arguments import along, as_array, fresh_like, setting, take_along
from chunkdiff.face.registry import implements
from chunkdiff.primitives import Value, broadcast, cast, concatenate, index

_STATISTICS: dict[str, Any] = {"maximum": np.max, "minimum": np.min, "mean": np.mean, "median": np.median}
_KEYWORDS = {
    "constant": "constant_values",
    "linear_ramp": "end_values",
    **dict.fromkeys(("reflect", "symmetric"), "reflect_type"),
    **dict.fromkeys(_STATISTICS, "stat_length"),
    **dict.fromkeys(("edge", "wrap", "empty")),
}


@implements(np.pad)
def pad(array: Any, pad_width: Any, mode: Any = "constant", **options: Any) -> Any:
    x = unwrap_array(array)
    if mode not in _KEYWORDS:
        raise TypeError(f"numpy.pad does not take mode={mode!r} with a dual")
    option = options.pop(_KEYWORDS[mode] or "", None)
    if options:
        raise ValueError(f"numpy.pad with mode={mode!r} does not take {', '.join(options)}")
    pairs = (len(x.shape), 2)
    if option is not None and not isinstance(option, str):
        option = np.broadcast_to(as_array(option), pairs)
    for axis, widths in enumerate(_widths(pad_width, pairs)):
        if any(widths):
            ends = [
                cast(_end(x, axis, widths, side, mode, option), x.dtype) if widths[side] else None
                for side in (0, 1)
            ]
            x = concatenate([part for part in (ends[0], x, ends[1]) if part is not None], axis)
    return fresh_like(x, array, "A")


def _widths(pad_width: Any, pairs: tuple[int, int]) -> list[list[int]]:
    widths = np.zeros(pairs, int)
    for axis, width in pad_width.items() if isinstance(pad_width, dict) else [(..., pad_width)]:
        np.copyto(widths[axis], setting(width, "pad_width"))
    if (widths < 0).any():
        raise ValueError("numpy.pad cannot take a negative width")
    return widths.tolist()


def _end(x: Value, axis: int, widths: list[int], side: int, mode: str, option: Any) -> Value:
    """What goes before `x` on side 0, or after it on side 1."""
    n, width = x.shape[axis], widths[side]
    shape = (*x.shape[:axis], width, *x.shape[axis + 1 :])
    if mode in ("constant", "empty"):
        return np.zeros(shape, x.dtype) if option is None else broadcast(unwrap(option[axis, side]), shape)
    if mode in _STATISTICS:
        length = n if option is None else min(int(option[axis, side]), n)
        near = wrap(index(x, along(axis, n - length, n) if side else along(axis, 0, length)))
        statistic = _STATISTICS[mode](near, axis, keepdims=True)
        return broadcast(unwrap(statistic if x.dtype.kind == "f" else np.round(statistic)), shape)
    if mode == "linear_ramp":
        edge = np.take(wrap(x), -side, axis)
        ramp = np.linspace(
            0 if option is None else option[axis, side], edge, width, False, dtype=x.dtype, axis=axis
        )
        return unwrap(np.flip(ramp, axis) if side else ramp)
    part = slice(-width, None) if side else slice(width)
    if option == "odd":  # linear, so NumPy's padding of the identity is its matrix
        matrix = np.pad(np.eye(n, dtype=x.dtype), (widths, (0, 0)), mode, reflect_type="odd")[part]  # type: ignore[call-overload]
        return unwrap(np.moveaxis(np.tensordot(matrix, wrap(x), (1, axis)), 0, axis))
    return take_along(x, np.pad(np.arange(n), widths, mode)[part], axis)  # type: ignore[call-overload]
