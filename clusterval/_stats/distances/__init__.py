"""Mean distances from points to clusters: to their own, and to the nearest other."""
