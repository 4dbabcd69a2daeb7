"""Playing a loss process in Python, and what steady traffic sees of it."""
