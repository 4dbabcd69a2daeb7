"""Whether two sets of runs differ by more than chance."""
