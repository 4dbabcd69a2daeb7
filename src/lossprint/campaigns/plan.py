"""The runs of one cycle of a campaign, and their order.

A round holds one run on each of some paths that share no host. Rounds are computed when asked for, since a mesh of 500
hosts has millions of runs.
"""

import math
import random
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from lossprint.campaigns.file import CampaignFile
from lossprint.campaigns.rounds import colour
from lossprint.collectors.hosts.host import Host
from lossprint.schema.campaign import Method, PlannedRun
from lossprint.schema.settings import HostPair, RunSettings

RUN_OVERHEAD_S = 3.0
"""What estimates allow a run for logging in, starting programs and fetching their output."""

PROBES_FROM_A_HOST = 8
"""At once. sshd begins to refuse logins when ten are under way."""

_MIN_BATCH_S = 120.0
"""Airflow takes seconds to start a task, so a task should have minutes of work."""


class Batch(NamedTuple):
    """Some consecutive rounds of a cycle, or one of several equal shares of each."""

    cycle: int
    first_round: int
    end_round: int
    share: int = 0
    shares: int = 1

    def __str__(self) -> str:
        share = f", share {self.share + 1} of {self.shares}" if self.shares > 1 else ""
        return f"cycle {self.cycle}, rounds {self.first_round + 1} to {self.end_round}{share}"


@dataclass(frozen=True)
class Plan:
    """Each repeat visits every path with every setting, in an order that is shuffled afresh for each path."""

    file: CampaignFile

    @cached_property
    def paths(self) -> list[HostPair]:
        """The paths of the transfers, in the file's order."""
        return self.file.pairs()

    @cached_property
    def probed(self) -> list[HostPair]:
        """The paths of the probes."""
        return self.file.probed_pairs()

    @cached_property
    def groups(self) -> list[list[HostPair]]:
        """The sets of paths that are measured together."""
        return colour(self.paths)

    @cached_property
    def variants(self) -> list[tuple[str, int]]:
        """Each congestion control with each stream count."""
        return [(name, streams) for name in self.file.congestion_control for streams in self.file.streams]

    @property
    def runs_per_path(self) -> int:
        """In one cycle."""
        return len(self.variants) * self.file.repeats

    @property
    def run_count(self) -> int:
        """In one cycle."""
        return len(self.paths) * self.runs_per_path

    @property
    def round_count(self) -> int:
        """In one cycle."""
        return len(self.groups) * self.runs_per_path

    def duration_s(self, workers: int = 1) -> float:
        """How long a cycle takes if nothing fails."""
        at_once = self.file.limits.parallel_runs * workers
        turns = sum(math.ceil(len(group) / at_once) for group in self.groups)
        return turns * self.runs_per_path * (self.file.duration_s + RUN_OVERHEAD_S)

    def probe_round_s(self) -> float:
        """How long it takes to probe every path once."""
        if not (asked := self.file.probes):
            return 0.0
        from_one = max(Counter(path.source for path in self.probed).values())
        turns = max(math.ceil(from_one / PROBES_FROM_A_HOST), math.ceil(len(self.probed) / asked.parallel))
        return turns * (asked.duration_s + RUN_OVERHEAD_S)

    def includes(self, run: PlannedRun) -> bool:
        """Whether the plan asks for such a run. It may not if the file was edited after the run was made."""
        variant = run.congestion_control, run.streams
        return run.path in self._path_set and variant in self.variants and run.repeat <= self.file.repeats

    def measures(self, path: HostPair, method: Method) -> bool:
        """Whether the plan has this path."""
        return path in (self._path_set if method == "transfer" else self.probed)

    def whole(self, cycle: int) -> Batch:
        """All of a cycle."""
        return Batch(cycle, 0, self.round_count)

    def batches(self, cycle: int, *, at_most: int) -> list[Batch]:
        """A cycle cut into tasks, in the order in which they should start."""
        shares = min(self.file.limits.workers, max(map(len, self.groups)), at_most)
        worth_a_task = math.ceil(_MIN_BATCH_S * self.round_count / self.duration_s(shares))
        size = max(worth_a_task, math.ceil(self.round_count / (at_most // shares)))
        return [
            Batch(cycle, first, min(first + size, self.round_count), share, shares)
            for first in range(0, self.round_count, size)
            for share in range(shares)
        ]

    def rounds(self, batch: Batch) -> Iterator[list[PlannedRun]]:
        """The batch's runs, round by round."""
        for number in range(batch.first_round, min(batch.end_round, self.round_count)):
            visit, place = divmod(number, len(self.groups))
            repeat, turn = divmod(visit, len(self.variants))
            group = self.groups[self._order(len(self.groups), batch.cycle, visit)[place]]
            runs = []
            for path in group[batch.share :: batch.shares]:
                variant = self.variants[self._order(len(self.variants), batch.cycle, repeat, *path)[turn]]
                runs.append(PlannedRun(batch.cycle, path, *variant, repeat + 1))
            yield runs

    def transfer(self, run: PlannedRun) -> tuple[Host, Host, RunSettings]:
        """The host that connects, the host that listens, and the settings. Data goes from the path's source."""
        file = self.file
        source, destination = run.path
        reverse = not (file.hosts[source].can_connect and file.hosts[destination].inbound)
        settings = RunSettings(
            streams=run.streams,
            duration_s=file.duration_s,
            congestion_control=run.congestion_control,
            rate_cap_bps=file.rate_cap_bps,
            window_bytes=file.window_bytes,
            ipv6=file.ipv6,
            port=file.port,
            reverse=reverse,
        )
        client, server = (destination, source) if reverse else (source, destination)
        return file.host(client), file.host(server), settings

    def expected_bytes(self, streams: int, rate_bps: float | None = None) -> int:
        """What a run will send on a path that is known to reach `rate_bps`, or on one not yet measured."""
        rate_bps = rate_bps or self.file.expected_rate_bps
        if self.file.rate_cap_bps:
            rate_bps = min(rate_bps, streams * self.file.rate_cap_bps)
        return math.ceil(rate_bps * self.file.duration_s / 8)

    @cached_property
    def _path_set(self) -> frozenset[HostPair]:
        return frozenset(self.paths)

    def _order(self, count: int, *key: object) -> list[int]:
        """A shuffle that every process computes alike. Python promises that only of `random()` from a text seed."""
        draw = random.Random(repr((self.file.seed, *key))).random
        return sorted(range(count), key=lambda _: draw())
