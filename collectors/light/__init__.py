"""One probe run: light traffic on a fixed schedule, and mtr beside it."""
