"""The operators, run direct: seed the inputs, run passes of `f`, and collect the results."""
