"""Reports on labelings that the user has: `evaluate` and `compare`."""
