"""The words for causes, limits and findings."""
