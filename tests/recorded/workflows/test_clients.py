"""`paths` and `analyze` on a crafted capture of many hosts."""

import io
import json

import pandas as pd
import pytest

import lossprint
from tests.support import invoke
from tests.support.files import wire
from tests.support.files.crowd import LOSSY, SENDER, written


@pytest.fixture(scope="module")
def crowd(tmp_path_factory):
    """One host gets most of the data and loses nothing. Four get little, and the lossy one too little for a folder."""
    others = ([f"198.51.100.{n}" for n in range(1, 5)] + ["198.51.100.9"] * 60 + [LOSSY]) * 8
    return written(tmp_path_factory.mktemp("crowd") / "crowd.pcap", others)


def test_every_format_gives_the_same_ranking(crowd):
    table = lossprint.paths(crowd)
    assert table.iloc[0, :5].tolist() == [SENDER, LOSSY, 8, 88, 8]
    assert table["dst"][1] == "198.51.100.9"
    # Eight losses are too few for a cause, and so for the limit that they set.
    assert table["limit"].tolist() == ["unknown", *["round_trips"] * 5]
    text = invoke("paths", crowd, "--format", "csv").stdout
    printed = json.loads(invoke("paths", crowd, "--format", "json").stdout)
    for other in (pd.read_csv(io.StringIO(text)), pd.DataFrame(printed)):
        pd.testing.assert_frame_equal(other, table, check_dtype=False)


def test_a_capture_without_data_has_no_paths(tmp_path):
    (tmp_path / "empty.pcap").write_bytes(wire.pcap(wire.transfer()[:3], 101))
    assert invoke("paths", tmp_path / "empty.pcap").stdout == "No paths found.\n"
    assert json.loads(invoke("paths", tmp_path / "empty.pcap", "--format", "json").stdout) == []
    assert "no data transfer" in invoke("analyze", tmp_path / "empty.pcap", status=1).stderr


def test_the_answer_speaks_for_all_and_then_of_the_loser(crowd, tmp_path):
    analysis = lossprint.analyze(crowd, out=tmp_path)
    summary = analysis.summary
    assert (summary["clients"]["verdict"], summary["clients"]["total"]["paths"]) == ("few", 6)
    assert (summary["path"]["destination"], summary["losses"]["count"], summary["provenance"]["runs"]) == (LOSSY, 8, 1)
    assert summary["answer"][0].endswith(f"the worst path, {SENDER} → {LOSSY}.")
    assert [other["name"] for other in summary["other_paths"]] == [f"{SENDER} → 198.51.100.9"]
    assert "loses more than the rest" in analysis.report.read_text()


def test_a_chosen_path_stands_alone(crowd):
    summary = lossprint.analyze(crowd, path=(SENDER, "198.51.100.2")).summary
    assert (summary["clients"], summary["losses"]["segments"]) == (None, 24)


def test_a_loser_s_flows_are_gathered_from_every_capture(crowd, tmp_path):
    second = written(tmp_path / "second.pcap", [LOSSY] + ["198.51.100.9"] * 60)
    summary = lossprint.analyze([crowd, second]).summary
    assert (summary["losses"]["count"], summary["clients"]["total"]["lost_segments"]) == (9, 9)


def test_a_clean_busiest_path_does_not_hide_another_s_loss(tmp_path):
    answer = lossprint.analyze(written(tmp_path / "one.pcap", [LOSSY] + ["198.51.100.9"] * 20)).answer
    assert f"{LOSSY} (1 of 11)" in answer
    assert "This path lost none of its 60 packets" in answer
