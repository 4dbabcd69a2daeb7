"""Turns captures into tables, and tables into findings: losses, bursts, tests, synchronization and cause."""
