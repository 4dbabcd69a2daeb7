"""Driving irtt, whose server counts what it receives, and so tells loss on the way there from loss on the way back."""

import json

import numpy as np

from lossprint.collectors.hosts.facts import Address
from lossprint.collectors.probes.series import Series, clustering, in_flight
from lossprint.schema.probe import Counts, Directions

OUTPUT = "irtt.json"
"""An irtt that is interrupted writes its result to a file, but not to standard output."""
MAX_PROBES = 100_000
"""irtt writes a kilobyte for each probe, and only when it ends."""


def _endpoint(address: Address | None, port: int) -> str:
    return f"[{address}]:{port}" if address and address.version == 6 else f"{address or ''}:{port}"


def server_command(address: Address | None, port: int) -> list[str]:
    """A server that outlasts any outage. Without an address it listens on all, as it must behind a NAT."""
    return ["irtt", "server", "-b", _endpoint(address, port), "-i", "0", "--timeout=0", "--set-src-ip"]


def check_command(address: Address, port: int, *, duration_s: float, interval_s: float) -> list[str]:
    """Asks the server whether it would take the test."""
    test = ["-d", f"{duration_s:.3f}s", "-i", f"{interval_s:.6f}s"]
    return ["irtt", "client", "-Q", *test, "-n", "--timeouts=300ms,300ms,500ms,1s,1s,2s", _endpoint(address, port)]


def client_command(address: Address, port: int, *, duration_s: float, interval_s: float) -> list[str]:
    """The test itself."""
    check = check_command(address, port, duration_s=duration_s, interval_s=interval_s)
    return [*(word for word in check[:-1] if word != "-n"), "--tstamp=none", "--wait=3x1s", "-o", OUTPUT, check[-1]]


def read_series(text: str, *, interval_s: float, waited: bool) -> Series | None:
    """From the output of `client_command`. `waited` says that irtt ended by itself. None if no request is settled."""
    try:
        test = json.loads(text)
    except ValueError:
        return None
    trips = test["round_trips"] or []
    answered = [number for number, trip in enumerate(trips) if trip["lost"] == "false"]
    rtts_s = np.array([trips[number]["delay"]["rtt"] for number in answered]) / 1e9
    sent = len(trips) - (0 if waited else in_flight(rtts_s.max(initial=0), interval_s))
    if sent <= 0:
        return None
    directions = None
    if answered:
        # Each reply carries the server's count, so nothing is known of the losses after the last.
        known = answered[-1] + 1
        arrived = min(max(test["stats"]["server_packets_received"], len(answered)), known)
        fates = np.array([trip["lost"] for trip in trips[:known]])
        # irtt can tell the direction of only the last 64 losses in a row. The others cluster, whichever way they went.
        forward, back = (clustering(np.isin(fates, (way, "true"))) for way in ("true_up", "true_down"))
        directions = Directions(
            forward=Counts(sent=known, lost=known - arrived, dispersion=forward),
            back=Counts(sent=arrived, lost=arrived - len(answered), dispersion=back),
        )
    times = np.array([trip["timestamps"]["client"]["send"]["wall"] for trip in trips[:sent]]) / 1e9
    return Series(~np.isin(np.arange(sent), answered), np.maximum.accumulate(times), rtts_s, directions)
