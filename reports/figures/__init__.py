"""Figures. Each function gives the panels of one, or none if the data for it is missing."""
