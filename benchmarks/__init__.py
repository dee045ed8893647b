"""The asv suite. docs/releasing.md says how to run it."""
