"""The index page, over made-up runs."""

import re

import numpy as np
import pytest
import yaml

import lossprint
from lossprint.campaigns.folder import CampaignFolder
from lossprint.reports.index import MAX_MATRIX_HOSTS
from lossprint.schema.campaign import Failed, PlannedRun
from lossprint.schema.settings import HostPair
from tests.support.campaigns import made_up_run, store_made_up


def campaign_of(folder, hosts, runs):
    settings = {"hosts": {name: f"h{n}.invalid" for n, name in enumerate(hosts)}, "paths": "mesh"}
    (folder / "c.yaml").write_text(yaml.safe_dump(settings, sort_keys=False))
    campaign = lossprint.campaign(folder / "c.yaml")
    campaign.folder.mkdir()
    store_made_up(campaign.folder, runs)
    return campaign


def page_of(campaign):
    return campaign.report(analyze=False).read_text()


def cells(page):
    """The matrix as rows of (class, text)."""
    rows = re.search(r"<tbody>(.*?)</tbody>", page, re.DOTALL)[1].split("<tr>")[1:]
    found = [re.findall(r'<td(?: class="(.*?)")?.*?>(.*?)</td>', row, re.DOTALL) for row in rows]
    return [[(kind, re.sub("<.*?>", "", text)) for kind, text in row] for row in found]


@pytest.fixture(scope="module")
def page(tmp_path_factory):
    rng = np.random.default_rng(1)
    runs = [made_up_run(("a", "b"), cycle, lost_segments=int(rng.poisson(40))) for cycle in range(1, 41)]
    runs += [made_up_run(("b", "a"), n, lost_segments=int(rng.poisson(30)) if n < 21 else 500) for n in range(1, 41)]
    runs += [made_up_run(("a", "c"), 40, segments=None, lost_segments=None, loss_events=None, rtt_s=None)]
    runs += [made_up_run(("c", "a"), 40, lost_segments=0, loss_events=0)]
    campaign = campaign_of(tmp_path_factory.mktemp("index"), "abc", runs)
    dead = PlannedRun(40, HostPair("b", "c"), "reno", 1, 1)
    CampaignFolder(campaign.folder).journal.append(Failed(run=dead, cause="setup", host="c", message="No <iperf3>."))
    return page_of(campaign)


def test_the_matrix_tells_each_state_of_a_path_apart(page):
    [_, steady, uncaptured], [changed, _, failed], [lossless, waiting, _] = cells(page)
    assert (steady[0], float(steady[1].rstrip("%"))) == ("shade4", pytest.approx(0.4, abs=0.03))
    assert changed == ("shade6 changed", "Δ 5%")
    assert [uncaptured, failed] == [("unknown", "?"), ("failing", "✕ failed")]
    assert [lossless, waiting] == [("shade0", "0%"), ("unknown", "·")]


def test_a_change_is_dated_and_drawn_and_a_failure_explained(page):
    assert "changed on 1 path<" in page
    assert "2025-06-20 21:07" in page  # The start of cycle 21.
    assert page.count('class="shift"') == 1
    assert "No &lt;iperf3&gt;." in page


def test_a_campaign_without_runs_has_a_page(tmp_path):
    assert "Nothing has been measured yet." in page_of(campaign_of(tmp_path, "ab", []))


def test_a_large_matrix_keeps_the_hosts_that_lose_most(tmp_path):
    hosts = [f"n{number}" for number in range(100)]
    page = page_of(campaign_of(tmp_path, hosts, [made_up_run(("n98", "n99"))]))
    assert f"the {MAX_MATRIX_HOSTS} of 100 hosts" in page
    assert len(cells(page)) == MAX_MATRIX_HOSTS
    assert cells(page)[-2][-1][0] == "shade4"
