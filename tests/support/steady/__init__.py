"""Plays exported models under traffic of a constant rate, in ns-2, ns-3, the lab and a copy of netem's state machine.

Each player gives the numbers of the lost packets.
"""

import re
import subprocess
import sys
from pathlib import Path

import numpy as np

import lossprint
from lossprint.collectors.lab.path import LabPath
from lossprint.collectors.lab.real_time.network import Lab
from lossprint.models.loss.file import ModelFile, build_model
from lossprint.models.simulation.engines.ns3 import compile_ns3
from lossprint.schema.model import CapacityOverTime, Delay, Levels, PathFacts

HERE = Path(__file__).parent
PACKETS_PER_S = 2000


def _model(family, **parameters):
    path = PathFacts(capacity_bps=30e6, base_rtt_s=0.02, queue_packets=100, packet_rate_per_s=PACKETS_PER_S)
    return build_model(family, path=path, **parameters)


MODELS = {
    "bernoulli": _model("bernoulli", loss_probability=0.03),
    "poisson": _model("poisson", rate_per_s=60),
    "periodic, by time": _model("periodic", period_s=0.0163, jitter_s=0.002),
    "periodic, by packets": _model("periodic", clock="packets", period_packets=33, jitter_packets=0),
    "gilbert": _model("gilbert", loss_after_delivery=0.012, loss_after_loss=0.6),
    "gilbert_elliott": _model(
        "gilbert_elliott", good_to_bad=0.006, bad_to_good=0.1, loss_when_bad=0.6, loss_when_good=0.0005
    ),
    "mmpp": _model("mmpp", rate_1_per_s=0.5, rate_2_per_s=800, switch_1_to_2_per_s=12, switch_2_to_1_per_s=150),
    "burst_renewal, by time": _model(
        "burst_renewal", mean_burst_size=4, within_mean_s=0.002, between_mean_s=0.06, between_sd_s=0.015
    ),
    "burst_renewal, by packets": _model(
        "burst_renewal",
        clock="packets",
        mean_burst_size=3,
        within_mean_packets=2,
        between_mean_packets=100,
        between_sd_packets=25,
    ),
    "burst_renewal_lognormal": _model(
        "burst_renewal_lognormal", mean_burst_size=4, within_mean_s=0.001, between_mean_s=0.065, between_sd_s=0.04
    ),
    "k_state": _model("k_state", loss_state_s=0.006, within_mean_s=0.002, lossless_mean_s=0.06, lossless_sd_s=0.015),
    "k_state_published": _model(
        "k_state_published", loss_state_s=0.01, within_mean_s=0.002, lossless_mean_s=0.09, lossless_sd_s=0.02
    ),
}


def _spells(family, states=None, **parameters):
    """A family on both clocks, from lengths in packets and rates per packet."""

    def by_time(name, value):
        if name.endswith("_per_packet"):
            return name.removesuffix("packet") + "s", value * PACKETS_PER_S
        return (
            (name.removesuffix("packets") + "s", value / PACKETS_PER_S) if name.endswith("_packets") else (name, value)
        )

    timed = dict(by_time(*each) for each in parameters.items())
    return {
        f"{family}, by time": _model(family, clock="time", states=states, **timed),
        f"{family}, by packets": _model(family, clock="packets", states=states, **parameters),
    }


def _replay(clock, lengths):
    return ModelFile(family="replay", clock=clock, trace=tuple(lengths), path=MODELS["bernoulli"].path)


PERIOD_PACKETS = 200
_CYCLE = {
    "period_packets": PERIOD_PACKETS,
    "jitter_packets": 1,
    "fade_packets": 5,
    "fade_spread": 0.4,
    "loss_in_fade": 1,
}
_REGIMES = {
    "loss_1": 0.0005,
    "bursts_1_per_packet": 0.002,
    "loss_2": 0.003,
    "bursts_2_per_packet": 0.008,
    "switch_1_to_2_per_packet": 0.002,
    "switch_2_to_1_per_packet": 0.003,
    "burst_packets": 4,
}
_OUTAGES = {"outages_1_per_packet": 0.001, "outages_2_per_packet": 0.002, "outage_packets": 8, "outage_sigma": 0.4}
_CLASS = {"outages_1_per_packet": 0.004, "outage_1_packets": 7, "outage_1_sigma": 0.6}
TRACE = np.random.default_rng(1).geometric([0.01, 0.3], (40, 2)).ravel().astype(float)
"""The packets that a replay delivers and loses in turn."""

SPELLS = {
    "gilbert, by time": _model(
        "gilbert", clock="time", loss_after_delivery=0.006, loss_after_loss=0.8, step_s=1 / PACKETS_PER_S
    ),
    "gilbert_elliott, by time": _model(
        "gilbert_elliott",
        clock="time",
        good_to_bad=0.004,
        bad_to_good=0.1,
        loss_when_bad=0.8,
        loss_when_good=0.0005,
        step_s=1 / PACKETS_PER_S,
    ),
    **_spells("outage", loss_between=0.001, **_CLASS),
    **_spells(
        "fade",
        between_packets=250,
        between_spread=0.5,
        fade_packets=10,
        fade_spread=1.2,
        loss_in_fade=0.8,
        loss_between=0,
    ),
    **_spells("cycle", **_CYCLE, fade_chance=0.9, loss_between=0.001),
    **_spells("regimes", **_REGIMES),
    **_spells("regimes_outages", **_REGIMES, **_OUTAGES),
    **_spells("cycle_regimes", **_CYCLE, fade_chance_1=0.3, fade_chance_2=0.9, **_REGIMES, **_OUTAGES),
    # The spells by time begin half a packet early, so that no packet falls on an edge.
    "replay, by time": _replay("time", np.append(TRACE - 0.5 * (np.arange(len(TRACE)) == 0), [0.5, 0]) / PACKETS_PER_S),
    "replay, by packets": _replay("packets", TRACE),
}
"""The families whose states last for a while, and give each packet a chance of loss."""

MODELS |= SPELLS
"""Every family on each of its clocks, losing about 3% so that many losses come quickly."""


def _levels(*values):
    return Levels(**dict(zip(Levels.model_fields, values, strict=True)))


DELAY = Delay(
    rtt_s=_levels(0.021, 0.022, 0.026, 0.03, 0.036, 0.05, 0.07), interval_s=0.1, correlation=0.8, persistence_s=1.0
)
CAPACITY = CapacityOverTime(
    rate_bps=_levels(2e6, 2e6, 3e6, 4e6, 5e6, 6e6, 6e6),
    mean_bps=4e6,
    interval_s=1.0,
    correlation=0.7,
    persistence_s=3.0,
)


def varying(model=None, **facts):
    """A model, by default one that loses nothing, on a path with these facts."""
    model = model or _model("bernoulli", loss_probability=1e-9)
    return model.model_copy(update={"path": model.path.model_copy(update=facts)})


def packets_for(model, losses):
    """How many packets bring so many losses."""
    return round(losses / model.summary.loss_rate.value)


def errors(model, lost, packets):
    """The relative errors of loss rate and burst size, against the figures that the family works out on paper.

    On paper a fade is one burst. The threshold splits a shallow one, so there the size is that of a long sample.
    """
    threshold = model.summary.burst_threshold * (PACKETS_PER_S if model.clock == "time" else 1)

    def size(numbers):
        return len(numbers) / (1 + np.count_nonzero(np.diff(numbers) >= threshold))

    wanted = model.summary.mean_burst_size.value
    if model.definition().spells and threshold > 2:
        wanted = size(np.flatnonzero(model.sample(packets_for(model, 100_000), seed=99)))
    return len(lost) / packets / model.summary.loss_rate.value - 1, size(lost) / wanted - 1


def replayed(packets):
    """What a replay of `TRACE` loses of so many packets."""
    return np.flatnonzero(np.resize(np.repeat(np.resize([0, 1], len(TRACE)), TRACE.astype(int)), packets))


def on_cycle(lost):
    """How near the losses lie to one phase of the cycles' period: 1 if all are at it, and about 0 for no cycle."""
    return abs(np.mean(np.exp(2j * np.pi * lost / PERIOD_PACKETS)))


def _numbers(command, folder):
    printed = subprocess.run(list(map(str, command)), cwd=folder, capture_output=True, text=True, check=True).stdout
    return np.array(printed.split(), dtype=int)


def in_ns2(folder, packets, *, seed=1, attach="link"):
    """Play the ns-2 export in `folder`."""
    return _numbers(["ns", HERE / "steady.tcl", packets, PACKETS_PER_S, seed, attach], folder)


def build_ns3(models, folder):
    """Export the models and compile them into one program. Gives a function that plays one of them by its position."""
    includes = []
    for number, model in enumerate(models):
        lossprint.export(model, to="ns3", out=folder / str(number))
        includes.append(f'#define PATH_LOSS_NAMESPACE model{number}\n#include "{number}/path-loss.h"\n')
    makers = ", ".join(f"model{number}::CreatePathLoss" for number in range(len(models)))
    source = folder / "steady.cc"
    source.write_text(f"{''.join(includes)}#define MAKERS {makers}\n{(HERE / 'steady.cc').read_text()}")
    program = compile_ns3(source)

    def in_ns3(number, packets, *, seed=1, flows=1):
        options = {"model": number, "packets": packets, "rate": PACKETS_PER_S, "RngRun": seed, "flows": flows}
        return _numbers([program, *(f"--{name}={value}" for name, value in options.items())], folder)

    return in_ns3


def in_lab(model, packets, *, seed=1):
    """Play the model on the lab's link, in real time."""
    path = LabPath(rate_bps=100e6, rtt_s=0.002, queue_packets=100_000, loss=model.process(), seed=seed)
    per_second = PACKETS_PER_S * (1 if model.clock == "time" else 10)  # A model by packets need not be waited for.
    for slower in (1, 2, 4):  # On a busy machine the link can miss packets, which a model then never sees.
        with Lab(path.topology()) as lab:
            send = [sys.executable, "-IS", HERE / "send.py", lab.address("receiver"), packets, per_second // slower]
            # Linux shares the CPU by session. Starved in ours, the sender would stall, and strikes would lapse.
            subprocess.run(lab.command("sender", [*map(str, send)]), check=True, start_new_session=True)
            seen, drops = lab.report().links[0].data_packets, lab.drops()
        if seen >= packets or model.clock == "time":
            break
    # Each packet's number is in its port.
    return np.unwrap(drops.loc[drops["cause"] == "systemic", "dst_port"].to_numpy(dtype=int) - 1, period=65_535)


def tc_commands(folder):
    """The arguments of each `tc` line of the netem export in `folder`, from `netem` on."""
    return [
        line.split() for line in re.findall(r"^tc qdisc .* root (netem .*)$", (folder / "netem.sh").read_text(), re.M)
    ]


def lost_to(times_s, chances, packets, *, seed=1):
    """The packets that a schedule of loss chances takes. Each chance holds from its time until the next."""
    held = np.append(0, chances)[np.searchsorted(times_s, np.arange(packets) / PACKETS_PER_S, side="right")]
    return np.flatnonzero(np.random.default_rng(seed).random(packets) < held)


def tc_parses(arguments):
    """Whether `tc` accepts a qdisc's arguments. It reads them before it looks for the device, so none is needed."""
    command = ["tc", "qdisc", "replace", "dev", "no-such-device", "root", *arguments]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    return done.stderr.strip() == 'Cannot find device "no-such-device"'


def in_netem(arguments, packets, *, seed=1):
    """Follow tc-netem(8), with chances rounded to 32 bits as the kernel holds them."""
    kind, *percentages = arguments[arguments.index("loss") + 1 :]
    chances = [round(float(each.removesuffix("%")) / 100 * (2**32 - 1)) / (2**32 - 1) for each in percentages]
    rng = np.random.default_rng(seed)
    if kind == "random":
        return np.flatnonzero(rng.random(packets) < chances[0])
    to_bad, to_good, lose_when_bad, lose_when_good = chances
    # Each packet may end its state, so the stays are geometric. Twice the expected number of them covers all packets.
    stays = rng.geometric([to_bad, to_good], (round(2 * packets / (1 / to_bad + 1 / to_good)) + 50, 2))
    chance = np.repeat(np.tile([lose_when_good, lose_when_bad], len(stays)), stays.ravel())[:packets]
    return np.flatnonzero(rng.random(packets) < chance)
