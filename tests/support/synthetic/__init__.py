"""Transfers and summaries that are made up, so that the right answer is known."""
