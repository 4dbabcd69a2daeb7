"""What a row is, and a reader for each kind of row. Start at `decide`."""
