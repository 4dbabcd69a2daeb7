import json
import re
import shutil

import numpy as np
import pandas as pd
import pytest

import lossprint
from lossprint import LossprintError
from tests.support import FIXTURES, invoke

pytestmark = pytest.mark.filterwarnings("ignore::lossprint.LossprintWarning")

RANDOM, CROSS = (FIXTURES / "recordings" / name / "sender.pcap.xz" for name in ("random", "cross-traffic"))
V1 = FIXTURES / "v1"


def probes(file, **chances):
    rng = np.random.default_rng(1)
    tables = [
        pd.DataFrame({"time": np.arange(2000), "host": host, "lost": (rng.random(2000) < chance).astype(int)})
        for host, chance in chances.items()
    ]
    pd.concat(tables).to_csv(file, index=False)
    return file


def iperf(file, megabits):
    def line(start, end, rate, role=""):
        return (
            f"[  5] {start:6.2f}-{end:<6.2f} sec  {rate * (end - start) / 8.389:.2f} MBytes  {rate:.1f} Mbits/sec{role}"
        )

    lines = [
        "Connecting to host 192.0.2.2, port 5201",
        "[  5] local 192.0.2.1 port 40000 connected to 192.0.2.2 port 5201",
        "[ ID] Interval           Transfer     Bitrate",
        *(line(n, n + 1, rate) for n, rate in enumerate(megabits)),
        "- - - - - - - - - - - - - - - - - - - - - - - - -",
        *(line(0, len(megabits), np.mean(megabits), f"    {role}") for role in ("sender", "receiver")),
    ]
    file.write_text("\n".join(lines) + "\n")
    return file


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    return lossprint.analyze(RANDOM, out=tmp_path_factory.mktemp("results"), family="bernoulli").folder


def test_worse_fails_only_when_asked_and_names_are_not_markup(tmp_path):
    a, b = probes(tmp_path / "[red]a.csv", gw=0.01), probes(tmp_path / "b.csv", gw=0.1)
    shown = " ".join(invoke("compare", a, b).stdout.split())
    assert "[red]a.csv: gw, 1 run" in shown
    assert re.search(r"from day to day\. Loss is worse in B \(\S+% against \S+%\)\. To settle goodput, [^.]+\.$", shown)
    found = json.loads(invoke("compare", a, b, "--format", "json", "--fail-if-worse", status=3).stdout)
    assert (found["loss_rate"]["verdict"], found["goodput"]["verdict"]) == ("worse", "unknown")
    assert 1 < found["loss_rate"]["ratio_interval"][0] < 10 < found["loss_rate"]["ratio_interval"][1]
    assert invoke("compare", b, a, "--fail-if-worse", "--format", "csv").stdout.splitlines()[1].endswith(",better")


def test_a_results_folder_gives_the_figures_of_its_input(results):
    direct, stored = lossprint.compare(RANDOM, CROSS), lossprint.compare(results, CROSS)
    assert (stored.loss_rate, stored.goodput, stored.notes) == (direct.loss_rate, direct.goodput, direct.notes)


def test_results_without_tallies_give_nearly_those_figures(results, tmp_path):
    folder = shutil.copytree(results, tmp_path / "old")
    summary = json.loads((folder / "summary.json").read_text())
    del summary["tallies"]
    (folder / "summary.json").write_text(json.dumps(summary))
    found = lossprint.compare(folder, results)
    assert (found.loss_rate.ratio.value, found.goodput.ratio.value) == pytest.approx((1, 1), abs=0.03)
    assert (found.loss_rate.a.low, found.goodput.a.low) == pytest.approx(
        (found.loss_rate.b.low, found.goodput.b.low), rel=0.2
    )


def test_the_first_release_s_results_and_runs_are_read():
    found = lossprint.compare(V1 / "results", V1 / "run-pruned")
    assert found.loss_rate.a.value == pytest.approx(56 / 2544)
    assert found.goodput.a.value == pytest.approx(1789192.5)
    assert "A is from an earlier release" in " ".join(found.notes)
    assert "The hosts differ" in " ".join(found.notes)


def test_iperf_s_intervals_decide_and_its_retransmissions_are_not_losses(tmp_path):
    steady = iperf(tmp_path / "a.txt", [94, 93] * 5)
    slower = lossprint.compare(steady, iperf(tmp_path / "b.txt", [80, 81] * 5))
    assert slower.answer == (
        "Neither side shows a loss rate; goodput is worse in B (80.5 Mb/s against 93.5 Mb/s). "
        "To settle loss, capture the traffic or log every probe on both sides."
    )
    erratic = lossprint.compare(steady, iperf(tmp_path / "c.txt", [120] * 15 + [41] * 15))
    assert erratic.goodput.verdict == "unknown"
    assert "times as much" in erratic.answer
    assert "The runs differ in length: 10 s in A, and 30 s in B." in erratic.notes


def test_several_paths_need_a_choice_unless_only_one_is_shared(tmp_path):
    a, b = probes(tmp_path / "a.csv", gw=0.1, dns=0.01), probes(tmp_path / "b.csv", gw=0.01, dns=0.1)
    assert "Choose one with --path: dns; gw." in invoke("compare", a, b, status=1).stderr
    assert [lossprint.compare(a, b, path=host).loss_rate.verdict for host in ("gw", "dns")] == ["better", "worse"]
    assert lossprint.compare(a, probes(tmp_path / "c.csv", gw=0.01)).a.destination == "gw"
    with pytest.raises(LossprintError, match="has no path web"):
        lossprint.compare(a, b, path="web")


def test_lists_of_losses_are_compared_by_the_second():
    rng = np.random.default_rng(1)
    a, b = (pd.DataFrame({"time": np.sort(rng.uniform(0, 1000, count))}) for count in (400, 100))
    change = lossprint.compare(a, b).loss_rate
    assert (change.verdict, change.unit) == ("better", "per second")


def test_analyze_names_the_logs_that_it_should_not_pool(tmp_path):
    a, b = probes(tmp_path / "a.csv", gw=0.01), probes(tmp_path / "b.csv", gw=0.1)
    warning = lossprint.analyze([a, b], family="bernoulli").summary["warnings"][0]
    assert all(words in warning for words in (f"in {a}, against", f"in {b}.", "lossprint compare"))


def test_a_damaged_summary_is_an_error_with_a_remedy(tmp_path):
    (tmp_path / "summary.json").write_text("{")
    assert "run `lossprint analyze` again" in invoke("compare", tmp_path, RANDOM, status=1).stderr
