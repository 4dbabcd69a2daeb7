"""Known loss models, and traces made from them, for the tests and benchmarks of model fitting."""

import itertools

import numpy as np

from lossprint.analysis.inputs.trace import Axis, LossTrace
from lossprint.models.loss.file import build_model
from lossprint.models.loss.fit.fitting import fit_family
from lossprint.models.loss.fit.observations import Observations
from lossprint.models.loss.play.player import play, sample_losses
from lossprint.models.loss.select.choice import fit_model
from lossprint.reports.text.model.file import worded
from lossprint.schema.settings import Setting
from tests.support.links import INTERVAL_S, probes

KNOWN = {
    "bernoulli": build_model("bernoulli", loss_probability=0.01),
    "poisson": build_model("poisson", rate_per_s=2),
    "periodic": build_model("periodic", period_s=2, jitter_s=0.2),
    "periodic by packet": build_model("periodic", clock="packets", period_packets=200, jitter_packets=10),
    "gilbert": build_model("gilbert", loss_after_delivery=0.003, loss_after_loss=0.6),
    "gilbert_elliott": build_model(
        "gilbert_elliott", good_to_bad=0.002, bad_to_good=0.1, loss_when_bad=0.5, loss_when_good=0.003
    ),
    "mmpp": build_model("mmpp", rate_1_per_s=0.5, rate_2_per_s=30, switch_1_to_2_per_s=0.3, switch_2_to_1_per_s=5),
    "burst_renewal": build_model(
        "burst_renewal", mean_burst_size=4, within_mean_s=0.05, between_mean_s=20, between_sd_s=6
    ),
    "burst_renewal by packet": build_model(
        "burst_renewal",
        clock="packets",
        mean_burst_size=4,
        within_mean_packets=3,
        between_mean_packets=500,
        between_sd_packets=150,
    ),
    "burst_renewal_lognormal": build_model(
        "burst_renewal_lognormal", mean_burst_size=4, within_mean_s=0.02, between_mean_s=3, between_sd_s=2
    ),
    "k_state": build_model("k_state", loss_state_s=0.15, within_mean_s=0.05, lossless_mean_s=20, lossless_sd_s=6),
}

_REGIMES = {"loss_1": 0.005, "bursts_1_per_s": 0.02, "loss_2": 0.08, "bursts_2_per_s": 0.3, "burst_s": 0.4}
_REGIMES |= {"switch_1_to_2_per_s": 0.02, "switch_2_to_1_per_s": 0.04}
_LONG = {"outages_1_per_s": 0.004, "outages_2_per_s": 0.015, "outage_s": 8, "outage_sigma": 0.3}
_CYCLE = {"period_s": 15, "jitter_s": 0.3, "fade_s": 1, "fade_spread": 0.7, "loss_in_fade": 0.7}
_OUTAGES = {"loss_between": 0.004, "outages_1_per_s": 0.05, "outage_1_s": 0.6, "outage_1_sigma": 0.4}
SPELLS = {
    "gilbert by time": build_model("gilbert", clock="time", loss_after_delivery=0.005, loss_after_loss=0.7, step_s=0.1),
    "gilbert_elliott by time": build_model(
        "gilbert_elliott",
        clock="time",
        good_to_bad=0.003,
        bad_to_good=0.08,
        loss_when_bad=0.5,
        loss_when_good=0.003,
        step_s=0.1,
    ),
    "outage": build_model("outage", **_OUTAGES),
    "outage, two classes": build_model(
        "outage", states=3, **_OUTAGES, outages_2_per_s=0.01, outage_2_s=8, outage_2_sigma=0.5
    ),
    "fade": build_model(
        "fade", between_s=12, between_spread=0.4, fade_s=1.5, fade_spread=0.5, loss_in_fade=0.4, loss_between=0.003
    ),
    "cycle": build_model("cycle", **_CYCLE, fade_chance=0.7, loss_between=0.003),
    "regimes": build_model("regimes", **_REGIMES),
    "regimes_outages": build_model("regimes_outages", **_REGIMES, **_LONG),
    "cycle_regimes": build_model("cycle_regimes", **_CYCLE, fade_chance_1=0.5, fade_chance_2=0.8, **_REGIMES, **_LONG),
}
"""The families of spells, for a probe every 0.1 s."""


def probed(model, packets, seed):
    """A steady probe through the model."""
    return [probes(model.sample(packets, rate_per_s=1 / INTERVAL_S, seed=seed))]


def sampled_runs(model, *, runs, length, seed):
    """Independent runs of `length` seconds or packets."""
    process, rng = model.process(), np.random.default_rng(seed)
    return [
        trace(sample_losses(process, length, seed=rng), length, clock=model.clock, name=f"run {number}")
        for number in range(runs)
    ]


def sampled(model, losses, seed, runs=1):
    """Runs that together hold about this many losses."""
    rate = model.definition().summary(list(model.values.values())).rate
    return sampled_runs(model, runs=runs, length=round(losses / rate / runs), seed=seed)


def trace(at, length, *, clock="time", name="run", **axis):
    return LossTrace(name=name, **{clock: Axis(at=np.asarray(at, dtype=float), start=0, end=length, **axis)})


def chosen_model(traces, **options):
    """The model file that an analysis of these traces would write."""
    return worded(fit_model(traces, **options))


def refitted(model, traces):
    """The model's own family, fitted to the traces."""
    family, seen = model.definition(), Observations(traces)
    return fit_family(family, seen.spell_gaps(model.clock) if family.spells else seen.gaps(model.clock))


def play_flows(process, times_s, *, flows):
    """`play` for packets that are labelled with their flows. With scope `flow`, each has its own machine."""
    machines = flows if process.scope == "flow" else np.zeros_like(flows)
    lost, rng = np.zeros(len(times_s), dtype=bool), np.random.default_rng(0)
    for machine in np.unique(machines):
        lost[machines == machine] = play(process, times_s[machines == machine], seed=rng)
    return lost


def reno_run(process, *, streams=1, duration_s=30, rtt_s=0.05, max_window=np.inf, seed=0):
    """A run in which senders react to the process's losses: each halves its window in the round trip after one."""
    rng = np.random.default_rng(seed)
    copies = streams if process.scope == "flow" else 1
    fates = [_fates(process, duration_s, rng) for _ in range(copies)]
    windows, packets = [min(10, max_window)] * streams, []
    for begin in (np.arange(round(duration_s / rtt_s)) * rtt_s).tolist():
        sends = [(begin + rtt_s * u, flow) for flow in range(streams) for u in _spread(windows[flow], rng)]
        struck = set()
        for time_s, flow in sorted(sends):
            if lost := fates[flow % copies](time_s):
                struck.add(flow)
            packets.append((time_s, flow, lost))
        windows = [max(w // 2, 2) if flow in struck else min(w + 1, max_window) for flow, w in enumerate(windows)]
    times, flows, lost = (np.array([packet[column] for packet in packets]) for column in range(3))

    def of(mine, **more):
        edges = np.arange(0, duration_s, 0.01)
        return LossTrace(
            name=f"{streams} streams, seed {seed}",
            time=Axis(at=times[mine & lost], start=0, end=duration_s),
            packets=Axis(at=np.flatnonzero(lost[mine]).astype(float), start=0, end=int(mine.sum())),
            sent=np.column_stack([edges, np.searchsorted(times[mine], edges)]),
            rtt_s=rtt_s,
            declared=Setting(rate_cap_bps=None if np.isinf(max_window) else max_window * 1448 * 8 / rtt_s),
            **more,
        )

    return of(flows >= 0, flows=tuple(of(flows == flow) for flow in range(streams)))


def _spread(window, rng):
    offset = rng.random()
    return [(packet + offset) / window for packet in range(window)]


def _fates(process, duration_s, rng):
    """A function that is given each packet's time in turn, and says whether it is lost."""
    if process.clock == "packets":
        lost, numbers = set(sample_losses(process, 20_000 * duration_s, seed=rng).tolist()), itertools.count()
        return lambda time_s: next(numbers) in lost
    if any(state.loss_probability for state in process.states):
        ticks = play(process, np.arange(10_000 * duration_s + 1) / 10_000, seed=rng)
        return lambda time_s: ticks[int(time_s * 10_000)]
    due = sample_losses(process, duration_s, seed=rng).tolist()[::-1]
    return lambda time_s: bool(due and due[-1] <= time_s and due.pop())
