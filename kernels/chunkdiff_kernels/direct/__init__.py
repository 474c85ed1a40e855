"""Kernels of direct mode: one call applies a rule to all K directions."""
