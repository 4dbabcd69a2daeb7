"""The sizes of an everyday TCP segment."""

HEADER_BYTES = 52
"""IPv4, TCP and the timestamp option."""
USUAL_MSS_BYTES = 1500 - HEADER_BYTES
