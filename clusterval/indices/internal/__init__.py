"""Indices that judge a clustering by its data alone."""
