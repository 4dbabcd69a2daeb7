"""Makers and readers of input files: packets, their wrappings, logs and tables."""
