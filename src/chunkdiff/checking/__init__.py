"""`check` and `compare`: hold derivatives against each other, and report how they differ."""
