"""The executor of recorded programs. It is compiled once, for all functions.

A program is a list of calls to inner loops with the signature of NumPy's: NumPy's own, SciPy's, or
one from this folder. `layout` describes its words, and `run` steps through them.
"""
