"""The round trip and the capacity over time, as the targets' schedules have them."""

from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

import lossprint
from lossprint.analysis.inputs.trace import LossTrace
from lossprint.analysis.variation.delay import delay_of_probes
from lossprint.base.estimate import Estimate
from lossprint.models.export.targets import TARGETS
from lossprint.models.loss.file import build_model
from tests.support import steady

BOTH = steady.varying(delay=steady.DELAY, capacity_over_time=steady.CAPACITY)


def test_probes_through_netems_schedule_measure_the_delay_that_was_exported(tmp_path):
    outages = {"outages_1_per_s": 0.03, "outage_1_s": 0.3, "outage_1_sigma": 0.2}
    model = build_model("outage", path=BOTH.path, loss_between=0, **outages)
    delay = steady.DELAY.model_copy(update={"rise_before_loss_s": Estimate(0.01)})
    answer = lossprint.export(steady.varying(model, delay=delay), to="netem", out=tmp_path, duration_s=6000).answer
    schedule, times_s = pd.read_csv(tmp_path / "schedule.csv"), np.arange(0.03, 6000, 0.1)
    met = schedule.iloc[np.searchsorted(schedule["time"], times_s) - 1]
    rtts_s = 0.01 + met["way_back_us"].to_numpy() / 1e6
    found = delay_of_probes([LossTrace.of_probes("p", met["loss_percent"].to_numpy() > 0, times_s, rtts_s=rtts_s)])
    assert found.rtt_s.values == pytest.approx(delay.rtt_s.values, rel=0.03)
    assert found.correlation.value == pytest.approx(0.8, abs=0.03)
    assert found.persistence_s.value == pytest.approx(1, rel=0.2)
    assert found.rise_before_loss_s.value == pytest.approx(0.01, rel=0.35)
    assert "Kept: the round trip's change just before losses" in answer


def test_mahimahi_and_inet_get_the_same_capacities(tmp_path):
    for target in ("mahimahi", "inet"):
        lossprint.export(BOTH, to=target, out=tmp_path, duration_s=60)
    changes = pd.DataFrame(each.attrib for each in ElementTree.parse(tmp_path / "path_loss.xml").getroot())
    rates = changes.loc[changes["par"] == "datarate", "value"].str.removesuffix("bps").astype(float)
    per_second = np.bincount((np.loadtxt(tmp_path / "link.trace", dtype=int) - 1) // 1000)
    assert 12_000 * per_second == pytest.approx(rates.to_numpy(), rel=0.01)
    assert rates.quantile([0.25, 0.5, 0.75]).tolist() == pytest.approx([3e6, 4e6, 5e6], rel=0.03)
    assert set(changes.loc[changes["par"] == "delay", "src-module"]) == {"receiver"}


@pytest.mark.parametrize("target", TARGETS)
def test_each_target_says_what_it_keeps_and_leaves_out(target, tmp_path):
    answer = lossprint.export(BOTH, to=target, out=tmp_path, duration_s=5).answer
    assert ("Kept: the round trip" in answer) == (target not in ("mahimahi", "trace", "matrices"))
    assert ("Kept: the capacity" in answer) == (target not in ("trace", "matrices"))
    assert answer.count("Kept") + answer.count("Left out") == 2


def test_a_figure_that_is_given_holds_steady(tmp_path):
    result = lossprint.export(BOTH, to="netem", out=tmp_path, rate_bps=5e6, rtt_s=0.1)
    assert not (tmp_path / "player.py").exists()
    assert result.answer.count("Left out") == 2


def test_a_ping_logs_delay_reaches_the_model_the_summary_and_the_report(tmp_path):
    rtts_ms = 30 + np.random.default_rng(1).exponential(10, 400)
    replies = (
        f"[{n}.0] 64 bytes from 10.0.0.1: icmp_seq={n + 1} ttl=60 time={ms:.1f} ms" for n, ms in enumerate(rtts_ms)
    )
    (tmp_path / "ping.txt").write_text("\n".join(replies))
    result = lossprint.analyze(tmp_path / "ping.txt", out=tmp_path / "out")
    assert lossprint.load_model(tmp_path / "out").path.delay.rtt_s.p50.covers(np.median(rtts_ms) / 1000)
    assert result.summary["path"]["delay"]["rtt_s"]["p95"] == pytest.approx(0.06, rel=0.1)
    assert "nine tenths of the time" in (tmp_path / "out/report.html").read_text()
