"""Sends numbered frames over a veth pair, and prints the numbers of those lost: count.py FROM TO PACKETS."""

import socket
import sys

BATCH = 2000
ETHER_TYPE = 0x88B5  # Set aside for experiments.
SO_RCVBUFFORCE = 33

source, destination, packets = sys.argv[1], sys.argv[2], int(sys.argv[3])
sender, receiver = (socket.socket(socket.AF_PACKET, socket.SOCK_RAW) for _ in range(2))
sender.bind((source, 0))
receiver.bind((destination, ETHER_TYPE))
receiver.setsockopt(socket.SOL_SOCKET, SO_RCVBUFFORCE, 1 << 26)
header = b"\xff" * 12 + ETHER_TYPE.to_bytes(2)
lost = set(range(packets))


def receive(wait_s):
    receiver.settimeout(wait_s)
    try:
        while True:
            lost.remove(int.from_bytes(receiver.recv(64)[len(header) :]))
    except (BlockingIOError, TimeoutError):
        pass


for first in range(0, packets, BATCH):
    for number in range(first, min(first + BATCH, packets)):
        sender.send(header + number.to_bytes(4))
    receive(0)
receive(1)
print(*sorted(lost))
