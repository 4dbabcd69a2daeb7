"""One module for each mechanism that drops packets. Each says which losses it explains."""
