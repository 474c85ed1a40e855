"""Benchmarks of chunkdiff beside its peers. Run `python -m bench --help` in the repository's root."""

import os

# These can pin OpenBLAS to a slower kernel, and it reads them when NumPy is first imported.
for variable in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):
    os.environ.pop(variable, None)
