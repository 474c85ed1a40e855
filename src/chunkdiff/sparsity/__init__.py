"""Sparse derivatives: find the pattern of a tape, colour it, and read its entries from a few products.

Importing this loads `scipy.sparse`, which is slow, so the floors above import it on first use.
"""

from chunkdiff.sparsity.decompression import Compression
from chunkdiff.sparsity.detection import pattern_of
from chunkdiff.sparsity.patterns import as_pattern

__all__ = ["Compression", "as_pattern", "pattern_of"]
