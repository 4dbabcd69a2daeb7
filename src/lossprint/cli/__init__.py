"""The command line. Each module is one command, and imports heavy libraries only when it runs."""
