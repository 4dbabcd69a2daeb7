"""Words that only a path's page needs."""
