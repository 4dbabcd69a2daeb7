"""Choosing among the families, their clocks and their scopes. Start at `choice`."""
