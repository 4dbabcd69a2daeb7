"""What the parallel flows of one run did: their timeline, steady state and synchronization."""
