"""One measurement, from locking its hosts to writing run.json. Start at `recording`."""
