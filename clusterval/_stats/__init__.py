"""What the indices are formulas over: moments, mean distances, extremes and tables of counts."""
