"""Compile kernels and cache them on disk."""

import functools
import hashlib
import types
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
from numba import extending

# Kernels allocate nothing, so they need no reference counting. No fastmath: they round as NumPy does.
_OPTIONS: dict[str, Any] = {"error_model": "numpy", "_nrt": False}

intrinsic: Any = extending.intrinsic  # its declared type hides the arguments that callers pass
SETTINGS: Any = numba.config  # its attributes are made at run time

LOOP = "void(int64, int64, int64, int64)"  # the signature of a ufunc's inner loop


@functools.cache
def _digest(folder: Path) -> str:
    """numba notices edits to a kernel's own file only. This, put in its name, covers its helpers too."""
    sources = sorted({*folder.glob("*.py"), *Path(__file__).parent.glob("*.py")})
    if folder.name == "direct":  # these kernels hold the slopes
        sources += sorted(folder.with_name("rules").glob("*.py"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()[:10]


def helper(function: Callable[..., Any]) -> Any:
    """Let kernels call `function`. Python can still call it too."""
    return extending.register_jitable(**_OPTIONS)(function)


def inlined(function: Callable[..., Any]) -> Any:
    """A helper that is always compiled into its caller."""
    return extending.register_jitable(forceinline=True, **_OPTIONS)(function)


def variant(template: Callable[..., Any], name: str, **constants: Any) -> Any:
    """A copy of `template` under its own name, with some of its globals replaced.

    numba files and links code by name, and cannot cache a closure over other kernels.
    """
    copy = types.FunctionType(
        template.__code__, template.__globals__ | constants, name, None, template.__closure__
    )
    copy.__qualname__ = f"{name}_{_digest(Path(template.__code__.co_filename).parent)}"
    return copy


def kernel(template: Callable[..., Any], name: str = "", nogil: bool = True, **constants: Any) -> Any:
    """A function that Python calls; it is compiled, or loaded from disk, on first use."""
    function = variant(template, name or template.__name__, **constants)
    options: dict[str, Any] = _OPTIONS | {"nogil": nogil, "no_cfunc_wrapper": True}
    return _cached(lambda cache: numba.njit(cache=cache, **options), function)


def callback(template: Callable[..., Any], name: str, signature: str, **constants: Any) -> Any:
    """A function that other kernels call through its `.address`."""
    function = variant(template, name, **constants)
    return _cached(lambda cache: numba.cfunc(signature, cache=cache, **_OPTIONS), function)


def _cached(decorator: Callable[[bool], Any], function: Callable[..., Any]) -> Any:
    try:
        return decorator(True)(function)
    except RuntimeError:  # no cache folder is writable
        return decorator(False)(function)
