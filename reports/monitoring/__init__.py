"""For Prometheus: the metrics, and the files in `setup/` that alert on them and draw them."""
