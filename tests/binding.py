"""The `bound` fixture, with which one test covers the direct operators and the compiled methods."""

import functools

import pytest

import chunkdiff as cd


class Direct:
    """The direct operators of `f`, as methods."""

    def __init__(self, f):
        self.f = f

    def __getattr__(self, name):
        return functools.partial(getattr(cd, name), self.f)


@pytest.fixture(params=["direct", "compiled"])
def bound(request):
    """`bound(f).jacobian(x)`. A compiled `f` must not fall back to direct mode, unless that is allowed."""
    watched = []

    def bind(f, may_fall_back=False):
        if request.param == "direct":
            return Direct(f)
        fast = cd.compile(f)
        if not may_fall_back:
            watched.append(fast)
        return fast

    yield bind
    assert not any(fast.fallbacks for fast in watched)
