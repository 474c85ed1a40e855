"""Plan a tape's tangents: which products to compute, so that no known zero is ever multiplied."""

from chunkdiff.compiler.tangents.graph import Graph
from chunkdiff.compiler.tangents.planner import Planner

__all__ = ["Graph", "Planner"]
