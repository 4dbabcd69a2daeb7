"""Folders on disk: a store, the runs in it, and results."""
