"""Packed files, odd names and extreme values."""

import bz2
import gzip
import json
import lzma
import os
import shutil

import pyarrow as pa
import pytest

import lossprint
from lossprint import LossprintError
from lossprint.campaigns.file import load_campaign_file
from lossprint.store.runs import prune_captures, run_tables
from lossprint.workflows.export import export_each
from lossprint.workflows.lab import lab_path
from lossprint.workflows.path.inputs import find_paths
from tests.support import ROOT

MODELS = ROOT / "examples/models"
LATIN_1 = os.fsdecode(b"caf\xe9")
PING = "PING 192.0.2.1 (192.0.2.1) 56(84) bytes of data.\n" + "".join(
    f"[{1.7e9 + n:.3f}] 64 bytes from 192.0.2.1: icmp_seq={n} ttl=64 time=1.5 ms\n" for n in range(1, 40) if n % 9
)


def zstd(data):
    return pa.compress(data, "zstd", asbytes=True)


def edited(tmp_path, name, **parameters):
    model = json.loads((MODELS / f"{name}.json").read_text())
    model["parameters"] |= parameters
    (tmp_path / "model.json").write_text(json.dumps(model))
    return tmp_path / "model.json"


@pytest.mark.parametrize("pack", [gzip.compress, bz2.compress, lzma.compress, zstd])
@pytest.mark.parametrize("name", ["ping.txt", "ping.gz", "ping.pcap"])
def test_a_packed_log_is_read_whatever_its_name(tmp_path, pack, name):
    (tmp_path / name).write_bytes(pack(PING.encode()))
    [path] = find_paths([tmp_path / name])
    assert [run.count for run in path.load().listed] == [4]


def test_a_decompression_bomb_is_refused(tmp_path):
    (tmp_path / "bomb").write_bytes(zstd(b"1\n" * 2**20) * 200)
    with pytest.raises(LossprintError, match="unpacks to over"):
        lossprint.analyze(tmp_path / "bomb", out=tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_nothing_is_written_without_out(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "ping.txt").write_text(PING)
    assert lossprint.analyze("ping.txt").report is None
    assert [file.name for file in tmp_path.iterdir()] == ["ping.txt"]


def test_a_latin_1_name_will_do_for_runs_logs_results_and_exports(tmp_path):
    home = tmp_path / LATIN_1
    run = shutil.copytree(ROOT / "tests/fixtures/v1/run", home / LATIN_1)
    assert prune_captures(run)
    assert len(run_tables(run).losses)
    (home / f"{LATIN_1}.txt").write_text(PING)
    for _ in range(2):  # The second time, the results must be known as ours.
        lossprint.analyze(home / f"{LATIN_1}.txt", out=home)
    shutil.copy(MODELS / "mmpp.json", run)
    lossprint.export(run / "mmpp.json", to="NS-3", out=run)
    assert "caf\\xe9" in (home / "report.html").read_text()


def test_a_size_beyond_any_input_is_refused_on_loading(tmp_path):
    with pytest.raises(LossprintError, match="mean_burst_size"):
        lossprint.load_model(edited(tmp_path, "burst_renewal", mean_burst_size=1e9))


@pytest.mark.parametrize(
    ("name", "parameters"),
    [
        ("k_state", {"loss_state_s": 1e9}),
        ("poisson", {"rate_per_s": 1e9}),
        ("burst_renewal", {"within_mean_s": 1e-9, "between_mean_s": 1e-9, "between_sd_s": 0}),
        ("mmpp", {"switch_1_to_2_per_s": 1e9, "switch_2_to_1_per_s": 1e9}),
    ],
)
def test_a_model_that_is_too_much_work_is_not_played(tmp_path, name, parameters):
    model = edited(tmp_path, name, **parameters)
    for play in (
        lab_path,
        lambda m: lossprint.predict(model=m),
        lambda m: lossprint.export(m, to="netem", out=tmp_path),
    ):
        with pytest.raises(LossprintError, match="can be played"):
            play(model)


@pytest.mark.parametrize("extreme", [1e308, 1e-308])
def test_extreme_values_are_refused_where_they_are_given(tmp_path, extreme):
    model = json.loads((MODELS / "mmpp.json").read_text())
    (tmp_path / "model.json").write_text(json.dumps(model | {"path": {"capacity_bps": extreme}}))
    (tmp_path / "c.yaml").write_text("hosts: [a, b]\npaths: mesh\nexpected_rate: 1e308\n")
    for key, give in {
        "capacity_bps": lambda: lossprint.load_model(tmp_path),
        "expected_rate": lambda: lossprint.campaign(tmp_path / "c.yaml"),
        "threshold": lambda: lossprint.fit("x.csv", threshold_s=extreme),
        "interval": lambda: lossprint.fit("x.csv", interval_s=extreme),
    }.items():
        with pytest.raises(LossprintError, match=key):
            give()


def test_a_spread_too_small_to_compute_with_is_none(tmp_path):
    model = lossprint.load_model(edited(tmp_path, "burst_renewal", between_sd_s=1e-300))
    assert model.process().states[1].sojourn.law == "fixed"


def test_one_targets_failure_does_not_skip_the_others(tmp_path):
    (tmp_path / "ns2").touch()
    written, problems = export_each(MODELS / "mmpp.json", ["ns2", "NS3"], tmp_path)
    assert ([each.target for each in written], len(problems)) == (["ns3"], 1)


def test_names_in_files_are_read_in_any_case(tmp_path):
    model = json.loads((MODELS / "burst_renewal.json").read_text()) | {"family": "Burst-Renewal", "clock": "Time"}
    (tmp_path / "model.json").write_text(json.dumps(model))
    assert lossprint.load_model(tmp_path) == lossprint.load_model(MODELS / "burst_renewal.json")
    assert lab_path(None, congestion_control="CUBIC").congestion_control == "cubic"
    (tmp_path / "c.yaml").write_text(
        "hosts: [a, b]\npaths: mesh\ncongestion_control: [CUBIC]\nanalysis: {export: [NS-3], validate: NS2}\n"
    )
    file = load_campaign_file(tmp_path / "c.yaml")
    assert (file.congestion_control, file.analysis.export, file.analysis.validate_in) == (("cubic",), ("ns3",), "ns2")
