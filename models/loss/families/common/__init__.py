"""What the families share: their interface, and the likelihoods of renewal processes and hidden chains."""
