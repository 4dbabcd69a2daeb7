"""The targets that take a sample of the model: the drop trace and INET."""

import configparser
import re
import subprocess
import sys
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

import lossprint
from lossprint.base.errors import LossprintError
from lossprint.models.loss.file import build_model
from tests.support import steady

PACKETS = 600 * steady.PACKETS_PER_S


def trace(model, folder, **options):
    lossprint.export(model, to="trace", out=folder, **options)
    return pd.read_csv(folder / "trace.csv")


def settings(folder):
    ini = configparser.ConfigParser(delimiters="=")
    ini.optionxform = str
    ini.read(folder / "omnetpp.ini")
    return ini["General"]


@pytest.mark.parametrize("name", steady.MODELS)
def test_the_trace_has_the_models_rate_and_bursts(name, tmp_path):
    drops = trace(steady.MODELS[name], tmp_path)
    rate, size = steady.errors(steady.MODELS[name], drops["packet"].to_numpy(), PACKETS)
    assert abs(rate) < 0.05
    assert abs(size) < 0.10
    assert np.allclose(drops["time"] * steady.PACKETS_PER_S, drops["packet"])
    assert np.array_equal(np.flatnonzero(steady.MODELS[name].sample(PACKETS, steady.PACKETS_PER_S)), drops["packet"])


def test_the_seed_picks_the_sample_and_the_example_reads_it(tmp_path):
    first, again, other = (trace(steady.MODELS["mmpp"], tmp_path, duration_s=10, seed=seed) for seed in (1, 1, 2))
    assert first.equals(again)
    assert not first.equals(other)
    printed = subprocess.check_output([sys.executable, "-IS", tmp_path / "example.py"], text=True)
    assert printed.startswith(f"{len(other)} of 20000 packets lost")


@pytest.mark.parametrize(("target", "duration_s", "remedy"), [("trace", 1e7, "shorter"), ("inet", 0.001, "longer")])
def test_a_sample_that_is_huge_or_of_no_use_is_refused(target, duration_s, remedy, tmp_path):
    with pytest.raises(LossprintError, match=f"{remedy} --duration"):
        lossprint.export(steady.MODELS["mmpp"], to=target, out=tmp_path, duration_s=duration_s)
    assert not list(tmp_path.iterdir())


def test_a_trace_may_lose_nothing(tmp_path):
    assert (
        "Nothing was lost" in lossprint.export(steady.MODELS["mmpp"], to="trace", out=tmp_path, duration_s=0.001).answer
    )
    assert (tmp_path / "trace.csv").read_text() == "time,packet\n"


def test_the_spells_beside_a_trace_and_inets_schedule_take_its_packets(tmp_path):
    model = build_model("gilbert", clock="time", loss_after_delivery=0.01, loss_after_loss=0.8, step_s=0.001)
    options = {"duration_s": 20, "packet_rate_per_s": steady.PACKETS_PER_S, "seed": 3}
    drops, packets = trace(model, tmp_path, **options)["packet"], 20 * steady.PACKETS_PER_S
    edges_s = pd.read_csv(tmp_path / "spells.csv")[["start", "end"]].to_numpy().ravel()
    assert np.array_equal(steady.lost_to(edges_s, np.resize([1, 0], len(edges_s)), packets), drops)
    lossprint.export(model, to="inet", out=tmp_path / "inet", **options)
    changes = ElementTree.parse(tmp_path / "inet/path_loss.xml").getroot()
    times_s, chances = np.array([(each.get("t").removesuffix("s"), each.get("value")) for each in changes], float).T
    assert np.array_equal(steady.lost_to(times_s, chances, packets), drops)


def test_inet_gets_independent_loss_as_one_directions_error_rate(tmp_path):
    assert lossprint.export(steady.MODELS["bernoulli"], to="inet", out=tmp_path).exact
    assert settings(tmp_path)["*.sender.pppg$o[0].channel.per"] == "0.03"


def test_inet_gets_loss_by_packet_as_the_traces_numbers(tmp_path):
    drops = trace(steady.MODELS["gilbert"], tmp_path / "trace", duration_s=20)
    lossprint.export(steady.MODELS["gilbert"], to="inet", out=tmp_path, duration_s=20)
    listed = re.search(r'dropsVector = "([\d;]+);";', (tmp_path / "PathLoss.ned").read_text())[1]
    assert list(map(int, listed.split(";"))) == drops["packet"].tolist()
    assert settings(tmp_path)["*.sender.ppp[0].egressTC.typename"] == '"PathLoss"'


def test_inet_gets_loss_by_time_as_outages_that_hit_the_traces_packets(tmp_path):
    drops = trace(steady.MODELS["k_state"], tmp_path / "trace", duration_s=20)
    lossprint.export(steady.MODELS["k_state"], to="inet", out=tmp_path, duration_s=20)
    changes = list(ElementTree.parse(tmp_path / "path_loss.xml").getroot())
    times_s = [float(change.get("t").removesuffix("s")) for change in changes]
    error_rates = np.array([0] + [float(change.get("value")) for change in changes])
    sent_s = (np.arange(20 * steady.PACKETS_PER_S) + 0.5) / steady.PACKETS_PER_S
    assert np.flatnonzero(error_rates[np.searchsorted(times_s, sent_s)]).tolist() == drops["packet"].tolist()
    assert "path_loss.xml" in settings(tmp_path)["*.scenarioManager.script"]
