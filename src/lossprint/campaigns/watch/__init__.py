"""Watching paths between their transfers: probes, how the paths are now, and the metrics that say so."""
