"""Sends numbered datagrams to itself, and prints the numbers of those lost: count.py DEVICE ADDRESS PACKETS.

A guest's system calls are slow, so each moves a whole batch.
"""

import ctypes
import socket
import sys
import time
from array import array

BATCH = 1000
SO_SNDBUFFORCE, SO_RCVBUFFORCE = 32, 33

device, address, packets = sys.argv[1], sys.argv[2], int(sys.argv[3])
sender, receiver = (socket.socket(socket.AF_INET, socket.SOCK_DGRAM) for _ in range(2))
sender.setsockopt(socket.SOL_SOCKET, SO_SNDBUFFORCE, 1 << 26)
receiver.setsockopt(socket.SOL_SOCKET, SO_RCVBUFFORCE, 1 << 26)
sender.setsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, device.encode())
receiver.bind((address, 0))
sender.connect(receiver.getsockname())

libc = ctypes.CDLL(None)
numbers = array("I", range(BATCH))
iovecs = array("Q", [word for n in range(BATCH) for word in (numbers.buffer_info()[0] + 4 * n, 4)])
mmsghdrs = array("Q", [word for n in range(BATCH) for word in (0, 0, iovecs.buffer_info()[0] + 16 * n, 1, 0, 0, 0, 0)])
messages = ctypes.c_void_p(mmsghdrs.buffer_info()[0])

lost = []
for first in range(0, packets, BATCH):
    sent = range(first, min(first + BATCH, packets))
    numbers[: len(sent)] = array("I", sent)
    if libc.sendmmsg(sender.fileno(), messages, len(sent), 0) != len(sent):
        sys.exit("Not every datagram was sent.")
    time.sleep(0.01)
    arrived = max(libc.recvmmsg(receiver.fileno(), messages, BATCH, socket.MSG_DONTWAIT, None), 0)
    lost += sorted(set(sent).difference(numbers[:arrived]))
print(" ".join(map(str, lost)))
