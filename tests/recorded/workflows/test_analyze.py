"""`analyze` on real captures whose true drops are known."""

import json
import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import lossprint
from benchmarks.support.virtual_paths.truth import right_causes
from lossprint.analysis.diagnosis.diagnose import diagnose
from lossprint.analysis.transfer.steady import steady_state
from lossprint.analysis.transfer.timeline import Timeline
from lossprint.workflows.path.inputs import load_transfers
from tests.support import ROOT, SHARED, invoke
from tests.support.recordings import RECORDINGS

TRUTH = SHARED / "truth"
SAMPLE = RECORDINGS["random"].sender
CASES = [
    "ack-loss",
    "bursts",
    "droptail",
    "ipv6-any",
    "no-sack",
    "policer",
    "random",
    "red",
    "reorder",
    "stalls",
    "tso",
]


def diagnosed(capture):
    return diagnose([Timeline(transfer) for transfer in load_transfers(capture)])


def formula(summary, name):
    return next(check for check in summary["throughput"]["settings"][0]["formulas"] if check["formula"] == name)


@pytest.mark.shared
def test_bursts_agree_with_the_link_s_log(tmp_path):
    printed = invoke("analyze", TRUTH / "bursts" / "sender.pcap.zst", "--out", tmp_path, "--figures", "pdf").stdout
    summary = json.loads((tmp_path / "summary.json").read_text())
    bursts = summary["bursts"]
    assert (summary["losses"]["count"], bursts["count"]) == (276, 67)
    assert bursts["within"]["mean_s"] == pytest.approx(0.046, abs=0.0005)
    assert (bursts["between"]["mean_s"], bursts["between"]["sd_s"]) == pytest.approx((2.56, 0.55), abs=0.01)
    assert lossprint.load_model(tmp_path / "model.json").family == "burst_renewal"
    assert pd.read_parquet(tmp_path / "losses.parquet")["burst"].nunique() == 67
    assert " ".join(summary["answer"]) in " ".join(printed.split())
    assert (tmp_path / "figures" / "gaps.pdf").read_bytes().startswith(b"%PDF")


@pytest.mark.shared
@pytest.mark.parametrize("case", CASES)
def test_the_cause_is_named_from_the_sender_s_capture(case):
    drops = pd.read_csv(TRUTH / case / "drops.csv").replace(dict.fromkeys(["random", "gilbert", "burst"], "systemic"))
    drops = drops.replace(dict.fromkeys(["queue", "red"], "congestion"))
    assert diagnosed(TRUTH / case / "sender.pcap.zst").cause.verdict in right_causes(
        drops.assign(since_s=np.inf), {"rtt_s": 0}
    )


@pytest.mark.shared
def test_the_bottleneck_is_measured():
    link = diagnosed(TRUTH / "droptail" / "sender.pcap.zst").bottleneck
    assert link.capacity_bps.covers(20e6)
    assert link.queue_packets.covers(60)
    assert link.base_rtt_s.value == pytest.approx(0.08, abs=0.002)
    unfilled = diagnosed(TRUTH / "random" / "sender.pcap.zst").bottleneck
    assert unfilled.capacity_is_lower_bound
    assert unfilled.capacity_bps.value < 20e6


@pytest.mark.shared
def test_a_policer_is_found_though_the_sender_pauses_and_a_shaper_is_not_one():
    found = {
        capture.name.split("-")[1]: diagnosed(capture) for capture in (SHARED / "public" / "captures").glob("usc-*")
    }
    assert found.pop("policer").cause.policer.rate_bps.value == pytest.approx(1.5e6, rel=0.1)
    assert [diagnosis.cause.policer for diagnosis in found.values()] == [None] * 4


@pytest.mark.shared
def test_mathis_holds_under_random_loss(tmp_path):
    check = formula(lossprint.analyze(TRUTH / "random" / "sender.pcap.zst", out=tmp_path).summary, "mathis")
    assert check["verdict"] == "holds"
    assert abs(check["error"]) < 0.2


@pytest.mark.shared
def test_mathis_does_not_apply_to_bbr_behind_a_policer(tmp_path):
    analysis = lossprint.analyze(
        [TRUTH / "policer" / name for name in ("sender.pcap.zst", "iperf3.json")], out=tmp_path
    )
    assert formula(analysis.summary, "mathis")["verdict"] == "does not apply"
    assert "because the sender uses BBR, not Reno" in analysis.report.read_text()
    assert analysis.model.family is None


@pytest.mark.shared
def test_the_receiver_s_capture_gives_losses_but_no_cause():
    assert diagnosed(TRUTH / "droptail" / "receiver.pcap.zst").cause.verdict == "unknown"


@pytest.mark.shared
def test_iperf_output_alone_gives_throughput_and_no_invented_losses(tmp_path):
    summary = lossprint.analyze(TRUTH / "droptail" / "iperf3.json", out=tmp_path).summary
    assert (summary["losses"]["count"], summary["cause"]["verdict"]) == (None, "unknown")
    assert summary["throughput"]["settings"][0]["streams"] == 10


@pytest.mark.shared
def test_a_few_packets_support_no_throughput(tmp_path):
    summary = lossprint.analyze(SHARED / "public" / "captures" / "fq-sll2_tcp.pcap", out=tmp_path).summary
    assert summary["recommendation"]["streams"] is None
    assert summary["losses"]["rate_interval"][1] <= 1


def test_the_same_input_and_seed_give_the_same_files(tmp_path):
    first, second = (lossprint.analyze(SAMPLE, out=tmp_path / name).folder for name in "ab")
    for name in ("summary.json", "model.json", "report.html"):
        assert (first / name).read_bytes() == (second / name).read_bytes()


def test_a_copy_of_a_run_counts_once(tmp_path):
    for name in "ab":
        shutil.copytree(ROOT / "tests" / "fixtures" / "v1" / "run", tmp_path / name)
    assert len(load_transfers(tmp_path)) == 1


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["missing.pcap"], "missing.pcap"),
        ([ROOT / "docs"], "holds no whole run"),
        ([SAMPLE, "--family", "cauchy"], "Choose from"),
        ([SAMPLE, "--path", "a,b"], "Choose one of these with --path"),
    ],
)
def test_bad_input_gets_its_cause_and_remedy(tmp_path, words, message):
    assert message in invoke("analyze", *words, "--out", tmp_path / "out", status=1).stderr
    assert not (tmp_path / "out").exists()


def test_a_flow_that_waits_on_a_window_of_unknown_size_has_no_largest_window():
    (transfer,) = load_transfers(ROOT / "tests/fixtures/v1/run-pruned")
    series = transfer.series.assign(window_bytes=float("nan"), window_limited_s=transfer.bin_s)
    run = steady_state(Timeline(replace(transfer, series=series)), None)
    assert (run.window_limited_share > 0.1, run.max_window_packets) == (True, None)
