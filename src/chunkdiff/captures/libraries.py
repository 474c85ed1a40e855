"""What the walk assumes of the code that it does not read."""

import os
import pickle
import random
import sys
from functools import cache
from typing import Any

import numpy as np

IMMUTABLE_TYPE = 1 << 8  # in `__flags__`
_PACKAGES = {"numpy", "scipy", "numba", "pandas", "chunkdiff", "chunkdiff_kernels", "_pytest"}
_STANDARD_FOLDER = os.path.dirname(os.__file__)

# These read only special methods and DUCK_METHODS of the objects that they are given.
_INCURIOUS = (
    *("numpy", "numba", "chunkdiff", "chunkdiff_kernels", "builtins", "math", "cmath", "operator"),
    *("scipy.special", "scipy.linalg", "scipy.fft", "scipy.interpolate", "scipy.sparse", "scipy._lib"),
    *("scipy.stats._continuous_distns", "scipy.stats._distn_infrastructure", "scipy.stats._multivariate"),
    *("abc", "array", "bisect", "collections", "contextlib", "enum", "functools", "itertools", "logging"),
    *("io", "random", "thread", "threading", "time", "types", "typing", "warnings", "weakref"),
)
DUCK_METHODS = frozenset(
    {name for name in dir(np.ndarray) if not name.startswith("_")} - {"data"}
    | {name for name, value in vars(np).items() if isinstance(value, np.ufunc)}
    | {"keys", "write"}
)

# Library callables, as (package, name).
REFLECTIVE = {("builtins", name) for name in ("getattr", "hasattr", "setattr", "delattr", "vars", "dir")} | {
    ("operator", "attrgetter"),
    ("operator", "methodcaller"),
    ("inspect", "getmembers"),
    ("inspect", "getattr_static"),
}
DYNAMIC = {("builtins", name) for name in ("eval", "exec", "__import__")} | {
    ("importlib", "import_module"),
    ("inspect", "currentframe"),
    ("sys", "_getframe"),
}
ENTROPY = {(package, name) for package in ("posix", "nt") for name in ("urandom", "getrandom")} | {
    ("random", "SystemRandom"),
    *(("uuid", f"uuid{version}") for version in (1, 4, 6, 7, 8)),
}
SEEDABLE = {("random", "Random")} | {
    ("numpy", name)
    for name in (
        "default_rng",
        "RandomState",
        "SeedSequence",
        "MT19937",
        "PCG64",
        "PCG64DXSM",
        "Philox",
        "SFC64",
    )
}

RANDOM_TYPES = (
    np.random.Generator,
    np.random.RandomState,
    np.random.BitGenerator,
    np.random.SeedSequence,
    random.Random,
)
GLOBAL_GENERATORS = {
    "NumPy's global random state": np.random.mtrand._rand,
    "the random module's global state": random.getstate.__self__,  # type: ignore[attr-defined]
}


def is_trusted(module: object) -> bool:
    """Whether the module of this name keeps no state that a result depends on."""
    if not isinstance(module, str):
        return False
    package = module.partition(".")[0]
    if package not in sys.stdlib_module_names:
        return package in _PACKAGES
    # A user's own `signal.py` or `statistics.py` has a standard name too.
    file = getattr(sys.modules.get(package), "__file__", None)
    return file is None or file.startswith(_STANDARD_FOLDER) or not file.endswith(".py")


def is_library_member(thing: Any) -> bool:
    """Whether a trusted module defines this function or class, and did not just make it for a user."""
    module = getattr(thing, "__module__", None)
    if not is_trusted(module):
        return False
    home: Any = sys.modules.get(module or "")
    for part in str(getattr(thing, "__qualname__", "")).split("."):
        home = getattr(home, "__dict__", {}).get(part)
    return home is thing or (isinstance(thing, type) and is_native(thing))


def is_native(cls: type) -> bool:
    """Whether the class is written in C, so that its instances may hold state outside any attribute."""
    return bool(cls.__flags__ & IMMUTABLE_TYPE) or type(vars(cls).get("__new__")) is type(len)


@cache
def is_incurious(module: str) -> bool:
    """Whether the module's code leaves the ordinary attributes of its arguments unread."""
    path = module.lstrip("_") + "."
    return not path.startswith("scipy.sparse.linalg.") and any(path.startswith(f"{p}.") for p in _INCURIOUS)


def random_state(generator: Any) -> object:
    """A value that changes with each draw from, or spawn of, one of RANDOM_TYPES."""
    if isinstance(generator, random.Random):
        return random.Random.getstate(generator)
    if isinstance(generator, np.random.RandomState):
        return pickle.dumps(generator.get_state(legacy=False))
    if isinstance(generator, np.random.SeedSequence):
        return generator.n_children_spawned
    bits = getattr(generator, "bit_generator", generator)
    return pickle.dumps(bits.state), getattr(bits.seed_seq, "n_children_spawned", 0)
