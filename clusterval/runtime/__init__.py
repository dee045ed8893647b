"""What every layer stands on: threads, progress, optional packages and result objects."""
