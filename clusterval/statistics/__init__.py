"""Reductions of checked input: cluster moments, distance sums and contingency tables."""
