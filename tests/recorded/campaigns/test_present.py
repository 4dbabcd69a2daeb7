"""How paths are now, in the status, the index, the report and the metrics. The probes are made up."""

import json
import re
import shutil
import time

import numpy as np
import pytest
import yaml
from prometheus_client.parser import text_string_to_metric_families

import lossprint
from lossprint import LossprintWarning
from lossprint.base.estimate import estimate_at
from lossprint.campaigns.folder import CampaignFolder
from lossprint.campaigns.watch.probe_log import ProbeLog
from lossprint.reports.text.numbers import show_interval
from lossprint.schema.campaign import Probed
from lossprint.schema.settings import HostPair
from tests.support import FIXTURES, invoke
from tests.support.campaigns import made_up_probe, made_up_run, store_made_up, store_probes

ODD = 'it\'s "b" \\n {x="y"} <b> é'
MIDNIGHT = 86_400 * 20_000
ROUTE = "10.0.0.1", "10.0.1.1", "10.0.2.1", "10.0.3.1"


def campaign_of(folder, hosts=("a", "b"), **settings):
    hosts = {name: f"h{number}.invalid" for number, name in enumerate(hosts)}
    (folder / "c.yaml").write_text(yaml.safe_dump({"hosts": hosts, "probes": {}} | settings))
    return lossprint.campaign(folder / "c.yaml")


def probe(campaign, rates, first, seed=1, **more):
    rng = np.random.default_rng(seed)
    store_probes(campaign.folder, [made_up_probe(rng, first + 60 * n, rate, **more) for n, rate in enumerate(rates)])


def samples(campaign):
    families = text_string_to_metric_families(campaign.metrics())
    return {family.name.removeprefix("lossprint_"): family.samples for family in families}


def assert_one_interval(campaign, folder):
    level = campaign.present().paths[0]
    reported = estimate_at(json.loads((folder / "summary.json").read_text())["losses"], "rate")
    assert level.loss_rate == reported
    for page in (campaign.folder / "index.html", folder / "report.html"):
        assert show_interval(reported, "percent") in page.read_text()
    found = samples(campaign)
    assert [found[f"loss{end}_ratio"][0].value for end in ("_lower", "", "_upper")] == [
        reported.low,
        reported.value,
        reported.high,
    ]


@pytest.fixture(scope="module")
def stepped(tmp_path_factory):
    """Half an hour at 1%, and the last five minutes at 8%."""
    campaign = campaign_of(tmp_path_factory.mktemp("stepped"), ("a", ODD), analysis={"export": "netem"})
    probe(campaign, [0.01] * 30 + [0.08] * 5, time.time() - 35 * 60, path=("a", ODD), route=ROUTE, lossy_hop=3)
    campaign.report()
    return campaign


def test_the_level_is_that_since_the_change(stepped):
    [level] = stepped.present().paths
    assert level.loss_rate.covers(0.08)
    assert (level.runs, level.changed_at, level.since) == (5, *[stepped.probes().start[30]] * 2)
    assert time.strftime("since %Y-%m-%d %H:%M", time.gmtime(level.since)) in re.sub(
        "<.*?>", "", (stepped.folder / "index.html").read_text()
    )


def test_probes_have_one_interval_everywhere_and_a_model_with_its_export(stepped):
    [folder] = stepped.folder.glob("paths/*--probes")
    assert_one_interval(stepped, folder)
    assert list(folder.glob("exports/netem/*.sh"))


def test_the_transfers_of_an_old_store_have_one_interval_everywhere(tmp_path):
    campaign = lossprint.campaign(shutil.copytree(FIXTURES / "v1/campaign/results", tmp_path / "results"))
    before, dead = campaign.present().paths
    assert (dead.failures > 0, dead.last_success) == (True, None)
    assert (before.loss_rate.low, before.loss_rate.reason) == (None, "not analyzed yet")
    campaign.report()
    assert_one_interval(campaign, campaign.folder / "paths/a--b")
    assert campaign.present().paths[0].loss_rate.value == pytest.approx(before.loss_rate.value)
    assert samples(campaign)["goodput_bytes_per_second"][0].value == campaign.runs().goodput_bps[0] / 8
    store_made_up(campaign.folder, [made_up_run(cycle=2, start=2e9, end=2e9 + 10)])
    assert campaign.present().paths[0].loss_rate.reason == "not analyzed yet"


def test_names_stay_text_in_labels_and_the_lossy_hop_is_there(stepped):
    found = samples(stepped)
    labels = {"campaign": "c", "source": "a", "destination": ODD, "method": "probe"}
    assert [(each.labels, each.value) for each in found["changed"]] == [(labels, 1)]
    assert [each.labels for each in found["lossy_hop_info"]] == [labels | {"hop": "3", "address": ROUTE[2]}]
    assert "<b>" not in (stepped.folder / "index.html").read_text()


def test_the_limit_sets_the_exit_status(stepped):
    file = stepped.folder.with_name("c.yaml")
    assert "changed at" in invoke("campaign", "status", file, "--max-loss", "20%").stdout
    [path] = json.loads(invoke("campaign", "status", file, "--max-loss", "5%", "--format", "json", status=3).stdout)[
        "paths"
    ]
    assert path["loss_rate_interval"][0] < 0.08 < path["loss_rate_interval"][1]


def test_silence_does_not_pass_the_limit(tmp_path):
    campaign, command = campaign_of(tmp_path), ("campaign", "status", tmp_path / "c.yaml", "--max-loss", "1%")
    assert "No path has a loss rate" in invoke(*command, status=1).stderr
    probe(campaign, [0] * 3, MIDNIGHT)
    assert "no recent probe" in invoke(*command, status=1).stderr


def test_a_path_that_dies_shows_within_two_probes(tmp_path):
    probe(campaign := campaign_of(tmp_path), [0.01] * 100 + [1] * 2, MIDNIGHT)
    [level] = campaign.present().paths
    assert (level.loss_rate.value, level.runs) == (1, 2)


def test_probes_that_meet_a_transfer_at_either_host_are_marked_and_left_out(tmp_path):
    probe(campaign := campaign_of(tmp_path, "abcd"), [0, 0.5, 0, 0.5, 0], MIDNIGHT)
    transfers = {("c", "a"): 75, ("c", "d"): 125, ("b", "d"): 175}
    runs = [made_up_run(path, start=MIDNIGHT + at, end=MIDNIGHT + at + 10) for path, at in transfers.items()]
    store_made_up(campaign.folder, runs)
    assert campaign.probes().overlaps_transfer.tolist() == [False, True, False, True, False]
    [level] = campaign.present().paths
    assert (level.loss_rate.value, level.runs, level.changed_at) == (0, 3, None)
    assert "2 during transfers" in campaign.report(analyze=False).read_text()


def test_failures_are_counted_since_the_last_success(tmp_path):
    probe(campaign := campaign_of(tmp_path), [0], MIDNIGHT + 60)
    log = ProbeLog(CampaignFolder(campaign.folder).probe_folder(HostPair("a", "b")))
    for at in (0, 120, 180):
        log.append(Probed(start=MIDNIGHT + at, end=MIDNIGHT + at + 1, failure=f"No <ping> at {at}."))
    [level] = campaign.present().paths
    assert (level.failures, level.failure) == (2, "No <ping> at 180.")
    assert level.stale_after == pytest.approx(MIDNIGHT + 80 + 300, abs=1)
    assert "No &lt;ping&gt; at 180." in campaign.report(analyze=False).read_text()


def test_past_days_are_packed_whole_and_damage_costs_only_its_own(tmp_path):
    rng, campaign = np.random.default_rng(1), campaign_of(tmp_path)
    records = [made_up_probe(rng, MIDNIGHT + 21_600 * n, 0.02, route=ROUTE) for n in range(10)]
    store_probes(campaign.folder, records[:9])
    first, second, today = sorted((folder := campaign.folder / "probes/a--b").iterdir())
    assert (first.suffix, second.suffix, today.suffix) == (".parquet", ".parquet", ".jsonl")
    today.write_bytes(today.read_bytes() + b'{"start": 17')
    store_probes(campaign.folder, records[9:])
    assert ProbeLog(folder).records([record.start for record in records]) == records
    first.write_bytes(first.read_bytes()[:-100])
    with pytest.warns(LossprintWarning, match=f"{first.name} cannot be read"):
        assert campaign.probes().start.tolist() == [record.start for record in records[4:]]


def test_the_hop_that_lossy_paths_share_is_named(tmp_path):
    campaign = campaign_of(tmp_path, "abcd")
    for n, (path, loss_rate) in enumerate({"ac": 0.05, "bd": 0.05, "ab": 0}.items()):
        route = f"10.1.{n}.1", "10.9.9.9" if loss_rate else "10.8.8.8", f"10.2.{n}.1"
        probe(campaign, [loss_rate] * 5, MIDNIGHT, seed=n, path=path, route=route, lossy_hop=2)
    [suspect] = samples(campaign)["suspect_paths"]
    assert (suspect.labels["name"], suspect.value) == ("10.9.9.9", 2)
    assert "(a → c, b → d) share the hop 10.9.9.9" in campaign.report(analyze=False).read_text()


def test_the_setup_files_never_replace_an_edited_one(tmp_path):
    (tmp_path / "rules.yml").write_text("mine")
    assert "rules.yml is there already" in invoke("campaign", "monitoring", tmp_path).stdout
    assert (tmp_path / "rules.yml").read_text() == "mine"
    assert json.loads((tmp_path / "dashboard.json").read_text())["panels"]
