"""Trials, the engines that run them, and the judging of a model's replay against measured runs."""
