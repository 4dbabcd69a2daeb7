"""The commands that print a table of a capture."""
