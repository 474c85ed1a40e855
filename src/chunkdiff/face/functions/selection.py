"""Choosing between values, entry by entry."""

from typing import Any

import numpy as np

from chunkdiff.face.array import plain, unwrap, unwrap_array, wrap
from chunkdiff.face.registry import implements
from chunkdiff.primitives import apply, cast, detach


@implements(np.where)
def where(condition: Any, /, *branches: Any) -> Any:
    mask = cast(detach(unwrap_array(condition)), np.dtype(bool))
    return wrap(apply(np.where, mask, *map(unwrap, branches))) if branches else np.where(plain(mask))
