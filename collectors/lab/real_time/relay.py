"""A program that joins its standard input and output to a TCP port, for ssh's `ProxyCommand`."""

import os
import socket
import sys
import threading
from contextlib import suppress

_CHUNK_BYTES = 256 * 1024


def _upstream(connection: socket.socket) -> None:
    with suppress(OSError):
        while data := os.read(0, _CHUNK_BYTES):
            connection.sendall(data)
    os._exit(0)  # ssh has gone, and over a cut link the far end would never say goodbye


def main() -> None:
    """Relay until either side closes."""
    address, port = sys.argv[1:]
    try:
        connection = socket.create_connection((address, int(port)))
    except OSError as error:
        sys.exit(f"connect to host {address} port {port}: {error.strerror}")
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    threading.Thread(target=_upstream, args=[connection], daemon=True).start()
    with suppress(OSError):
        while data := connection.recv(_CHUNK_BYTES):
            sys.stdout.buffer.write(data)
            sys.stdout.buffer.flush()
    os._exit(0)


if __name__ == "__main__":
    main()
