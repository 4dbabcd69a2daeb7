"""The short names on a timeline, and in its list of losses."""

from lossprint.reports.text.diagnosis import cause, limit
from lossprint.schema.summary.limit import Limit
from lossprint.schema.summary.path import Bottleneck, Cause

CAUSES = {
    "systemic": "random or bursty",
    "congestion": "congestion",
    "policer": "policer",
    "outage": "outage",
    "unknown": "cause unknown",
}
LIMITS = {
    "capacity": "capacity",
    "loss": "loss",
    "policer": "policer",
    "reordering": "reordering",
    "receiver_window": "rcv. window",
    "receiver_application": "slow reader",
    "send_buffer": "send buffer",
    "sender_application": "slow sender",
    "round_trips": "round trips",
    "stalled": "stalled",
    "unknown": "unknown",
}
EVIDENCE = {
    "receiver": "the receiver's capture lacks it",
    "sack": "later data was SACKed",
    "stalled_ack": "the ACKs stayed short of it",
    "timestamp": "the ACK echoed a later copy",
    "ack_timing": "the ACK followed a later copy",
    "no_dsack": "it drew no D-SACK",
    "gap": "the sequence numbers skip it",
    "sending_order": "the order of sending skips it",
    "unanswered": "no ACK ever reported it",
    "retransmission": "it was sent again (weak)",
}


def of_client(found: Cause, path: Bottleneck, held: Limit) -> str:
    """What stands above the timeline of a path that the rest of the page does not describe."""
    limited = f"It was held back longest by {limit.NAMES[held.verdict]}." if held.verdict != "unknown" else ""
    return f"{cause.verdict(found, path) or 'Nothing was lost.'} {limited}".strip()
