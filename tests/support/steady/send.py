"""Sends evenly spaced UDP packets: send.py ADDRESS PACKETS PER_SECOND. The port counts them, for the lab's log."""

import socket
import sys
import time

address, packets, per_second = sys.argv[1], int(sys.argv[2]), int(sys.argv[3])
with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as sender:
    start = time.monotonic()
    for number in range(packets):
        if (early := start + number / per_second - time.monotonic()) > 0.0003:
            time.sleep(early)
        sender.sendto(b"x", (address, 1 + number % 65_535))
time.sleep(0.1)
