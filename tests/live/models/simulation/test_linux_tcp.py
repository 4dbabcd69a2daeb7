"""The simulators' TCP beside Linux's own, on paths where small windows make every segment count."""

import re
import subprocess
import threading

import pytest

import lossprint
from lossprint.models.export.network import Network
from lossprint.models.loss.file import build_model
from lossprint.models.simulation.engines import ENGINES
from lossprint.models.simulation.trial import Trial
from lossprint.schema.settings import Setting

pytestmark = pytest.mark.virtual

NETWORK = Network(capacity_bps=10e6, rtt_s=0.05, queue_packets=40)
MODEL = build_model("periodic", clock="packets", period_packets=50, jitter_packets=10)
SECONDS = 40
SIMULATORS = [
    pytest.param("ns2", marks=pytest.mark.needs("ns")),
    pytest.param("ns3", marks=pytest.mark.needs("g++", "ns3++")),
]


def goodputs_bps(engine):
    trials = {
        name: Trial.replay(
            engine, NETWORK, MODEL.process(), Setting(congestion_control=name), duration_s=SECONDS, seed=1
        )
        for name in ("reno", "cubic")
    }
    with ENGINES[engine].prepare(list(trials.values()), threading.Event()) as run:
        return {name: run(trial).whole.goodput_bps() for name, trial in trials.items()}


@pytest.fixture(scope="module")
def linux():
    return goodputs_bps("virtual")


@pytest.mark.parametrize("engine", SIMULATORS)
def test_a_replay_is_about_as_fast_as_linux(engine, linux):
    replayed = goodputs_bps(engine)
    assert replayed["reno"] == pytest.approx(linux["reno"], rel=0.1)
    assert replayed["cubic"] == pytest.approx(linux["cubic"], rel=0.2)


@pytest.mark.parametrize("target", SIMULATORS)
def test_the_example_is_about_as_fast_as_linux_and_says_what_remains(target, linux, tmp_path):
    link = {"rate_bps": NETWORK.capacity_bps, "rtt_s": NETWORK.rtt_s, "queue_packets": NETWORK.queue_packets}
    result = lossprint.export(MODEL, to=target, out=tmp_path, **link)
    command = result.run + {"ns2": f" 1 {SECONDS}", "ns3": f" --seconds={SECONDS}"}[target]
    printed = subprocess.run(command, shell=True, cwd=tmp_path, capture_output=True, text=True, check=True).stdout
    assert float(printed.split()[0]) * 1e6 == pytest.approx(linux["reno"], rel=0.1)

    (remains,) = (line for line in result.answer.splitlines() if "than Linux's" in line)
    (example,) = (file for file in result.files if file.stem == "example")
    assert remains in re.sub(r"\n(#|//)", "", example.read_text())
