"""The real programs, over a path that loses packets. What is read from their lines must match their own totals."""

import json
import re

import pytest

from lossprint.collectors.lab.parts import Periodic
from lossprint.collectors.lab.path import LabPath
from lossprint.collectors.lab.real_time.network import Lab
from lossprint.collectors.lab.real_time.programs import serving
from tests.support.files.logs import fates, read_log
from tests.support.live.lab import run

pytestmark = pytest.mark.lab


@pytest.fixture(scope="module")
def lossy():
    with Lab(LabPath(rtt_s=0.004, outages=Periodic(period_s=0.23, length_s=0.04)).topology()) as lab:
        yield lab


@pytest.fixture(scope="module")
def slightly_lossy():
    """For the programs that must first open a connection."""
    with Lab(LabPath(rtt_s=0.004, loss=0.02).topology()) as lab:
        yield lab


def output(lab, command):
    return run(lab, "sender", "sh", "-c", f"exec 2>&1; {command.format(lab.address('receiver'))}").stdout


def numbers(pattern, text):
    return tuple(map(int, re.findall(pattern, text)[-1]))


@pytest.mark.parametrize(
    "command",
    [
        pytest.param("ping -c 60 -i 0.01 -W 1 -D -O {}", marks=pytest.mark.needs("ping")),
        pytest.param("ping -c 60 -i 0.01 -W 1 -s 8 {} | ts '%F %.T'", marks=pytest.mark.needs("ping", "ts")),
        pytest.param("busybox ping -c 60 -i 0.01 -W 1 {} | ts -s %.s", marks=pytest.mark.needs("busybox", "ts")),
    ],
)
def test_ping(lossy, command):
    text = output(lossy, command)
    sent, received = numbers(r"(\d+) packets transmitted, (\d+)", text)
    # The command shows that ping waited for its last reply.
    ((trace, _, target, _),) = read_log(f"$ {command}\n{text}")
    assert (target, trace.packets.end, trace.count) == (lossy.address("receiver"), sent, sent - received)
    assert trace.count > 0
    assert trace.time.exposure > 0.3


@pytest.mark.needs("fping")
def test_fping(lossy):
    *lines, row = output(lossy, "fping -D -C 40 -p 20 -t 500 {}").strip().split("\n")
    marks = "".join("." if rtt == "-" else "!" for rtt in row.split()[2:])
    lines = [line for line in lines if line.startswith("[")]
    assert "." in marks
    assert fates("\n".join(lines)) == fates(row) == [(lossy.address("receiver"), marks)]
    text = output(lossy, "fping -c 60 -p 40 -Q 1 {}")
    sent, received = numbers(r"%loss = (\d+)/(\d+)", text)
    ((counts, _, _, _),) = read_log(text)
    assert (counts.sent.sum(), counts.lost.sum()) == (sent, sent - received)


@pytest.mark.root
@pytest.mark.needs("mtr")
@pytest.mark.parametrize("form", ["raw", "report", "json", "csv", "xml"])
def test_mtr(lossy, form):
    ((target, fate),) = fates(output(lossy, f"mtr -n -c 40 -i 0.02 -G 1 --{form} {{}}"))
    lost, sent = (fate.count("."), len(fate)) if form == "raw" else fate[0]
    assert target == lossy.address("receiver")
    assert 39 <= sent <= 40
    assert 0 < lost < 25


@pytest.mark.needs("irtt")
def test_irtt(slightly_lossy, tmp_path):
    with serving(slightly_lossy, "receiver", "exec irtt server -i 0", client="sender"):
        text = output(slightly_lossy, f"irtt client -i 5ms -d 1s --wait=1s -o {tmp_path}/test.json {{}}")
    sent, received = numbers(r"packets sent/received: (\d+)/(\d+)", text)
    ((_, marks),) = fates(text)
    assert fates((tmp_path / "test.json").read_bytes()) == fates(text)
    assert (len(marks), marks.count("!")) == (sent, received)


@pytest.mark.needs("iperf")
def test_iperf_2(slightly_lossy, tmp_path):
    with serving(slightly_lossy, "receiver", f"exec iperf -s -u -i 0.5 > {tmp_path}/server", client="sender"):
        text = output(slightly_lossy, "iperf -u -b 5M -t 1 -c {}")
    for log in (text, (tmp_path / "server").read_text()):
        ((counts, _, _, _),) = read_log(log)
        assert (counts.lost.sum(), counts.sent.sum()) == numbers(r"ms +(\d+)/ *(\d+)", text)


@pytest.mark.needs("iperf3")
def test_iperf3(slightly_lossy, tmp_path):
    for _ in range(3):  # iperf3 gives up if the one datagram that opens a stream is lost.
        with serving(slightly_lossy, "receiver", f"exec iperf3 -s -1 -i 0.5 > {tmp_path}/server", client="sender"):
            text = output(slightly_lossy, "timeout 8 iperf3 -u -b 5M -t 1 -J -c {}")
        if "sum_received" in text and '"error"' not in text:  # One that is timed out prints its sums too.
            break
    received = json.loads(text)["end"]["sum_received"]
    for log in (text, (tmp_path / "server").read_text()):
        ((counts, _, _, _),) = read_log(log)
        assert (counts.lost.sum(), counts.sent.sum()) == (received["lost_packets"], received["packets"])
