"""The sizes of an everyday TCP segment, and the length of its timer."""

HEADER_BYTES = 52
"""IPv4, TCP and the timestamp option."""
USUAL_MSS_BYTES = 1500 - HEADER_BYTES
TIMER_S = 0.15
"""No stack's retransmission timer exceeds two round trips by less."""

_USUAL_MTUS = (576, 1280, 1492, 1500, 9000, 9001)


def full_packet_bytes(mss_bytes: int, *, ipv6: bool | None = None) -> int:
    """The size of the IP packet around a full segment, whose headers are taken to be those that fill a usual MTU.

    Failing that, TCP has timestamps, unless they would not fit into Ethernet's 1500 bytes.
    """
    headers = {False: (52, 40), True: (72, 60), None: (52, 40, 72, 60)}[ipv6]
    sizes = [mss_bytes + header for header in headers]
    likely = sizes[1] if sizes[1] <= 1500 < sizes[0] else sizes[0]
    return next((size for size in sizes if size in _USUAL_MTUS), likely)
