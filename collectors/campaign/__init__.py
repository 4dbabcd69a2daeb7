"""A campaign's file, and the plan of runs that follows from it."""
