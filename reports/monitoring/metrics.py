"""Campaigns' present figures as Prometheus metrics. A figure that is not known has no sample."""

from collections.abc import Callable, Iterator, Sequence

from prometheus_client import Metric
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from lossprint.schema.present import Level, Present

_PATH = ("campaign", "source", "destination", "method")

_FIGURES: dict[str, tuple[str, Callable[[Level], float | None]]] = {
    "loss_ratio": ("The share of packets lost since the path last changed", lambda x: x.loss_rate.value),
    "loss_lower_ratio": ("The lower end of the loss ratio's 90% interval", lambda x: x.loss_rate.low),
    "loss_upper_ratio": ("The upper end of the loss ratio's 90% interval", lambda x: x.loss_rate.high),
    "latest_loss_ratio": ("The share of packets lost in the latest run alone", lambda x: x.latest_loss_rate),
    "goodput_bytes_per_second": (
        "The median goodput since the path last changed, at the setting that did best",
        lambda x: x.goodput_bps and x.goodput_bps / 8,
    ),
    "round_trip_seconds": ("The round trip in the latest run", lambda x: x.rtt_s),
    "changed": ("1 if the path's loss process has changed", lambda x: x.changed_at is not None),
    "last_change_timestamp_seconds": ("When it last changed, or 0", lambda x: x.changed_at or 0),
    "last_success_timestamp_seconds": ("When the latest run ended, or 0", lambda x: x.last_success or 0),
    "stale_timestamp_seconds": ("When the figures count as stale, unless a run succeeds", lambda x: x.stale_after),
    "failures": ("Attempts that have failed since the latest success", lambda x: x.failures),
}


class Metrics(Collector):
    """Gives whatever `campaigns` holds when it is asked."""

    def __init__(self, campaigns: Sequence[Present] = ()) -> None:
        self.campaigns = campaigns

    def collect(self) -> Iterator[Metric]:
        campaigns = self.campaigns
        paths = [([each.campaign, *level.path, level.method], level) for each in campaigns for level in each.paths]
        for name, (meaning, figure) in _FIGURES.items():
            yield _gauge(name, meaning, _PATH, [(labels, figure(level)) for labels, level in paths])
        yield _gauge(
            "cause_info",
            "Why the path loses packets, by its latest report",
            [*_PATH, "cause"],
            [([*labels, level.cause], 1) for labels, level in paths if level.cause],
        )
        yield _gauge(
            "lossy_hop_info",
            "The hop at which the loss begins, or each of those at which it may",
            [*_PATH, "hop", "address"],
            [([*labels, str(hop), x.route[hop - 1] or ""], 1) for labels, x in paths for hop in x.lossy_hops],
        )
        yield _gauge(
            "suspect_paths",
            "The lossy paths that share this host or hop",
            ["campaign", "method", "kind", "name"],
            [
                ([each.campaign, suspect.method, place.kind, place.name], len(suspect.paths))
                for each in campaigns
                for suspect in each.suspects
                for place in suspect.places
            ],
        )


def _gauge(name: str, meaning: str, labels: Sequence[str], samples: Sequence[tuple[list[str], float | None]]) -> Metric:
    family = GaugeMetricFamily(f"lossprint_{name}", f"{meaning}.", labels=labels)
    for values, sample in samples:
        if sample is not None:
            family.add_metric(values, sample)
    return family
