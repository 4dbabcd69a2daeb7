"""A capture of many paths: what each lost, and whether they lose alike."""
