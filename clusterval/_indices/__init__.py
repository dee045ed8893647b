"""A file for each index, with its formula, its result and its public functions."""
