"""Benchmarks of chunkdiff beside its peers. Run `python -m bench --help` in the repository's root."""

import os
from pathlib import Path

# These can pin OpenBLAS to a slower kernel, and it reads them when NumPy is first imported.
for variable in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):
    os.environ.pop(variable, None)

# Start-up is timed with cached bytecode, as users have it, even where Python is told to write none.
if os.environ.pop("PYTHONDONTWRITEBYTECODE", None):
    os.environ["PYTHONPYCACHEPREFIX"] = str(Path(__file__).parent.parent / ".benchmarks/bytecode")
