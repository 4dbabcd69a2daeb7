"""What each command does. The CLI, the Python API and the DAGs all call these."""
