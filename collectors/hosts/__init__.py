"""The machines that a run uses, and how to reach each."""
