"""Makes runs: hosts, iperf, captures, ping, campaign plans and the lab."""
