"""Turns results into pages and figures. Nothing is computed here."""
