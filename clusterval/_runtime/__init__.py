"""What every layer stands on: threads, the progress bar, the machine, and messages."""
