"""UDP for tests: recorded through the lab, and crafted."""
