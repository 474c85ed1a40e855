"""A dual scalar inherits the methods of an array, but code that asks must hear that it is no container."""

import sys
from typing import Any

_CONTAINER_METHODS = ("__contains__", "__iter__", "__len__", "__setitem__")
_NoContainer = type("NoContainer", (), dict.fromkeys(_CONTAINER_METHODS))


class ScalarType(type):
    @property  # type: ignore[misc]
    def __mro__(cls) -> tuple[type, ...]:  # type: ignore[override]
        """What `collections.abc` searches for methods. The interpreter has its own copy."""
        return (_NoContainer, *cls.mro())


class _Hidden:
    """Missing for code that spells its name, as in `hasattr(x, "__iter__")`.

    `iter(x)` must still find it and fail: otherwise Python would iterate by index.
    """

    def __init__(self, name: str, home: type) -> None:
        self.name, self.home = name, home

    def __get__(self, scalar: Any, kind: type | None = None) -> Any:
        if self.name in sys._getframe(1).f_code.co_consts:
            raise AttributeError(f"a scalar has no attribute {self.name!r}")
        return vars(self.home)[self.name].__get__(scalar, kind)


def hide_container_methods(scalar_type: type, array_type: type) -> None:
    for name in _CONTAINER_METHODS:
        setattr(scalar_type, name, _Hidden(name, array_type))
