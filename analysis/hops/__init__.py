"""Where a path loses: at which hop, and in which direction."""
