"""Reports, choosing k, gap and stability. They call the indices and hold no formula of theirs."""
