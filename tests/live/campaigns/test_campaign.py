"""Campaigns over lab hosts that each run sshd."""

import json
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

import lossprint
from lossprint import LossprintError, LossprintWarning
from lossprint.collectors.lab.fleet.fleet import Fleet
from lossprint.schema.process import LossProcess
from tests.support import cli
from tests.support.campaigns import clashes, events, write_campaign

pytestmark = [pytest.mark.lab, pytest.mark.root, pytest.mark.needs("sshd", "iperf3", "tcpdump")]

ONE_PATH = [{"source": "a", "destination": "b"}]
QUOTES, DASH = 'it\'s "$(touch pwned)" <b>', "-o ../../x"


@pytest.fixture(scope="module")
def fleet():
    loss = {("a", "b"): LossProcess.independent(0.03), ("b", "a"): LossProcess.independent(0.002)}
    with Fleet(["a", "b", "c"], loss=loss, rate_bps=10e6, rtt_s=0.005, queue_packets=500) as fleet:
        yield fleet


@pytest.fixture(scope="module")
def measured(fleet, tmp_path_factory):
    """A finished campaign whose names are awkward, and whose captures are gone."""
    folder = tmp_path_factory.mktemp("campaign") / "-my $(touch pwned) 'folder'"
    file = write_campaign(
        folder / "-a b.yaml",
        fleet,
        title="<script>alert(1)</script>",
        hosts={QUOTES: "a", DASH: "b"},
        streams=[1, 2],
        duration="2s",
        window="64KiB",  # Too small to fill the queue, whose losses would hide the path's own.
        keep_captures="0s",
        analysis={"export": ["netem"]},
    )
    done = cli("campaign", "run", file, cwd=folder)
    assert "4 of 4 done, 0 failed" in done.stdout
    return file


def test_each_path_gets_its_own_loss_model_and_export(measured):
    campaign = lossprint.campaign(measured)
    runs = campaign.runs()
    assert sorted(zip(runs.source, runs.streams, strict=True)) == [(DASH, 1), (DASH, 2), (QUOTES, 1), (QUOTES, 2)]
    totals = runs.groupby("source")[["lost_segments", "segments"]].sum()
    rates = totals.lost_segments / totals.segments
    assert rates[QUOTES] == pytest.approx(0.03, rel=0.4)
    assert rates[DASH] < 0.012
    [lossy] = campaign.folder.glob("paths/it-s*")
    assert json.loads((lossy / "summary.json").read_text())["losses"]["count"] == totals.lost_segments[QUOTES]
    assert lossprint.load_model(lossy / "model.json").family
    assert list(lossy.glob("exports/netem/*.sh"))
    assert not list(campaign.folder.rglob("*.pcap*"))


def test_names_stay_text(measured, fleet):
    page = (lossprint.campaign(measured).folder / "index.html").read_text()
    assert "<script>alert" not in page
    assert "&#34;$(touch pwned)&#34; &lt;b&gt;" in page
    assert {path.name for path in measured.parent.iterdir()} == {"-a b.yaml", "-a b.results"}
    assert not list(measured.parent.parent.rglob("pwned"))


def test_a_complete_campaign_is_neither_measured_nor_analyzed_again(measured):
    campaign = lossprint.campaign(measured)
    before = (campaign.folder / "journal.jsonl").read_text()
    assert campaign.run().complete
    assert (campaign.folder / "journal.jsonl").read_text() == before


def test_the_runs_alone_bring_back_everything_else(measured, tmp_path):
    original = lossprint.campaign(measured)
    shutil.copytree(original.folder, tmp_path / "copy", ignore=shutil.ignore_patterns("journal.jsonl", "paths"))
    copy = lossprint.campaign(tmp_path / "copy")
    assert copy.runs().drop(columns="folder").equals(original.runs().drop(columns="folder"))
    assert copy.status().complete
    assert copy.status().traffic_bytes == original.runs().sent_bytes.sum()


def test_an_edit_that_makes_no_new_runs_is_pointed_out(measured, tmp_path):
    shutil.copytree(measured.parent, tmp_path, dirs_exist_ok=True)
    (edited := tmp_path / measured.name).write_text(measured.read_text().replace("64KiB", "32KiB"))
    with pytest.warns(LossprintWarning, match="has changed `window`. The runs from before still count"):
        assert lossprint.campaign(edited).run().complete


def test_analyze_takes_a_campaign(measured, tmp_path):
    analysis = lossprint.analyze(measured, out=tmp_path, path=(DASH, QUOTES), family="bernoulli")
    runs = lossprint.campaign(measured).runs()
    assert analysis.summary["losses"]["count"] == runs.lost_segments[runs.source == DASH].sum()


def test_campaigns_at_once_neither_share_a_host_nor_double_a_run(fleet, tmp_path):
    first = write_campaign(tmp_path / "first.yaml", fleet, paths=ONE_PATH, repeats=3)
    second = write_campaign(tmp_path / "second.yaml", fleet, paths=[{"source": "c", "destination": ["a", "b"]}])
    with ThreadPoolExecutor() as pool:
        statuses = list(pool.map(lambda file: lossprint.campaign(file).run(report=False), [first, first, second]))
    assert [(status.cycle, status.total_runs) for status in statuses] == [(1, 3), (1, 3), (1, 2)]
    assert len(events(tmp_path / "first.results", "started")) == 3
    assert clashes(tmp_path) == []


def test_cycles_begin_when_asked_for_or_due_and_end_at_their_limit(fleet, tmp_path):
    file = write_campaign(tmp_path / "c.yaml", fleet, paths=ONE_PATH, schedule="0 0 29 2 *", limits={"cycles": 3})

    def cycle_after(**options):
        return lossprint.campaign(file).run(report=False, **options).cycle

    assert [cycle_after(), cycle_after(), cycle_after(again=True)] == [1, 1, 2]
    with (tmp_path / "c.results/journal.jsonl").open("a") as journal:
        print(json.dumps({"event": "began", "cycle": 2, "time": 1e9}), file=journal)  # Many intervals ago.
    assert [cycle_after(), cycle_after(), cycle_after(again=True)] == [3, 3, 3]
    assert list(lossprint.campaign(file).runs().cycle) == [1, 2, 3]


@pytest.mark.parametrize("key", ["traffic", "traffic_per_day", "disk"])
def test_a_limit_stops_the_campaign_before_it_is_passed(fleet, tmp_path, key):
    def campaign(**limits):
        lossless = [{"source": "a", "destination": "c"}]  # Its first run reaches the cap, and leaves no room for two.
        file = write_campaign(tmp_path / "c.yaml", fleet, paths=lossless, repeats=2, rate_cap="2Mb/s", limits=limits)
        return lossprint.campaign(file)

    used = "disk_bytes" if key == "disk" else "traffic_bytes"
    limit = round(getattr(campaign().plan(), used) / 2 * (1.1 if key == "disk" else 1.5))
    with pytest.warns(LossprintWarning, match=f"limits.{key}`"):
        status = campaign(**{key: limit}).run(report=False)
    assert (status.done, status.pending) == (1, 1)
    assert getattr(status, used) <= limit
    with pytest.raises(LossprintError, match=f"Nothing was measured.*limits.{key}`"):
        campaign(**{key: limit}).run(report=False)
    status = campaign(**{key: 10 * limit}).run(report=False)
    assert (status.cycle, status.done, status.stopped) == (1, 2, None)


def test_captures_go_only_when_they_are_old(fleet, tmp_path):
    def captures_after(keep):
        file = write_campaign(tmp_path / "c.yaml", fleet, paths=ONE_PATH, keep_captures=keep)
        lossprint.campaign(file).run(report=False)
        return len(list(tmp_path.rglob("*.pcap*")))

    assert [captures_after(keep) for keep in ("1h", "forever", "1ms")] == [2, 2, 0]
