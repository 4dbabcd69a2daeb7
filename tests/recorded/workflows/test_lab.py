import json
import re
import signal
import time
from pathlib import Path

import pytest

import lossprint
from lossprint.workflows.lab import fleet, lab_path
from tests.support import ROOT, wait_until
from tests.support.lab import run

MODEL = ROOT / "examples/models/bernoulli.json"


def test_a_path_is_the_model_s_but_for_what_is_given(tmp_path):
    facts = {
        "capacity_bps": 5e6,
        "base_rtt_s": 0.1,
        "queue_packets": 7,
        "mss_bytes": 1200,
        "congestion_control": "bbr",
    }
    (tmp_path / "model.json").write_text(json.dumps(json.loads(MODEL.read_text()) | {"path": facts}))
    path = lab_path(tmp_path, rtt_s=0.01, rate_bps=None)
    assert (path.rate_bps, path.rtt_s, path.queue_packets, path.mtu, path.congestion_control) == (
        5e6,
        0.01,
        7,
        1252,
        "bbr",
    )
    assert path.loss == lossprint.load_model(MODEL).process()


@pytest.mark.parametrize(
    ("opened", "words"),
    [
        (lossprint.lab(rate_bps=1), "cannot have the rate_bps 1: it should be greater than or equal to 1000"),
        (lossprint.lab(MODEL, loss=0.1), "a model or a loss, not both"),
        (lossprint.lab(ROOT / "examples/topologies/dumbbell.yaml", rtt_s=0.1), "describes its own links"),
        (lossprint.lab(congestion_control="reno; id"), "a congestion control is named like cubic"),
        (fleet(["a", "-oProxyCommand=id"]), "a name starts with a letter or digit"),
        (fleet(["a", "a"]), "the name 'a' is used twice"),
    ],
)
def test_a_lab_that_cannot_be_is_explained(opened, words):
    with pytest.raises(lossprint.LossprintError, match=re.escape(words)), opened:
        pass


@pytest.mark.lab
def test_a_lab_that_fell_behind_warns_when_it_ends():
    with pytest.warns(lossprint.LossprintWarning, match="could not hold"), lossprint.lab(rtt_s=0.01) as lab:  # noqa: PT031
        lab._keeper.send_signal(signal.SIGSTOP)
        run(lab, "sender", "bash", "-c", f"echo >/dev/udp/{lab.address('receiver')}/9")
        time.sleep(0.1)
        lab._keeper.send_signal(signal.SIGCONT)
        wait_until(lambda: lab.report().lateness.packets)


@pytest.mark.lab
@pytest.mark.root
@pytest.mark.needs("clang", "bpftool")
def test_a_host_can_default_to_one_of_the_papers_congestion_controls():
    with lossprint.lab(congestion_control="multtcp:3") as lab:
        name = run(lab, "sender", "cat", "/proc/sys/net/ipv4/tcp_congestion_control").stdout.strip()
        assert name.startswith("lp_")
    assert name not in Path("/proc/sys/net/ipv4/tcp_available_congestion_control").read_text()


def test_a_path_that_cannot_be_is_explained():
    with pytest.raises(lossprint.LossprintError, match="cannot have the rate_bps 0"):
        lossprint.LabPath(rate_bps=0)


@pytest.mark.lab
@pytest.mark.needs("sshd")
def test_a_fleet_copies_the_model_s_packet_size(tmp_path):
    (tmp_path / "model.json").write_text(json.dumps(json.loads(MODEL.read_text()) | {"path": {"mss_bytes": 8948}}))
    with fleet(["a", "b"], model=tmp_path) as hosts:
        assert " mtu 9000 " in run(hosts.lab, "a", "ip", "link").stdout
