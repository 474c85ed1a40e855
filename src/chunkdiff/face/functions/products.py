"""Matrix products and other contractions, all on BLAS."""

from typing import Any

import numpy as np

from chunkdiff import primitives
from chunkdiff.face.array import unwrap_array, wrap
from chunkdiff.face.registry import implements


@implements(np.matmul, np.linalg.matmul)
def matmul(a: Any, b: Any, /) -> Any:
    return wrap(primitives.matmul(unwrap_array(a), unwrap_array(b)))
