"""Call rewriting, for code that bypasses NumPy's protocols.

`source` recompiles a function with the hooks that `syntax` lists. `calls`, `operations` and `buffers`
supply the hooks, and `runner` drives a run.
"""

from chunkdiff.rewriting import operations, searches
from chunkdiff.rewriting.runner import current, may_mend, rewrite

__all__ = ["current", "may_mend", "operations", "rewrite", "searches"]
