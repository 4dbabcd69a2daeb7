"""Maximum likelihood for one family: losses as gaps, the search, and the intervals."""
