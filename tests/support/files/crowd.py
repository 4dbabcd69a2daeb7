"""A crafted capture of one sender and many receivers."""

import socket

from tests.support.files import wire

SENDER, LOSSY = wire.HOSTS[4][0], "198.51.100.7"


def connection(number, receiver, *, loses):
    """The crafted transfer to another host and port. Without its loss, it ends after three segments."""
    frames = wire.transfer()
    for frame in frames if loses else frames[:6] + frames[13:16]:
        head = frame.data[:24].replace(socket.inet_aton(wire.HOSTS[4][1]), socket.inet_aton(receiver))
        head = head[:20] + head[20:].replace((40000).to_bytes(2), (40000 + number).to_bytes(2))
        yield wire.Frame(frame.time_ns + number * 10**8, head + frame.data[24:])


def written(file, receivers, lossy=(LOSSY,)):
    frames = [f for n, host in enumerate(receivers) for f in connection(n, host, loses=host in lossy)]
    file.write_bytes(wire.pcap(frames, 101))
    return file
