"""The greedy TCP flows that a topology asks for. They run in one thread of the keeper, and end with it."""

import selectors
import socket
import threading
import time
from collections import deque
from contextlib import suppress
from dataclasses import dataclass

from lossprint.collectors.lab import kernel, wiring

_CHUNK_BYTES = 128 * 1024
_STAGGER_S = 0.005
"""Between the flows of one entry, which would otherwise go through slow start in step."""


@dataclass
class _Flow:
    source_namespace: int
    congestion_control: str
    listener: socket.socket
    received_bytes: int = 0

    def sender(self) -> socket.socket:
        with kernel.inside("net", self.source_namespace):
            sender = socket.socket()
        try:
            sender.setsockopt(socket.IPPROTO_TCP, socket.TCP_CONGESTION, self.congestion_control.encode())
        except FileNotFoundError:
            raise wiring.unknown_congestion_control(self.congestion_control) from None
        # Enough unsent data to stay greedy, without filling megabytes of buffer for each of many flows.
        sender.setsockopt(socket.IPPROTO_TCP, socket.TCP_NOTSENT_LOWAT, 4 * _CHUNK_BYTES)
        sender.setblocking(False)
        return sender


class Flows:
    """Starts the flows, and counts what arrives."""

    def __init__(self, spec: wiring.Spec, namespaces: dict[str, int]) -> None:
        addresses = {host["name"]: host["address"] for host in spec["hosts"]}
        self._selector = selectors.DefaultSelector()
        self._entries: list[tuple[str, str, list[_Flow]]] = []
        self._buffer = bytearray(_CHUNK_BYTES)
        waiting = []
        for entry in spec["traffic"]:
            source, destination = entry["source"], entry["destination"]
            flows = []
            for number in range(entry["flows"]):
                with kernel.inside("net", namespaces[destination]):
                    listener = socket.create_server((addresses[destination], 0))
                flow = _Flow(namespaces[source], entry["congestion_control"], listener)
                self._selector.register(listener, selectors.EVENT_READ, (self._accept, flow))
                flows.append(flow)
                waiting.append((entry["start_s"] + number * _STAGGER_S, flow, flow.sender()))
            self._entries.append((source, destination, flows))
        self._waiting = deque(sorted(waiting, key=lambda start: start[0]))
        if waiting:
            threading.Thread(target=self._run, daemon=True).start()

    def received(self) -> list[tuple[str, str, list[int]]]:
        """The source and destination of each entry, and the bytes that each of its flows has delivered."""
        return [(*ends, [flow.received_bytes for flow in flows]) for *ends, flows in self._entries]  # type: ignore[misc]

    def _run(self) -> None:
        began = time.monotonic()
        while True:
            now_s = time.monotonic() - began
            while self._waiting and self._waiting[0][0] <= now_s:
                self._connect(*self._waiting.popleft()[1:])
            for key, _ in self._selector.select(self._waiting[0][0] - now_s if self._waiting else None):
                handle, flow = key.data
                with suppress(BlockingIOError):
                    handle(flow, key.fileobj)

    def _connect(self, flow: _Flow, sender: socket.socket) -> None:
        sender.connect_ex(flow.listener.getsockname())
        self._selector.register(sender, selectors.EVENT_WRITE, (self._send, flow))

    def _accept(self, flow: _Flow, listener: socket.socket) -> None:
        self._selector.register(listener.accept()[0], selectors.EVENT_READ, (self._receive, flow))

    def _send(self, flow: _Flow, sender: socket.socket) -> None:
        try:
            sender.send(self._buffer)
        except (TimeoutError, ConnectionError):  # TCP gave up, as it does after a long outage
            self._close(sender)
            self._connect(flow, flow.sender())

    def _receive(self, flow: _Flow, receiver: socket.socket) -> None:
        count = 0
        with suppress(TimeoutError, ConnectionError):
            count = receiver.recv_into(self._buffer, flags=socket.MSG_TRUNC | socket.MSG_DONTWAIT)
        flow.received_bytes += count
        if not count:
            self._close(receiver)

    def _close(self, connection: socket.socket) -> None:
        self._selector.unregister(connection)
        connection.close()
