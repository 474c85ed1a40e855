"""What every kernel needs from numba: cached compilation, raw memory and vector instructions."""
