"""A program that tries what a lab needs from the kernel, and fails with the reason."""

import socket
import sys

from lossprint.base.errors import LossprintError
from lossprint.collectors.lab.real_time import wiring

if __name__ == "__main__":
    try:
        wiring.enter_hub()
        wiring.ip("link add near type veth peer name far")
        socket.socket(socket.AF_PACKET, socket.SOCK_RAW).close()
    except (OSError, LossprintError) as error:
        sys.exit(getattr(error, "strerror", None) or str(error))
