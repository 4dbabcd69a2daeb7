"""Paths drawn at random and run in virtual time, with the truth about each."""
