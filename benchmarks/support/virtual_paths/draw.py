"""Draws a path, a sender and a fault from a seed, and makes them a scenario."""

import random
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from benchmarks.support.virtual_paths.draft import CROSS, Draft
from benchmarks.support.virtual_paths.faults import KINDS, heavy_loss, random_loss
from lossprint.collectors.lab.parts import Periodic
from lossprint.collectors.lab.path import RECEIVER, SENDER, CrossTraffic, LabPath
from lossprint.collectors.lab.virtual_time.plan import Scenario, Stage, Stream

CONTROLS = {"cubic": 45, "reno": 20, "bbr": 20, "htcp": 3, "westwood": 3, "illinois": 3, "bic": 3, "highspeed": 3}
NEAR_FROM = 1_000_000
"""Seeds from this one on draw paths within a site or a town, whose round trip is shorter than a bin of the series."""
MANY_FROM = 2_000_000
"""From this one on, they draw transfers of many streams instead, whose sum is as steady as what a policer passes."""
HEAVY_FROM = 3_000_000
"""From this one on, they draw only random loss that is as heavy as a policer's, on near and far paths in turn."""
_OLD_STACK = {"net.ipv4.tcp_recovery": 0, "net.ipv4.tcp_early_retrans": 0}


def _plain(rng: random.Random, near: bool) -> Draft:
    """Fast paths are near and their runs short, so that no run has many more packets than another."""
    d = Draft(rng, 0, 0, rng.choices([1500, 1280, 9000], [90, 5, 5])[0], 0, "", 1)
    d.rate_bps = d.between(1e5, 1e9) if d.chance(0.35) else d.between(4e5, 5e7)
    if near:
        d.rate_bps = d.between(2e6, 1e9)
    d.mtu = min(d.mtu, 1500) if d.rate_bps < 2e7 else d.mtu
    d.duration_s = min(max(d.between(3000, 30_000) / d.packets_per_s, 1.5), 120)
    d.rtt_s = d.between(min(0.008, d.duration_s / 600), min(0.6, d.duration_s / 60))
    if near:
        d.rtt_s = d.between(1e-4, 0.008)
    [d.control] = rng.choices([*CONTROLS], [*CONTROLS.values()])
    [d.streams] = rng.choices([1, 2, 4, 8], [65, 13, 13, 9] if d.rate_bps > 2e6 else [85, 15, 0, 0])
    return d


def _many(d: Draft, kind: Callable[[Draft], None]) -> None:
    """Give a draft many streams, and then its fault."""
    d.streams, d.rate_bps = round(d.between(10, 64)), d.between(2e7, 1e9)
    d.duration_s = max(d.between(20_000, 100_000) / d.packets_per_s, 1.5)
    d.rtt_s = d.between(0.001, min(0.2, d.duration_s / 40))
    if kind is not random_loss or d.control == "bbr":
        kind(d)
        return
    # So many streams would fill an ordinary link whatever they lost.
    d.rate_bps, duration_s = min(d.rate_bps * d.between(1, 30), 3e9), d.duration_s
    kind(d)
    d.duration_s = min(d.duration_s, 2 * duration_s)


def draw(seed: int) -> tuple[Scenario, dict[str, Any]]:
    """The measured streams come first in the scenario."""
    heavy = seed >= HEAVY_FROM
    d = _plain(random.Random(seed), bool(seed % 2) if heavy else NEAR_FROM <= seed < MANY_FROM)
    [kind] = [heavy_loss] if heavy else d.rng.choices([*KINDS], [*KINDS.values()])
    if MANY_FROM <= seed < HEAVY_FROM:
        _many(d, kind)
    else:
        kind(d)
    old = d.control != "bbr" and d.chance(0.35)
    usual = {
        "rate_bps": d.rate_bps,
        "offloads": d.rate_bps > 2e8 or d.chance(0.35),
        "sack": not (old and d.chance(0.15)),
        "timestamps": d.chance(0.85),
        "delayed_acks": d.chance(0.9),
        "ipv6": d.chance(0.1),
        "ack_loss": d.between(0.005, 0.05) * d.chance(0.1),
        # A busy host or a radio holds packets back now and then, which looks like a queue.
        "stalls": Periodic(period_s=d.between(0.3, 5), length_s=d.between(0.005, 0.08)) if d.chance(0.12) else None,
    }
    if d.others:
        d.link["cross_traffic"] = CrossTraffic(tcp_flows=1)
    path = LabPath(rtt_s=d.rtt_s, mtu=d.mtu, seed=seed, **usual | d.link)
    topology = path.topology()
    hosts = tuple(host.model_copy(update={"sysctls": _OLD_STACK if old else {}}) for host in topology.hosts)
    own = Stream(source=SENDER, destination=RECEIVER, congestion_control=d.control, **d.stream)
    senders = (SENDER, CROSS[0])
    scenario = Scenario(
        topology=topology.model_copy(update={"hosts": hosts, "traffic": ()}),
        streams=(*(replace(own, start_s=0.001 * number) for number in range(d.streams)), *d.others),
        duration_s=d.duration_s,
        readings_s=tuple(d.duration_s * step / 100 for step in range(1, 100)),
        captured=(SENDER,),
        stages=tuple(Stage(f"stage{n}", senders, cause) for n, (cause, _) in enumerate(d.stages)),
        script="".join(
            f"tc -batch - <<END\n{commands.replace('DEV', f'stage{n}')}\nEND\n"
            for n, (_, commands) in enumerate(d.stages)
        ),
        jitter_s=min(d.between(2e-5, 2e-4) if d.chance(0.7) else d.between(2e-4, 5e-3), max(d.rtt_s / 5, 2e-4)),
    )
    drawn = {name: getattr(d, name) for name in ("rate_bps", "rtt_s", "mtu", "duration_s", "control", "streams")}
    noise = {name: getattr(path, name) for name in ("offloads", "sack", "timestamps", "ipv6", "ack_loss")}
    return scenario, {
        "kind": kind.__name__,
        **drawn,
        **noise,
        **d.facts,
        "link_bps": path.rate_bps,
        "old_stack": old,
        "stalls": bool(path.stalls),
        "jitter_s": scenario.jitter_s,
        "reordering": path.reordering.probability if path.reordering else 0,
        "shared": bool(d.others or path.cross_traffic),
        "downloads": "downloads" in d.stream,
        "windowed": "window_bytes" in d.stream,
    }
