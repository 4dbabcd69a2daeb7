"""What runs a trial: the lab, ns-2 or ns-3."""
