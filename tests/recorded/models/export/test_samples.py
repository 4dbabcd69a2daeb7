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


def test_the_seed_picks_the_sample_and_the_example_reads_it(tmp_path):
    first, again, other = (trace(steady.MODELS["mmpp"], tmp_path, duration_s=10, seed=seed) for seed in (1, 1, 2))
    assert first.equals(again)
    assert not first.equals(other)
    printed = subprocess.check_output([sys.executable, "-IS", tmp_path / "example.py"], text=True)
    assert printed.startswith(f"{len(other)} of 20000 packets lost")


@pytest.mark.parametrize(("duration_s", "remedy"), [(1e7, "shorter"), (0.001, "longer")])
def test_a_sample_that_is_huge_or_empty_is_refused(duration_s, remedy, tmp_path):
    with pytest.raises(LossprintError, match=f"{remedy} --duration"):
        trace(steady.MODELS["mmpp"], tmp_path, duration_s=duration_s)
    assert not list(tmp_path.iterdir())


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
