"""What a campaign publishes, and that no link is dead meanwhile. The probes are made up."""

import json
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
import yaml

import lossprint
from lossprint import LossprintError, LossprintWarning
from lossprint.campaigns import points
from lossprint.campaigns.watch.probe_log import ProbeLog
from tests.support import FIXTURES
from tests.support.campaigns import made_up_probe, made_up_run, store_made_up, store_probes
from tests.support.site import crawl, from_disk

MIDNIGHT = 86_400 * 20_000


def campaign_of(folder, **settings):
    (folder / "c.yaml").write_text(yaml.safe_dump({"hosts": {"a": "a.invalid", "b": "b.invalid"}} | settings))
    return lossprint.campaign(folder / "c.yaml")


def probe(campaign, starts, loss_rate):
    rng = np.random.default_rng(1)
    store_probes(campaign.folder, [made_up_probe(rng, MIDNIGHT + start, loss_rate) for start in starts])


def published(home):
    return {file: file.read_bytes() for file in home.rglob("*") if file.is_file()}


def points_of(campaign):
    [page] = campaign.report(analyze=False).parent.glob("paths/*/history.html")
    return json.loads(re.search(r'id="points">(.*?)</script>', page.read_text())[1])["columns"]


def test_no_link_is_dead_at_any_moment_of_three_cycles(tmp_path, monkeypatch):
    """The last loses nothing, so its model has no exports to put in the place of the old."""
    campaign = campaign_of(tmp_path, probes={}, analysis={"export": ["netem"], "latest_runs": 5})
    index, home, crawls = campaign.folder / "index.html", campaign.folder / "paths/a--b--probes", []

    def then_crawl(change):
        def changed(file, *more, **options):
            result = change(file, *more, **options)
            if index.exists() and ".lossprint-results-" not in str(more[0] if more else file):
                crawls.append(crawl(index.as_uri(), from_disk))
            return result

        return changed

    monkeypatch.setattr(Path, "replace", then_crawl(Path.replace))
    monkeypatch.setattr(Path, "unlink", then_crawl(Path.unlink))
    scripts, script = [], home / "exports/netem/netem.sh"
    for cycle, loss_rate in enumerate((0.03, 0.1, 0)):
        probe(campaign, range(300 * cycle, 300 * cycle + 300, 60), loss_rate)
        for step in ("analyze", "export"):
            campaign.derive(campaign.results(), step)
            scripts.append(script.read_text())
        campaign.report(analyze=False)
        reached = crawl(index.as_uri(), from_disk)[0]
        assert {(home / name).as_uri() for name in ("history.html", "report.html")} <= reached
        assert (script.as_uri() in reached) == script.exists() == bool(loss_rate)
    assert len(crawls) > 20
    assert [dead for _, dead in crawls if dead] == []
    assert scripts[0] == scripts[1] != scripts[2] == scripts[3]  # They come with the model, and not a step later.
    assert f"from {home / 'model.json'}" in (scripts[0].replace("\n# ", " "))
    assert index.as_uri() in crawl((home / "report.html").as_uri(), from_disk)[0]


def test_an_analysis_that_fails_leaves_the_old_results_and_a_new_target_is_added(tmp_path, monkeypatch):
    probe(campaign := campaign_of(tmp_path, probes={}), range(0, 300, 60), 0.05)
    campaign.report()
    campaign = campaign_of(tmp_path, probes={}, analysis={"export": ["netem"]})
    assert "exports/netem/netem.sh" in campaign.report().read_text()
    before = published(home := campaign.folder / "paths/a--b--probes")

    def refuse(*_, **__):
        raise LossprintError("The disk is full.")

    monkeypatch.setattr("lossprint.workflows.path.results.write_report", refuse)
    probe(campaign, [300], 0.05)
    with pytest.warns(LossprintWarning, match="The disk is full"):
        campaign.derive(campaign.results(), "analyze")
    assert published(home) == before


def test_a_run_in_the_report_is_linked_by_its_id_and_a_failure_has_a_page(tmp_path):
    campaign = lossprint.campaign(shutil.copytree(FIXTURES / "v1/campaign/results", tmp_path / "results"))
    reached, dead = crawl(campaign.report().as_uri(), from_disk)
    [run] = campaign.runs().itertuples()
    assert not dead
    assert Path(run.folder, "run.json").as_uri() in reached
    assert f'href="report.html#run={run.id}"' in (campaign.folder / "paths/a--b/history.html").read_text()
    assert "✕ failed" in (campaign.folder / "paths/a--c/history.html").read_text()


def test_a_year_of_probes_is_pooled_without_losing_a_packet_and_old_days_are_read_once(tmp_path, monkeypatch):
    monkeypatch.setattr(points, "SINGLE_PROBES", 10)
    starts = [86_400 * day + 600 * number for day in range(0, 365, 9) for number in range(3)]
    probe(campaign := campaign_of(tmp_path, probes={}), starts, 0.05)
    found, table = points_of(campaign), campaign.probes()
    assert found["span_s"] == [86_400] * 10 + [3600] * 28 + [0] * 10
    assert [sum(found[name]) for name in ("count", "sent", "lost")] == [len(starts), *table[["sent", "lost"]].sum()]
    read, figures_on = set(), ProbeLog.figures_on
    monkeypatch.setattr(ProbeLog, "figures_on", lambda log, days: read.update(days) or figures_on(log, days))
    assert (points_of(campaign), len(read)) == (found, 31)
    (campaign.folder / "paths/a--b--probes/.days.json").write_text('{"2024-10-04": [[1]]}')
    assert points_of(campaign) == found
    min((campaign.folder / "probes/a--b").iterdir()).unlink()
    assert points_of(campaign)["time"] == found["time"][1:]


def test_old_runs_are_pooled_by_day_and_setting(tmp_path, monkeypatch):
    monkeypatch.setattr(points, "SINGLE_RUNS", 4)
    campaign = campaign_of(tmp_path, paths="mesh")
    store_made_up(campaign.folder, [made_up_run(cycle=n, streams=s) for n in range(2, 12) for s in (1, 4)])
    found = points_of(campaign)
    assert found["count"] == [4, 4, 4, 4, 1, 1, 1, 1]
    assert found["series"] == ["1 stream, reno", "4 streams, reno"] * 4
    assert found["lost"] == [40 * count for count in found["count"]]
