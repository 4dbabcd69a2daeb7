"""Readers, one to a kind of input. Each gives a capture's tables, or the types in `trace`."""
