"""Which of NumPy's and SciPy's functions take duals, and the code that lowers each to primitives."""

from collections.abc import Callable
from typing import Any, TypeVar

Handler = TypeVar("Handler", bound=Callable[..., Any])

HANDLERS: dict[Any, Callable[..., Any]] = {}
"""By function or ufunc. A handler takes what the function takes, less `out`, and returns what it returns."""


def full_name(function: Any) -> str:
    module = getattr(function, "__module__", None)
    return f"{module}.{function.__name__}" if module else function.__name__


def implements(*functions: Any) -> Callable[[Handler], Handler]:
    def register(handler: Handler) -> Handler:
        handler.__qualname__ = full_name(functions[0])  # so an unsupported keyword's error names the function
        HANDLERS.update(dict.fromkeys(functions, handler))
        return handler

    return register
