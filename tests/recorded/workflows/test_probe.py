import json

import numpy as np
import pytest

import lossprint
from lossprint.analysis.inputs.probe_run import trace_of
from lossprint.collectors.probes.ping import read_series
from lossprint.collectors.probes.series import Series
from lossprint.schema.probe import ProbeRecord, ProbeSettings, write_probe
from tests.support import FIXTURES, invoke

RECORDED = FIXTURES / "probes" / "route-change"
"""Over Linux routers. The second hop changes from 10.9.2.2 to 10.9.3.2, whose incoming link drops 15%."""


def record_of(is_lost, times, name="run"):
    series = Series(is_lost, times, np.empty(0))
    return ProbeRecord(
        id=name,
        lossprint_version="0",
        source="a",
        destination="b",
        address="192.0.2.1",
        settings=ProbeSettings(),
        program="ping",
        start=times[0],
        end=times[-1],
        sent=len(times),
        lost=is_lost.sum(),
        outcomes=series.outcomes(),
        schedule=series.schedule(0.05),
    )


def stored(folder, share, seed=0):
    is_lost = np.random.default_rng(seed).random(3000) < share
    write_probe(folder, record_of(is_lost, 1e9 + 0.1 * np.arange(3000), folder.name))
    return folder


def test_a_record_keeps_each_probe_s_fate_and_time_in_a_few_numbers():
    rng = np.random.default_rng(0)
    is_lost = np.append(True, rng.random(9999) < 0.01)
    times = 1e9 + np.cumsum(rng.uniform(0.1, 0.104, 10_000)) + 600 * (np.arange(10_000) > 7000)  # The machine slept.
    record = record_of(is_lost, times)
    trace = trace_of(record)
    assert np.array_equal(trace.packets.at, np.flatnonzero(is_lost))
    assert np.abs(trace.time.at - times[is_lost]).max() < 0.051
    assert trace.time.exposure == pytest.approx(1020, rel=0.01)
    assert len(record.model_dump_json()) < 2000


def test_ping_s_errors_duplicates_and_last_requests():
    text = """[100.01] 24 bytes from 192.0.2.1: icmp_seq=1 ttl=64 time=10.0 ms
[100.02] 24 bytes from 192.0.2.1: icmp_seq=1 ttl=64 time=20.0 ms (DUP!)
[101.01] From 192.0.2.9 icmp_seq=2 Destination Host Unreachable
[103.00] no answer yet for icmp_seq=3
[103.01] 24 bytes from 192.0.2.1: icmp_seq=4 ttl=64 time=10.0 ms
5 packets transmitted, 2 received, +1 duplicates, +1 errors, 60% packet loss, time 4000ms
"""
    whole, stopped = (read_series(text, start=0, interval_s=1, waited=waited) for waited in (True, False))
    assert whole.is_lost.tolist() == [False, True, True, False, True]
    assert whole.times == pytest.approx([100, 101, 102, 103, 104])
    assert stopped.is_lost.tolist() == [False, True, True, False]


def test_a_recorded_route_change(tmp_path):
    analysis = lossprint.analyze(RECORDED, out=tmp_path)
    hops = json.loads((tmp_path / "summary.json").read_text())["hops"]
    assert (hops["lossy"], hops["list"][1]["addresses"], hops["changes"]) == (2, ["10.9.3.2"], 1)
    assert "The loss begins at hop 2 (10.9.3.2)" in analysis.answer
    assert "10.9.2.2" in analysis.report.read_text().partition("Another route")[2]
    assert lossprint.analyze(RECORDED / "mtr.txt.gz").summary["hops"]["lossy"] == 2


def test_probe_runs_can_be_compared(tmp_path):
    assert lossprint.compare(stored(tmp_path / "a", 0.01), stored(tmp_path / "b", 0.08)).loss_rate.verdict == "worse"


def test_a_destination_that_never_answers_is_not_worth_a_capture(tmp_path):
    answer = lossprint.analyze(stored(tmp_path, 1)).answer
    assert "Check the address" in answer
    assert "capture a TCP transfer" not in answer


def test_a_damaged_record_is_named(tmp_path):
    file = stored(tmp_path, 0.01) / "run.json"
    file.write_text(file.read_text().replace('"sent":3000', '"sent":2999'))
    assert "do not add up" in invoke("analyze", tmp_path, status=1).stderr


@pytest.mark.parametrize(
    ("words", "problem"),
    [
        (["a b"], "is not a host"),
        (["http://127.0.0.1/"], "irtt://example.net:2112"),
        (["irtt://a:0"], "irtt://example.net:2112"),
        (["iperf3://127.0.0.1", "127.0.0.1"], "cannot send probes"),
        (["127.0.0.1", "--interval", "1ms"], "The interval is from"),
        (["127.0.0.1", "--duration", "24h", "--interval", "10ms"], "1,000,000 probes"),
    ],
)
def test_bad_input_is_refused_before_anything_is_sent(words, problem):
    assert problem in invoke("probe", *words, status=1).stderr


def test_a_folder_of_another_path_is_refused(tmp_path):
    stored(tmp_path / "runs" / "old", 0.01)
    assert "probes of another path, a → b" in invoke("probe", "127.0.0.1", "--out", tmp_path, status=1).stderr
