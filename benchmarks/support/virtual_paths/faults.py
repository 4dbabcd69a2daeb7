"""The faults of drawn paths. Each is a function that changes a plain `Draft`."""

import math
from collections.abc import Callable

from benchmarks.support.virtual_paths.draft import CROSS, ETHERNET_BYTES, Draft
from lossprint.collectors.lab.parts import Bursts, Periodic, Policer, Queue, Reordering
from lossprint.collectors.lab.path import CrossTraffic
from lossprint.collectors.lab.virtual_time.plan import Downloads, Pace, Stream
from lossprint.models.loss.file import build_model
from lossprint.schema.process import Exponential, LossProcess, State


def _buffer(d: Draft) -> int:
    packets = max(round(d.product * d.between(0.1, 4)), round(d.between(6, 60)))
    packets = min(packets, max(round(d.packets_per_s * d.duration_s / 15), 6))
    d.facts["buffer_s"] = packets / d.packets_per_s
    return packets


def _bucket(d: Draft) -> int:
    """It must run out early in the run, and hold a packet."""
    size = round(d.between(max(2000, d.mtu + 500), min(2e6, d.rate_bps * d.duration_s / 8)))
    d.facts["bucket_bytes"] = size * d.mtu / (d.mtu + ETHERNET_BYTES)
    return size


def _ample(d: Draft) -> None:
    d.link["queue_packets"] = packets = round(d.product * d.between(2, 8)) + round(d.between(100, 1000))
    d.facts["buffer_s"] = packets / d.packets_per_s


def _others(d: Draft, most: int) -> None:
    for _ in range(round(d.between(1, most))):
        size = round(d.rate_bps / 8 * d.between(0.2, 4))
        pauses = Downloads(size, d.between(0.2, 2), d.chance(0.5)) if d.chance(0.5) else None
        control, start_s = d.rng.choice(["cubic", "cubic", "reno"]), d.rng.uniform(0, d.duration_s / 10)
        ends = {"source": CROSS[0], "destination": CROSS[1]}
        d.others.append(Stream(**ends, congestion_control=control, start_s=start_s, downloads=pauses))


def _maybe_pauses(d: Draft, probability: float = 0.25) -> None:
    if d.chance(probability):
        size = max(round(d.rate_bps * d.duration_s / 8 / d.between(3, 15) / d.streams), 30 * d.mtu)
        d.stream["downloads"] = Downloads(size, d.between(0.2, 3), d.chance(0.7))
        d.duration_s *= 1.5


def drop_tail(d: Draft) -> None:
    d.link["queue_packets"] = _buffer(d)
    _maybe_pauses(d)


def shaper(d: Draft) -> None:
    packets, bucket, rate = _buffer(d), _bucket(d), d.wire_bps()
    if d.chance(0.6):
        commands = f"qdisc add dev DEV root tbf rate {rate} burst {bucket} limit {packets * (d.mtu + ETHERNET_BYTES)}"
    else:
        commands = _htb(rate, bucket, f"pfifo limit {packets}")
    d.stages.append(("congestion", commands))
    d.facts["shaper_bps"] = d.rate_bps
    d.faster_link()
    _maybe_pauses(d, 0.4)


def deep_queue(d: Draft) -> None:
    """It takes much of the run to fill, and then overflows once or twice."""
    d.control, d.facts["buffer_s"] = d.rng.choice(["cubic", "cubic", "reno"]), d.duration_s / d.between(5, 30)
    d.link["queue_packets"] = round(d.facts["buffer_s"] * d.packets_per_s) + 10
    if d.chance(0.6):
        size = round(d.link["queue_packets"] * d.mtu * d.between(1, 3) / d.streams)
        d.stream["downloads"] = Downloads(size, d.between(0.1, 2) * d.rtt_s * 5)
        d.duration_s *= 1.5


def _htb(rate: str, bucket: int, child: str) -> str:
    return (
        "qdisc add dev DEV root handle 1: htb default 1\n"
        f"class add dev DEV parent 1: classid 1:1 htb rate {rate} burst {bucket} cburst {bucket} quantum 10000\n"
        f"qdisc add dev DEV parent 1:1 {child}"
    )


def managed_queue(d: Draft) -> None:
    packets, size = 2 * _buffer(d) + 30, d.mtu + ETHERNET_BYTES
    low = min(max(round(packets * d.between(0.08, 0.3)), 4), 300)
    red = (
        f"red limit {packets * size} min {low * size} max {3 * low * size} avpkt {size} burst {2 * low} "
        f"probability {d.between(0.02, 0.2):.3f} bandwidth {d.wire_bps()}"
    )
    target_ms = max(5, 1500 / d.packets_per_s)
    codel = f"fq_codel target {target_ms:.0f}ms interval {95 + target_ms:.0f}ms noecn"
    d.facts["queue"] = name = d.rng.choice(["red", "red", "fq_codel", "fq_codel", "pie", "lab", "lab"])
    child = {"red": red, "fq_codel": codel, "pie": f"pie target {3 * target_ms:.0f}ms"}.get(name)
    if child:
        d.stages.append(("congestion", _htb(d.wire_bps(), round(max(2 * size, d.rate_bps / 8e3)), child)))
        d.faster_link()
    else:
        limits = {"min_fraction": low / packets, "max_fraction": min(low / packets * d.between(2, 5), 1)}
        queue = Queue.of("red", **limits, weight=d.between(0.002, 0.05), wait=d.chance(0.5))
        d.link |= {"queue": queue, "queue_packets": packets}
    if d.chance(0.3):
        _others(d, 4)
    _maybe_pauses(d, 0.15)


def cross_tcp(d: Draft) -> None:
    (drop_tail if d.chance(0.7) else shaper)(d)
    _others(d, 8)


def cross_bursts(d: Draft) -> None:
    d.link["queue_packets"] = _buffer(d)
    rate_bps, on_s = d.rate_bps * d.between(0.6, 3), max(d.facts["buffer_s"], 0.01) * d.between(0.5, 5)
    d.link["cross_traffic"] = CrossTraffic(bursts=Bursts(rate_bps=rate_bps, on_s=on_s, off_s=on_s * d.between(3, 20)))


def policer(d: Draft) -> None:
    bucket = _bucket(d)
    if d.chance(0.8):
        police = f"police rate {d.wire_bps()} burst {bucket} mtu 65000 conform-exceed drop/ok"
        d.stages.append(("policer", f"qdisc add dev DEV clsact\nfilter add dev DEV egress matchall action {police}"))
    else:
        d.link["policer"] = Policer(rate_bps=d.rate_bps, bucket_bytes=round(d.facts["bucket_bytes"]))
    d.facts["policer_bps"] = d.rate_bps
    d.faster_link(1.5, 200)
    _maybe_pauses(d, 0.4)


def shared_policer(d: Draft) -> None:
    policer(d)
    _others(d, 3)


def _lossy(d: Draft, chance: float) -> None:
    """Loss that ignores the load, at about this rate."""
    law = d.rng.choice(["netem", "netem", "netem", "gemodel", "lab", "gilbert_elliott", "timed"])
    size, in_bad = d.between(1.5, 6), d.rng.choice([1, d.rng.uniform(0.3, 0.9)])
    enter, leave = chance / size, in_bad / size
    d.facts["law"] = law
    if law in ("netem", "gemodel"):
        words = f"random {100 * chance:.5f}%"
        if law == "gemodel":
            words = f"gemodel {100 * enter:.5f}% {100 * leave:.3f}% {100 * in_bad:.2f}% 0%"
        d.stages.append(("systemic", f"qdisc add dev DEV root netem limit 100000 loss {words}"))
    elif law == "lab":
        d.link["loss"] = LossProcess.independent(chance)
    elif law == "gilbert_elliott":
        chances = {"good_to_bad": enter, "bad_to_good": leave, "loss_when_bad": in_bad, "loss_when_good": 0}
        d.link["loss"] = build_model(law, **chances).process()
    else:
        between_s = max(size / chance / min(d.packets_per_s, d.streams * _mathis(d, chance / size)), 3 * d.rtt_s)
        gaps = {"within_mean_s": min(d.between(0.003, 0.15), between_s / 12), "between_mean_s": between_s}
        spread = {"between_sd_s": between_s * d.between(0.15, 0.6)}
        d.link["loss"] = build_model("burst_renewal", clock="time", mean_burst_size=size, **gaps, **spread).process()


def _mathis(d: Draft, chance: float) -> float:
    return 1.3 / d.rtt_s / math.sqrt(chance)


def random_loss(d: Draft) -> None:
    chance = d.between(max(2e-4, 15 / (d.packets_per_s * d.duration_s)), 0.06)
    if d.chance(0.2):
        shaper(d)
    else:
        _ample(d)
        _maybe_pauses(d)
    _lossy(d, min(chance, 0.06))
    if d.control != "bbr":
        d.slowed(d.streams * _mathis(d, chance))


def heavy_loss(d: Draft) -> None:
    _ample(d)
    _lossy(d, d.between(0.06, 0.2))
    if d.control != "bbr":
        d.duration_s = max(d.duration_s, 30)


def overflow_then_random(d: Draft) -> None:
    """Slow start reaches the end of the queue before it meets the path's own loss."""
    d.rtt_s = max(d.rtt_s, min(d.between(30, 200) / d.packets_per_s, d.duration_s / 40))
    d.link["queue_packets"] = packets = round(d.product * d.between(0.5, 3)) + 20
    d.facts["buffer_s"], chance = packets / d.packets_per_s, 1 / (d.between(1, 5) * (d.product + packets))
    d.control = d.rng.choice(["reno", "reno", "cubic", "bbr"])
    _lossy(d, chance)


def queue_and_random(d: Draft) -> None:
    d.link["queue_packets"] = packets = _buffer(d)
    _lossy(d, min(d.between(0.3, 10) * (d.streams / (d.product + packets)) ** 2, 0.03))
    if d.chance(0.25):
        _others(d, 3)


def policer_and_random(d: Draft) -> None:
    policer(d)
    _lossy(d, d.between(0.001, 0.02))


def outages(d: Draft) -> None:
    (_ample if d.chance(0.75) else drop_tail)(d)
    length_s = d.between(max(0.1, 1.5 * d.rtt_s, 10 / d.packets_per_s), 3)
    period_s = max(length_s * d.between(3, 15), 1.5)
    d.duration_s = max(d.duration_s, min(period_s * d.between(2.2, 6), 3 * d.duration_s), 1.5 * period_s)
    d.facts["outage_s"] = length_s
    if d.chance(0.6):
        d.facts["period_s"] = period_s
        d.link["outages"] = Periodic(period_s=period_s, length_s=length_s)
        if d.chance(0.5):  # Only the way forward is cut.
            d.link["ack_outages"] = Periodic(period_s=86_400, length_s=1e-4)
    else:
        lengths = {"law": "normal", "mean": length_s, "sd": length_s / 3, "minimum": length_s / 2}
        up = State(sojourn=Exponential(mean=period_s / 2), next=(0, 1))
        d.link["loss"] = LossProcess(clock="time", states=(up, State(sojourn=lengths, next=(1, 0), loss_probability=1)))
        d.facts["loss_is_outage"] = True
    if d.chance(0.5):
        d.stream["window_bytes"] = round(max(d.product * d.between(0.2, 2) / d.streams, 4) * d.mtu)


def outages_and_random(d: Draft) -> None:
    outages(d)
    if "loss" not in d.link:
        _lossy(d, d.between(0.001, 0.02))


def _held_back(d: Draft, limit: str) -> float:
    """Leave room on the path. Returns the bytes a second that each stream is to get."""
    d.rtt_s = max(d.rtt_s, d.between(10, 40) * d.streams / d.packets_per_s)
    d.duration_s = max(d.duration_s, 60 * d.rtt_s)
    _ample(d)
    d.facts["host_limit"] = limit
    each_bps = max(d.rate_bps * d.between(0.05, 0.6) / d.streams, 4 * 8 * d.mtu / d.rtt_s)
    if d.chance(0.25):
        _lossy(d, min((8 * d.mtu / each_bps / d.rtt_s / d.between(3, 10)) ** 2, 0.002))
    return each_bps / 8


def receiver_window(d: Draft) -> None:
    size = round(_held_back(d, "receiver_window") * d.rtt_s)
    d.stream |= {"window_bytes": size} if d.chance(0.4) else {"receive_buffer_bytes": round(0.8 * size)}


def slow_reader(d: Draft) -> None:
    per_s = _held_back(d, "receiver_application")
    every_s = d.between(0.005, 0.5)
    d.stream["reading"] = Pace(max(round(per_s * every_s), 1), every_s)
    if d.chance(0.6):
        d.stream["receive_buffer_bytes"] = round(per_s * max(d.rtt_s, every_s) * d.between(2, 8))


def send_buffer(d: Draft) -> None:
    d.stream["send_buffer_bytes"] = round(_held_back(d, "send_buffer") * d.rtt_s * 0.7)


def slow_writer(d: Draft) -> None:
    per_s = _held_back(d, "sender_application")
    if d.chance(0.3):
        d.stream["rate_cap_bps"] = 8 * per_s
    else:
        size = d.rng.choice([1000, 8192, 16384, 65536, 131072, round(d.between(500, 200_000))])
        size = round(min(max(size, per_s / 1000), per_s * d.duration_s / 20))
        d.stream["writing"] = Pace(size, size / per_s)


def short_transfers(d: Draft) -> None:
    _held_back(d, "round_trips")
    size = round(d.between(2000, min(d.product * d.mtu / d.streams, 500_000)))
    d.stream["downloads"] = Downloads(size, d.rng.choice([0, 0, d.between(0.01, 1)]), d.chance(0.4))


def reordering(d: Draft) -> None:
    _ample(d)
    d.stream["window_bytes"] = round((2 * d.product / d.streams + 20) * d.mtu)
    held_s = max(d.rtt_s * d.between(0.1, 2), 4 / d.packets_per_s, 1e-4)
    d.link["reordering"] = Reordering(probability=d.between(0.003, 0.25), delay_s=held_s)
    if d.chance(0.3):
        d.link["ack_loss"] = d.between(0.05, 0.4)


def ack_loss(d: Draft) -> None:
    _ample(d)
    d.stream["window_bytes"] = round((2 * d.product / d.streams + 20) * d.mtu)
    d.link["ack_loss"] = d.between(0.03, 0.5)


def bufferbloat(d: Draft) -> None:
    d.facts["buffer_s"] = queue_s = d.between(0.3, 3)
    d.link["queue_packets"] = min(round(queue_s * d.packets_per_s) + 10, 1_000_000)
    d.control = d.rng.choice(["cubic", "cubic", "reno"])
    if d.chance(0.5):
        d.stream["window_bytes"] = round(max(0.7 * queue_s * d.rate_bps / 8 / d.streams, 8 * d.mtu))


def black_hole(d: Draft) -> None:
    _ample(d)
    d.facts["passing_bytes"] = size = d.mtu - d.rng.choice([8, 20, 24, 50, 100, 220])
    police = f"police mtu {size + ETHERNET_BYTES} conform-exceed drop/ok"
    d.stages.append(("size", f"qdisc add dev DEV clsact\nfilter add dev DEV egress matchall action {police}"))
    d.duration_s = d.between(10, 60)
    if d.chance(0.5):
        d.stream["downloads"] = Downloads(round(d.between(2 * d.mtu, 1e6)), 0)


KINDS: dict[Callable[[Draft], None], float] = {
    drop_tail: 5,
    deep_queue: 3,
    shaper: 6,
    managed_queue: 7,
    cross_tcp: 7,
    cross_bursts: 4,
    policer: 11,
    shared_policer: 7,
    random_loss: 13,
    overflow_then_random: 3,
    queue_and_random: 6,
    policer_and_random: 2,
    outages_and_random: 2,
    outages: 6,
    receiver_window: 3,
    slow_reader: 3,
    send_buffer: 3,
    slow_writer: 3,
    short_transfers: 2,
    reordering: 2,
    ack_loss: 1,
    bufferbloat: 1.5,
    black_hole: 0.5,
}
"""With how often each is drawn."""
