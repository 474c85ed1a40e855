"""The NumPy face: `DualArray` lowers NumPy to primitives once for all modes, and holds all mutation."""

from chunkdiff.face import functions, methods, operators, parts
from chunkdiff.face.array import DualArray

__all__ = ["DualArray", "functions", "methods", "operators", "parts"]
