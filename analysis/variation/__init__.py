"""What changes on a path besides its loss: the round trip and the capacity."""
