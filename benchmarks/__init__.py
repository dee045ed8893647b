"""The asv suite. docs/contributing.md says how to run it."""
