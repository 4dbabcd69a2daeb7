"""Real UDP through the lab. The link's log of what it dropped is the truth."""

import json
import lzma
import re
import subprocess

import dpkt
import numpy as np
import pandas as pd
import pytest

import lossprint
from lossprint.analysis.inputs.capture import read_capture
from lossprint.analysis.inputs.udp import udp_readings
from tests.support import invoke
from tests.support.udp.recordings import CASES, FOLDER

pytestmark = pytest.mark.filterwarnings("ignore::lossprint.LossprintWarning")

NUMBERED = ["iperf3", "iperf3-64-bit", "iperf3-fragments", "iperf2-queue", "rtp"]
ONE_WAY_S = 0.02


def ends(name):
    return FOLDER / name / "sender.pcap.xz", FOLDER / name / "receiver.pcap.xz"


def dropped(name):
    """When each datagram was dropped, less any before the first that arrived. Its fragments are dropped at once."""
    times = pd.read_csv(FOLDER / name / "drops.csv")["time"].to_numpy()
    if "fragments" in name:
        times = times[np.diff(times, prepend=0) > 0.005]
    with lzma.open(ends(name)[1]) as file:
        first_s, _ = next(iter(dpkt.pcap.Reader(file)))
    return times[times > first_s - ONE_WAY_S]


@pytest.mark.parametrize("name", CASES)
def test_both_ends_give_each_drop_and_its_time(name):
    sender, receiver = ends(name)
    udp = read_capture(sender, receiver=receiver).udp
    assert set(udp.flows["side"]) == {"both"}
    within_s = 0.015 if name == "gso" else 0.003  # With GSO, a loss may be put in the next write.
    np.testing.assert_allclose(udp.losses["time"], dropped(name), rtol=0, atol=within_s)


@pytest.mark.parametrize("name", NUMBERED)
def test_the_receiver_alone_gives_the_same_datagrams(name):
    sender, receiver = ends(name)
    alone, both = (
        tables.udp.losses.sort_values(["src_port", "seq"])
        for tables in (read_capture(receiver), read_capture(sender, receiver=receiver))
    )
    assert alone["seq"].tolist() == both["seq"].tolist()
    np.testing.assert_allclose(alone["time"] - ONE_WAY_S, both["time"], rtol=0, atol=0.035)


@pytest.mark.parametrize("name", NUMBERED)
def test_the_sender_alone_gives_no_figure(name):
    sender, _ = ends(name)
    tables = read_capture(sender)
    assert len(tables.udp.flows)
    assert tables.udp.flows[["lost_segments", "goodput_bps"]].isna().all(axis=None)
    assert "at the sender" in tables.warnings[-1]
    assert udp_readings(tables.udp, name="") == []


@pytest.mark.needs("tshark")
def test_rtp_agrees_with_tshark(tmp_path):
    (capture := tmp_path / "call.pcap").write_bytes(lzma.decompress(ends("rtp")[1].read_bytes()))
    command = ["tshark", "-r", capture, "-q", "-d", "udp.port==5004,rtp", "-z", "rtp,streams"]
    table = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    rows = re.findall(r"0x([0-9A-F]{8}) +\S+ +(\d+) +(\d+) \(", table)
    ours = lossprint.flows(capture)[["ssrc", "data_packets", "lost_segments"]].to_numpy().tolist()
    assert sorted(ours) == sorted([int(ssrc, 16), int(packets), int(lost)] for ssrc, packets, lost in rows)
    assert len(ours) == 2


def test_captures_in_the_wrong_order_never_show_a_clean_path():
    for name in CASES:
        sender, receiver = ends(name)
        swapped = read_capture(receiver, receiver=sender).udp.flows["lost_segments"]
        right = read_capture(sender, receiver=receiver).udp.flows["lost_segments"]
        assert swapped.tolist() == right.tolist() if "iperf3" in name else swapped.isna().all(), name


def test_the_commands_list_udp_after_tcp():
    sender, receiver = ends("iperf3")
    flows = json.loads(invoke("flows", sender, "--receiver", receiver, "--format", "json").stdout)
    assert [(row["flow"], row["numbering"]) for row in flows] == list(enumerate(["tcp", "tcp", "iperf3", "iperf3"]))
    lost = len(pd.read_csv(FOLDER / "iperf3" / "drops.csv"))
    assert (lossprint.losses(receiver)["protocol"] == "udp").sum() == lost
    assert lossprint.flows(receiver)["lost_segments"].dtype == np.int64
    (path,) = json.loads(invoke("paths", receiver, "--format", "json").stdout)
    assert (path["protocol"], path["flows"], path["segments"], path["lost_segments"]) == ("udp", 2, 1500, lost)
    assert path["goodput_bps"] == pytest.approx(800e3 * (1 - lost / 1500), rel=0.01)
    assert json.loads(invoke("paths", sender, "--format", "json").stdout)[0]["lost_segments"] is None
    for command in ("flows", "paths"):
        assert "unknown" in invoke(command, sender).stdout


def test_analyze_fits_a_model_and_claims_nothing_of_tcp(tmp_path):
    sender, receiver = ends("iperf3")
    analysis = lossprint.analyze(sender, receiver=receiver, out=tmp_path / "results")
    summary = analysis.sections
    assert (summary.losses.count, summary.losses.segments) == (len(pd.read_csv(FOLDER / "iperf3" / "drops.csv")), 1500)
    assert analysis.model.family in ("bernoulli", "poisson")
    assert (summary.limit.verdict, summary.cause.verdict) == ("unknown", "unknown")
    assert (summary.losses.retransmissions, summary.throughput.runs) == (None, [])
    assert summary.provenance.captured_at == ["both ends"]


def test_only_even_sending_is_taken_for_a_probe():
    runs = (udp_readings(read_capture(ends(name)[1]).udp, name="")[0].run for name in ("iperf3-64-bit", "rtp"))
    assert [run.probed for run in runs] == [True, False]


def test_analyze_says_that_the_sender_cannot_show_loss(tmp_path):
    summary = lossprint.analyze(ends("iperf3")[0], out=tmp_path / "results").sections
    assert (summary.losses.count, summary.losses.rate.value, summary.cause.verdict) == (None, None, "unknown")
    assert "made at the sender" in summary.answer[0]
