"""The command line: its entry point, and the options and output that commands share."""
