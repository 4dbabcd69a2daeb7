import os
import subprocess

import numpy as np
import pytest

import lossprint
from lossprint.models.loss.file import build_model
from lossprint.schema.model import PathFacts
from tests.support import steady


def shells(folder, *command):
    """What each of Mahimahi's programs is told when path.sh runs. Stand-ins take its place, since Debian lacks it."""
    for name, own_arguments in {"mm-delay": 1, "mm-loss": 2, "mm-onoff": 3, "mm-intermittent": 3, "mm-link": 5}.items():
        fields = " ".join(f'"${number + 1}"' for number in range(own_arguments))
        (folder / name).write_text(
            f"#!/bin/sh\nprintf '%s\\t' {name} {fields}\necho\nshift {own_arguments}\nexec \"$@\"\n"
        )
        (folder / name).chmod(0o755)
    environment = os.environ | {"PATH": f"{folder}:{os.environ['PATH']}"}
    printed = subprocess.check_output(["sh", folder / "path.sh", *command], env=environment, text=True)
    return [line.rstrip("\t").split("\t") for line in printed.splitlines()]


def lost_to_outages(on_s, off_s, packets, packets_per_s):
    """mm-onoff's rule: exponential times, cut down to whole milliseconds, and everything lost while off."""
    rng = np.random.default_rng(1)
    cycles = round(3 * packets / packets_per_s / (on_s + off_s))
    switches_ms = np.floor(rng.exponential([1000 * on_s, 1000 * off_s], (cycles, 2))).ravel().cumsum()
    times_ms = (np.arange(packets) + 0.3) * 1000 / packets_per_s
    return np.flatnonzero(np.searchsorted(switches_ms, times_ms, side="right") % 2)


def test_independent_loss_is_exact_and_the_command_stays_whole(tmp_path):
    assert lossprint.export(steady.MODELS["bernoulli"], to="mahimahi", out=tmp_path).exact
    schedule = str(tmp_path / "link.trace")
    assert shells(tmp_path, "echo", "a  b; $c") == [
        ["mm-delay", "10"],
        ["mm-loss", "uplink", "0.03"],
        ["mm-link", schedule, schedule, "--uplink-queue=droptail", "--uplink-queue-args=packets=100", "--"],
        ["a  b; $c"],
    ]


@pytest.mark.parametrize("name", ["gilbert_elliott", "mmpp", "burst_renewal, by time", "k_state"])
@pytest.mark.parametrize("packets_per_s", [700, steady.PACKETS_PER_S])
def test_outages_give_the_rate_and_bursts_that_are_printed(name, packets_per_s, tmp_path):
    model = steady.MODELS[name]
    result = lossprint.export(model, to="mahimahi", out=tmp_path, packet_rate_per_s=packets_per_s)
    program, _, on_s, off_s = shells(tmp_path, "true")[1]
    assert program == "mm-onoff"
    lost = lost_to_outages(float(on_s), float(off_s), 1_000_000, packets_per_s)
    by_time = model.clock == "time"
    threshold = model.summary.burst_threshold * (packets_per_s if by_time else 1)
    rate = model.summary.losses_per_s.value / packets_per_s if by_time else model.summary.loss_rate.value
    assert len(lost) / 1e6 == pytest.approx(rate, rel=0.05)
    size = len(lost) / np.count_nonzero(np.diff(lost) >= threshold)
    assert size == pytest.approx(model.summary.mean_burst_size.value * (1 + result.burst_size_error), rel=0.1)


def test_a_cycle_its_outages_and_the_rest_each_get_a_shell_and_an_unknown_rate_gets_no_link(tmp_path):
    cycle = {"period_s": 15, "jitter_s": 0.01, "fade_s": 0.3, "fade_spread": 0.3, "loss_in_fade": 1, "fade_chance": 1}
    outages = {"outages_1_per_s": 0.01, "outage_1_s": 2, "outage_1_sigma": 0.5}
    model = build_model("cycle", states=3, **cycle, **outages, loss_between=0.004)
    result = lossprint.export(model, to="mahimahi", out=tmp_path, packet_rate_per_s=100)
    told = {name: list(map(float, rest[1:])) for name, *rest in shells(tmp_path, "true")}
    assert told.keys() == {"mm-delay", "mm-onoff", "mm-intermittent", "mm-loss"}
    assert told["mm-onoff"] == pytest.approx([100, 2], rel=0.03)
    assert sum(told["mm-intermittent"]) == pytest.approx(15, abs=0.001)
    assert told["mm-intermittent"][1] == pytest.approx(0.3, rel=0.03)
    assert told["mm-loss"] == pytest.approx([0.004], rel=0.03)
    assert abs(result.loss_rate_error) < 1e-6


def test_when_a_millisecond_holds_many_packets_it_admits_that_it_has_no_bursts(tmp_path):
    result = lossprint.export(steady.MODELS["gilbert"], to="mahimahi", out=tmp_path, packet_rate_per_s=80_000)
    assert shells(tmp_path, "true")[1][0] == "mm-loss"
    assert result.burst_size_error == pytest.approx(1.03 / 2.5 - 1, abs=0.02)


@pytest.mark.parametrize("capacity_bps", [64e3, 12e6, 33.3e6, 10e9])
def test_the_schedule_delivers_the_capacity(capacity_bps, tmp_path):
    model = build_model("bernoulli", loss_probability=0.01, path=PathFacts(capacity_bps=capacity_bps))
    lossprint.export(model, to="mahimahi", out=tmp_path)
    times_ms = np.loadtxt(tmp_path / "link.trace", dtype=int)
    assert np.all(np.diff(times_ms) >= 0)
    assert len(times_ms) * 12_000 / (times_ms[-1] / 1000) == pytest.approx(capacity_bps, rel=0.001)
