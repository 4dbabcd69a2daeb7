import json

import pytest

from lossprint.collectors.lab.fleet.fleet import Fleet
from lossprint.schema.process import LossProcess
from tests.support import ROOT, cli
from tests.support.campaigns import write_campaign
from tests.support.guides import follow


def test_plan_adds_up_the_cost_warns_of_limits_and_writes_nothing(tmp_path):
    (tmp_path / "c.yaml").write_text(
        "hosts: [a.invalid, b.invalid, c.invalid, d.invalid]\npaths: mesh\nstreams: [1, 8]\nrepeats: 5\n"
        "duration: 10s\nrate_cap: 20Mb/s\nschedule: '*/10 * * * *'\nlimits: {traffic: 1GB}\n"
    )
    done = cli("campaign", "plan", tmp_path / "c.yaml", "--format", "json")
    plan = json.loads(done.stdout)
    assert (plan["paths"], plan["runs"], plan["rounds"], plan["duration_s"]) == (12, 120, 60, 780)
    assert plan["traffic_bytes"] == 60 * 10 * (20e6 + 100e6) / 8  # Eight streams reach the expected rate.
    assert plan["cycles_per_day"] == pytest.approx(144)
    assert "more than `limits.traffic`" in done.stderr
    assert "longer than the 10 min" in done.stderr
    assert [file.name for file in tmp_path.iterdir()] == ["c.yaml"]


def test_status_before_the_first_run(tmp_path):
    done = cli("campaign", "status", ROOT / "examples/campaigns/mesh.yaml", "--out", tmp_path / "none")
    assert "0 of 48 done" in done.stdout


@pytest.mark.needs("ssh")
def test_a_campaign_that_measures_nothing_fails_with_the_reason(tmp_path):
    (tmp_path / "no_route").write_text("ProxyCommand false\n")
    (tmp_path / "c.yaml").write_text("hosts: [a, b]\npaths: mesh\nretries: 0\nssh_config: no_route\n")
    done = cli("campaign", "run", tmp_path / "c.yaml", "--no-report", status=1)
    assert "error: Nothing was measured" in done.stderr
    assert "Cannot log in" in cli("campaign", "status", tmp_path / "c.results").stdout


@pytest.mark.lab
@pytest.mark.root
@pytest.mark.needs("sshd", "iperf3", "tcpdump")
def test_the_guide(tmp_path):
    with Fleet(["a", "b"], loss={("a", "b"): LossProcess.independent(0.02)}, rate_bps=10e6, rtt_s=0.005) as fleet:
        write_campaign(tmp_path / "mesh.yaml", fleet, paths=[{"source": "a", "destination": "b"}])
        printed = follow("docs/guides/campaigns.md", tmp_path)
    assert "1 of 1 done" in printed
    assert "goodput_bps" in printed
    assert 'href="paths/a--b/report.html"' in (tmp_path / "mesh.results/index.html").read_text()
