"""The papers' experiments. A study plans trials, an engine runs each, and the study judges the paper's claims."""
