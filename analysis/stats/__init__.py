"""Laws, intervals and tests. Nothing here knows of networks."""
