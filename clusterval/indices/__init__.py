"""Short formulas over a statistic, with their conventions."""
