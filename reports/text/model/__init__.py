"""The sentences on a loss model: what it is, how well it imitates the path, and what to measure next."""
