"""Campaigns: the file, the plan of runs that follows from it, making them, and the folder that holds the results."""
