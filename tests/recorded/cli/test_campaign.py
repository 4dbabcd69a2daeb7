import json

import pytest

from tests.support import ROOT, invoke


def test_plan_adds_up_the_cost_warns_of_limits_and_writes_nothing(tmp_path):
    (tmp_path / "c.yaml").write_text(
        "hosts: [a.invalid, b.invalid, c.invalid, d.invalid]\npaths: mesh\nstreams: [1, 8]\nrepeats: 5\n"
        "duration: 10s\nrate_cap: 20Mb/s\nschedule: '*/10 * * * *'\nlimits: {traffic: 1GB}\n"
    )
    done = invoke("campaign", "plan", tmp_path / "c.yaml", "--format", "json")
    plan = json.loads(done.stdout)
    assert (plan["paths"], plan["runs"], plan["rounds"], plan["duration_s"]) == (12, 120, 60, 780)
    assert plan["traffic_bytes"] == 60 * 10 * (20e6 + 100e6) / 8  # Eight streams reach the expected rate.
    assert plan["cycles_per_day"] == pytest.approx(144)
    assert "more than `limits.traffic`" in done.stderr
    assert "longer than the 10 min" in done.stderr
    assert [file.name for file in tmp_path.iterdir()] == ["c.yaml"]


def test_status_before_the_first_run(tmp_path):
    done = invoke("campaign", "status", ROOT / "examples/campaigns/mesh.yaml", "--out", tmp_path / "none")
    assert "0 of 48 done" in done.stdout
