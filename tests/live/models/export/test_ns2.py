import re
import subprocess

import numpy as np
import pytest

import lossprint
from lossprint.base.errors import LossprintError
from lossprint.models.export.targets.ns2 import player_tcl
from lossprint.models.loss.families import KINDS
from lossprint.models.loss.play.shares import loss_rate
from lossprint.models.simulation.engines.ns2 import run_ns2, seed_tcl
from lossprint.schema.process import Exponential, Fixed, Gamma, Lognormal, LossProcess, Normal, State
from tests.support import steady

pytestmark = pytest.mark.needs("ns")


def test_every_family_and_clock_is_among_the_models_played():
    played = {(model.family, model.clock) for model in steady.MODELS.values()}
    assert {family for family, _ in played} == {kind.name for kind in KINDS}
    assert {(kind.name, clock) for kind in KINDS if kind.spells for clock in kind.clocks} <= played
    assert {("periodic", "time"), ("periodic", "packets")} <= played


@pytest.mark.parametrize("name", steady.MODELS)
def test_steady_traffic_meets_the_models_rate_and_bursts(name, tmp_path):
    model = steady.MODELS[name]
    assert lossprint.export(model, to="ns2", out=tmp_path).exact
    packets = steady.packets_for(model, 4000)
    lost = steady.in_ns2(tmp_path, packets)
    rate, size = steady.errors(model, lost, packets)
    assert abs(rate) < (0.15 if name in steady.SPELLS else 0.12)
    assert abs(size) < 0.10
    if model.family == "cycle":
        assert steady.on_cycle(lost) > 0.9
    if model.family == "replay":  # The receiver cannot tell of losses after the last packet that it got.
        assert np.array_equal(lost, steady.replayed(packets)[: len(lost)])


def test_the_example_follows_the_paths_capacity_and_delay(tmp_path):
    model = steady.varying(delay=steady.DELAY, capacity_over_time=steady.CAPACITY)
    lossprint.export(model, to="ns2", out=tmp_path, duration_s=20)
    script = f"""
        set ns [new Simulator]
        source {tmp_path}/path_changes.tcl
        set a [$ns node]; set b [$ns node]
        $ns duplex-link $a $b 4Mb 10ms DropTail
        vary-path $a $b
        proc tell {{there back}} {{ puts "[$there set bandwidth_] [$back set delay_]" }}
        for {{set second 0}} {{$second < 40}} {{incr second}} {{
            $ns at $second.05 "tell [[$ns link $a $b] link] [[$ns link $b $a] link]"
        }}
        $ns at 40 "exit 0"
        $ns run
    """
    rates, delays_s = np.array(run_ns2(script).split(), dtype=float).reshape(2, 20, 2).T
    assert np.array_equal(rates[:, 0], rates[:, 1])
    assert (rates.min(), rates.mean(), rates.max()) == pytest.approx((2e6, 4e6, 6e6), rel=0.02)
    assert 0.011 <= delays_s.min() < 0.02 < delays_s.max() <= 0.06
    printed = subprocess.check_output(["ns", tmp_path / "example.tcl", "1", "20"], text=True)
    assert float(printed.split()[0]) == pytest.approx(4 * 1448 / 1500, rel=0.1)


def test_a_flow_loses_what_its_link_would_and_the_seed_picks_the_run(tmp_path):
    lossprint.export(steady.MODELS["gilbert"], to="ns2", out=tmp_path)
    on_link = steady.in_ns2(tmp_path, 5000, seed=7)
    assert len(on_link) > 50
    assert np.array_equal(on_link, steady.in_ns2(tmp_path, 5000, seed=7, attach="flow"))
    assert not np.array_equal(on_link, steady.in_ns2(tmp_path, 5000, seed=8))


def arrivals(process, times_s, copies=1):
    """Send each of several copies of the process one packet at each time. Gives what each counted, and what arrived."""
    script = f"""
        {seed_tcl(1)}
        set ns [new Simulator]
        {player_tcl(process)}
        set a [$ns node]; set b [$ns node]
        $ns duplex-link $a $b 10Gb 1ms DropTail
        $ns queue-limit $a $b 100000
        set monitor [new Agent/LossMonitor]
        $ns attach-agent $b $monitor
        for {{set copy 0}} {{$copy < {copies}}} {{incr copy}} {{
            set udp [new Agent/UDP]
            $ns attach-agent $a $udp
            $ns connect $udp $monitor
            lappend players [[new PathLoss] attach-flow $udp]
            foreach time {{{" ".join(map(str, times_s))}}} {{ $ns at $time "$udp send 100" }}
        }}
        $ns at {max(times_s) + 0.01} {{ puts "[lmap player $players {{$player drops}}] [$monitor set npkts_]"; exit 0 }}
        $ns run
    """
    *counted, arrived = map(int, run_ns2(script).split())
    assert sum(counted) + arrived == copies * len(times_s)
    return counted


def test_strikes_lapse_while_a_sender_is_silent():
    every_40_ms = State(sojourn=Fixed(length=0.04), next=(1,), strike_on_entry=True)
    process = LossProcess(clock="time", states=(every_40_ms,), strike_expiry_s=0.1)
    assert set(arrivals(process, [10] * 20, copies=30)) == {2, 3}


@pytest.mark.parametrize(
    "sojourn",
    [
        Fixed(length=20),
        Exponential(mean=20),
        Normal(mean=20, sd=10, minimum=1),
        Normal(mean=-100, sd=50, minimum=1),
        Lognormal(median=12, sigma=1),
        Gamma(mean=20, sd=25),
    ],
    ids=["fixed", "exponential", "normal", "tail of a normal", "lognormal", "gamma"],
)
@pytest.mark.parametrize("clock", ["time", "packets"])
def test_a_short_run_is_as_lossy_as_a_long_one(sojourn, clock):
    state = State(sojourn=sojourn, next=(1,), strike_on_entry=True)
    process = LossProcess(clock=clock, states=(state,), strike_expiry_s=100)
    counted = arrivals(process, range(1, 11), copies=400)
    assert np.mean(counted) == pytest.approx(10 * loss_rate(process, 1), rel=0.2)


def test_a_chance_of_loss_follows_the_state_by_time():
    states = (
        State(sojourn=Fixed(length=0.3), next=(0, 1)),
        State(sojourn=Fixed(length=0.1), next=(1, 0), loss_probability=0.4),
    )
    (lost,) = arrivals(LossProcess(clock="time", states=states), np.arange(5000) / 100)
    assert lost == pytest.approx(500, rel=0.12)


def test_the_example_runs_from_another_folder(tmp_path):
    lossprint.export(steady.MODELS["gilbert"], to="ns2", out=tmp_path / "a b")
    command = ["ns", tmp_path / "a b" / "example.tcl", "3", "20"]
    printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    mbps, lost, sent = map(float, re.findall(r"[\d.]+", printed))
    assert 1 < mbps < 30
    assert lost / sent == pytest.approx(steady.MODELS["gilbert"].summary.loss_rate.value, rel=0.25)


def test_a_failing_script_is_quoted():
    with pytest.raises(LossprintError, match=r'(?s)ns-2 failed.*invalid command name "nonsense"'):
        run_ns2("nonsense")
