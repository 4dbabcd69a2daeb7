"""Each engine turns a `Trial` into an `Outcome`."""
