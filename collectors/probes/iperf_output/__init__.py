"""What iperf 2 and iperf3 print, read into one form. Start at `read`."""
