"""Hands campaigns' metrics to Prometheus: as text, as a file for node_exporter, or from a server."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib.resources import files
from pathlib import Path

from prometheus_client import CollectorRegistry, generate_latest, start_http_server

from lossprint.base.errors import LossprintError
from lossprint.base.files import write_text
from lossprint.base.progress import note
from lossprint.reports.monitoring.metrics import Metrics
from lossprint.schema.present import Present


class Exporter:
    """A scrape gets what was last published, and so never waits for a large campaign to be read."""

    def __init__(self, file: Path | None = None) -> None:
        self._file, self._metrics, self._registry = file, Metrics(), CollectorRegistry()
        self._registry.register(self._metrics)

    def publish(self, campaigns: Sequence[Present]) -> None:
        """Make these the metrics. The file is replaced in one step, as node_exporter needs."""
        self._metrics.campaigns = campaigns
        if self._file:
            write_text(self._file, self.text())

    def text(self) -> str:
        """In Prometheus's text format."""
        return generate_latest(self._registry).decode()

    @contextmanager
    def serving(self, address: str, port: int) -> Iterator[None]:
        """Answer scrapes for as long as the block lasts."""
        try:
            server, _ = start_http_server(port, address, self._registry)
        except (OSError, UnicodeError) as error:
            why = error.strerror if isinstance(error, OSError) else "that is not an address"
            raise LossprintError(f"Cannot listen on {address}, port {port}: {why}. Change --bind or --port.") from None
        note(f"Serving metrics at http://{f'[{address}]' if ':' in address else address}:{server.server_port}/metrics")
        try:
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
