"""Logs of probing programs."""
