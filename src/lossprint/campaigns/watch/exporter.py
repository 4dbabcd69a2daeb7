"""Hands campaigns' metrics to Prometheus: as text, as a file for node_exporter, or from a server."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib.resources import files
from pathlib import Path
from typing import Protocol

from prometheus_client import CollectorRegistry, generate_latest, start_http_server

from lossprint.base.errors import LossprintError
from lossprint.base.files import write_text
from lossprint.base.progress import note
from lossprint.campaigns.watch.repeating import repeating
from lossprint.reports.monitoring.metrics import Metrics
from lossprint.schema.present import Present

_POLL_S = 1.0
_REST, _LONGEST_REST_S = 4, 60.0
"""Reading is followed by a rest so many times as long, which leaves the processor to the measurements."""


class Watched(Protocol):
    """A campaign."""

    def present(self) -> Present: ...

    def version(self) -> object: ...


class Exporter:
    """A scrape gets what was last read, and so never waits for a large campaign."""

    def __init__(self, campaigns: Sequence[Watched], file: Path | None = None) -> None:
        self._campaigns, self._file = campaigns, file
        self._metrics, self._registry = Metrics(), CollectorRegistry()
        self._registry.register(self._metrics)
        self._versions: list[object] = [None] * len(campaigns)
        self._rested_at = 0.0
        self.presents: dict[int, Present] = {}

    def refresh(self) -> None:
        """Read the campaigns that have something new. The file is replaced in one step, as node_exporter needs."""
        began, versions = time.monotonic(), [campaign.version() for campaign in self._campaigns]
        if began < self._rested_at or versions == self._versions:
            return
        for number, campaign in enumerate(self._campaigns):
            if versions[number] != self._versions[number]:
                self.presents[number] = campaign.present()
        if len({each.campaign for each in self.presents.values()}) < len(self.presents):
            raise LossprintError(
                "Two of the campaigns have the same name, so their metrics would mix. Give one of them."
            )
        self._metrics.campaigns = list(self.presents.values())
        if self._file:
            write_text(self._file, self.text())
        self._versions, ended = versions, time.monotonic()
        self._rested_at = ended + min(_REST * (ended - began), _LONGEST_REST_S)

    def text(self) -> str:
        """In Prometheus's text format."""
        return generate_latest(self._registry).decode()

    @contextmanager
    def serving(self, address: str, port: int) -> Iterator[None]:
        """Keep the metrics fresh, and answer scrapes, for as long as the block lasts."""
        self.refresh()
        try:
            server, _ = start_http_server(port, address, self._registry)
        except (OSError, UnicodeError) as error:
            why = error.strerror if isinstance(error, OSError) else "that is not an address"
            raise LossprintError(f"Cannot listen on {address}, port {port}: {why}. Change --bind or --port.") from None
        note(f"Serving metrics at http://{f'[{address}]' if ':' in address else address}:{server.server_port}/metrics")
        try:
            with repeating(self.refresh, _POLL_S):
                yield
        finally:
            server.shutdown()
            server.server_close()


def write_setup(folder: Path) -> Iterator[tuple[Path, bool]]:
    """Each file for Prometheus, Alertmanager and Grafana, and whether it was written. One that is there is kept."""
    for source in sorted(files("lossprint.reports.monitoring").joinpath("setup").iterdir(), key=str):
        if fresh := not (folder / source.name).exists():
            write_text(folder / source.name, source.read_text(encoding="utf-8"))
        yield folder / source.name, fresh
