"""Figures. Each function draws one, or gives None if the data for it is missing."""
