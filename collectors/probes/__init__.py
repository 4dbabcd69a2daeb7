"""One module for each program that a run drives on a host: its command line, and how to read what it prints."""
