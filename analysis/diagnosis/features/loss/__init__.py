"""Measures of which packets passed and how late, on which the causes are judged."""
