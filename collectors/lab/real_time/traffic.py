"""The greedy TCP flows that a topology asks for. They run in one thread of the keeper, and end with it."""

import math
import os
import selectors
import socket
import struct
import threading
import time
from collections import deque
from contextlib import suppress
from typing import NamedTuple

from lossprint.collectors.lab.real_time import kernel, wiring

_CHUNK = bytearray(128 * 1024)
_STAGGER_S = 0.005
"""Between the flows of one entry, which would otherwise go through slow start in step."""
_WAKE_AT_BYTES = 32 * 1024
"""Waking to read each packet would cost as much as the link itself."""
_PASS_EVERY_S = 0.05
_TCP_INFO = struct.Struct("B79xI44xQ8xI")
_ESTABLISHED = 1


class _Info(NamedTuple):
    state: int
    window_packets: int
    received_bytes: int
    unsent_bytes: int


def _info(connection: socket.socket) -> _Info:
    return _Info(*_TCP_INFO.unpack(connection.getsockopt(socket.SOL_TCP, socket.TCP_INFO, _TCP_INFO.size)))


class _Flow:
    """Both ends of one flow. Each socket is registered with the method that serves it."""

    def __init__(
        self, entry: wiring.Spec, address: str, namespaces: dict[str, int], selector: selectors.BaseSelector
    ) -> None:
        self._entry, self._selector = entry, selector
        self._source = namespaces[entry["source"]]
        self._receivers: list[socket.socket] = []
        with kernel.inside("net", namespaces[entry["destination"]]):
            listener = socket.create_server((address, 0))
        self._clamp(listener)
        selector.register(listener, selectors.EVENT_READ, self._accept)
        self._target: tuple[str, int] = listener.getsockname()
        self._sender = self._new_sender()

    def counters(self) -> tuple[int, int, int]:
        """The port, the bytes received and the congestion window."""
        sender = _info(self._sender)
        received = sum(_info(receiver).received_bytes for receiver in self._receivers)
        return self._target[1], received, sender.window_packets if sender.state == _ESTABLISHED else 0

    def is_starved(self) -> bool:
        """Whether TCP has run out of data to send."""
        sender = _info(self._sender)
        return sender.state == _ESTABLISHED and sender.unsent_bytes == 0

    def start(self) -> None:
        """Connect, and send from then on."""
        self._sender.connect_ex(self._target)
        self._selector.register(self._sender, selectors.EVENT_WRITE, self._send)

    def _new_sender(self) -> socket.socket:
        with kernel.inside("net", self._source):
            sender = socket.socket()
        try:
            sender.setsockopt(socket.SOL_TCP, socket.TCP_CONGESTION, self._entry["congestion_control"].encode())
        except FileNotFoundError:
            raise wiring.unknown_congestion_control(self._entry["congestion_control"]) from None
        # Enough unsent data to stay greedy, without filling megabytes of buffer for each of many flows.
        sender.setsockopt(socket.SOL_TCP, socket.TCP_NOTSENT_LOWAT, 8 * len(_CHUNK))
        sender.setblocking(False)
        return sender

    def _clamp(self, receiver: socket.socket) -> None:
        if self._entry["window_bytes"]:
            receiver.setsockopt(socket.SOL_TCP, socket.TCP_WINDOW_CLAMP, self._entry["window_bytes"])

    def _accept(self, listener: socket.socket) -> None:
        receiver = listener.accept()[0]
        # Unread data must be a small part of the buffer, or the window never opens. Unlike SO_RCVBUF, a high mark
        # enlarges the buffer and leaves the kernel free to enlarge it further.
        for mark in (32 * _WAKE_AT_BYTES, _WAKE_AT_BYTES):
            receiver.setsockopt(socket.SOL_SOCKET, socket.SO_RCVLOWAT, mark)
        self._clamp(receiver)
        self._receivers.append(receiver)
        self._selector.register(receiver, selectors.EVENT_READ, self._receive)

    def _send(self, sender: socket.socket) -> None:
        try:
            sender.send(_CHUNK)
        except (TimeoutError, ConnectionError):  # TCP gave up, as it does after a long outage
            self._selector.unregister(sender)
            self._sender = self._new_sender()
            self.start()

    def _receive(self, receiver: socket.socket) -> None:
        count = 0
        with suppress(TimeoutError, ConnectionError):
            count = receiver.recv_into(_CHUNK, 0, socket.MSG_TRUNC | socket.MSG_DONTWAIT)  # discards without copying
        if count:
            self._clamp(receiver)  # the kernel's tuning of the buffer lifts it again
        else:
            self._selector.unregister(receiver)


class Flows:
    """Starts every flow at its time, and counts what arrives."""

    def __init__(self, spec: wiring.Spec, namespaces: dict[str, int]) -> None:
        addresses = {host["name"]: host["address"] for host in spec["hosts"]}
        self._selector = selectors.DefaultSelector()
        self._entries: list[tuple[wiring.Spec, list[_Flow]]] = []
        self.starved_s = 0.0
        """The time for which this thread was kept waiting while flows ran dry, weighted by their share of all."""
        starts = []
        for entry in spec["traffic"]:
            address = addresses[entry["destination"]]
            flows = [_Flow(entry, address, namespaces, self._selector) for _ in range(entry["flows"])]
            self._entries.append((entry, flows))
            starts += [(entry["start_s"] + number * _STAGGER_S, flow) for number, flow in enumerate(flows)]
        self._waiting = deque(sorted(starts, key=lambda start: start[0]))
        if starts:
            threading.Thread(target=self._run, daemon=True).start()

    def counters(self) -> list[tuple[str, str, list[tuple[int, int, int]]]]:
        """The source and destination of each entry, and the counters of its flows."""
        return [
            (entry["source"], entry["destination"], [flow.counters() for flow in flows])
            for entry, flows in self._entries
        ]

    def _run(self) -> None:
        with suppress(PermissionError):
            os.setpriority(os.PRIO_PROCESS, threading.get_native_id(), -15)
        flows = [flow for _, flow in self._waiting]
        began, last_s = time.monotonic(), 0.0
        while True:
            next_start_s = self._waiting[0][0] if self._waiting else math.inf
            ready = self._selector.select(min(next_start_s - last_s, _PASS_EVERY_S))
            now_s = time.monotonic() - began
            if (held_up_s := now_s - last_s - _PASS_EVERY_S) > _PASS_EVERY_S:
                self.starved_s += held_up_s * sum(flow.is_starved() for flow in flows) / len(flows)
            last_s = now_s
            for key, _ in ready:
                with suppress(BlockingIOError):
                    key.data(key.fileobj)
            while self._waiting and self._waiting[0][0] <= now_s:
                self._waiting.popleft()[1].start()
