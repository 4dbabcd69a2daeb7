"""What every layer shares: errors, estimates, units, progress and safe file writing."""
