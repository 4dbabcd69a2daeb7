"""How losses cluster: bursts, loss rates that allow for them, and tests of the gaps."""
