"""Graph loops for sparse derivatives: which inputs reach each output, and greedy colouring."""
