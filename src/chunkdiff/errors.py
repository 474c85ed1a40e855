"""The errors that chunkdiff raises besides Python's own."""


class LostDerivativeError(TypeError):
    """A dual was about to become a plain number or array, which would drop its derivative."""


class UnrecordableError(Exception):
    """This call cannot be recorded, so `compile` runs it direct. The message says why."""
