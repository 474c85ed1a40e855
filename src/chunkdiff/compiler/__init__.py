"""`compile`: record a function once, plan its tangents, and run the result in the executor."""

from chunkdiff.compiler.compiled import Compiled, compile

__all__ = ["Compiled", "compile"]
