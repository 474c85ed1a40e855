"""The rule table and the numba kernels. They work on plain arrays and know nothing of `chunkdiff`."""
