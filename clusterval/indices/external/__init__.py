"""Indices that compare two partitions, all read from one contingency table."""
