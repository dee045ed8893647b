"""Whatever fits a clusterer: choosing k, stability, and tests for structure."""
