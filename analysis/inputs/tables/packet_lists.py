"""Wireshark's and tshark's lists of packets, which look like lists of losses and are not."""

import re

from lossprint.analysis.inputs.source import Source
from lossprint.base.errors import LossprintError

_HEAD_LINES = 20
_FIELD = r'(?:^|[\s,;"])(?:frame\.(?:time|number|len)|tcp\.(?:analysis|seq|ack|len|stream|flags)|_ws\.)'
_COLUMNS = r'^"?No\."?[\s,;]+"?(?:Time|Zeit)\b.*\bProto|\bProtocol\b.*\bInfo"?\s*$'
_SUMMARY = r"^\s*\d+\s+[\d.: -]+ \S+ +(?:→|->) +\S+ +[A-Z]|\[TCP [A-Z][\w -]+\]|\bSeq=\d+ Ack=\d+"
_PACKET_LIST = re.compile(f"{_FIELD}|{_COLUMNS}|{_SUMMARY}")


def refuse_packet_list(source: Source, lines: list[str]) -> None:
    """Stop if one of the first lines is of such a list, unless the user has said how to read it."""
    if source.hints.rows or source.hints.loss_column:
        return
    if any(_PACKET_LIST.search(line[:500]) for line in lines[:_HEAD_LINES] if not line.startswith("#")):
        raise LossprintError(
            f"{source.name} is a list of packets from Wireshark or tshark. A packet is no loss, and nor is a "
            "retransmission, which may be needless. Give the capture itself (.pcap or .pcapng) to `lossprint "
            "analyze`. If every row really is one loss, say --rows losses."
        )
