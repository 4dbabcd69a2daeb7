import json
import shutil

import pandas as pd
import pytest

from lossprint.base.errors import LossprintError, LossprintWarning
from lossprint.schema.run import read_run
from lossprint.store.runs import find_runs, prune_captures, run_tables, store_tables
from tests.support import ROOT

FIXTURES = ROOT / "tests/fixtures/v1"


@pytest.fixture
def run(tmp_path):
    return shutil.copytree(FIXTURES / "run", tmp_path / "run")


@pytest.fixture
def pruned(tmp_path):
    return shutil.copytree(FIXTURES / "run-pruned", tmp_path / "pruned")


def edit(path, change):
    content = json.loads(path.read_text())
    change(content)
    path.write_text(json.dumps(content))


def assert_same(first, second):
    for name in ("flows", "losses", "series"):
        pd.testing.assert_frame_equal(getattr(first, name), getattr(second, name), check_exact=True)
    assert (first.bin_s, first.warnings) == (second.bin_s, second.warnings)


@pytest.mark.parametrize("name", ["run", "run-pruned"])
def test_version_1_gives_the_data_flows_and_the_losses_that_the_link_logged(name):
    folder = FIXTURES / name
    record, tables, drops = read_run(folder), run_tables(folder), pd.read_csv(folder / "drops.csv")
    assert sorted(tables.flows["src_port"]) == list(record.data_ports)
    assert set(tables.series["flow"]) == set(tables.flows["flow"])
    found, true = (sorted(zip(table["src_port"], table["seq"], strict=True)) for table in (tables.losses, drops))
    assert found == true
    assert len(true) == record.lab.dropped_packets > 10


def test_a_pruned_run_gives_the_same_tables(run):
    before, record = run_tables(run), (run / "run.json").read_bytes()
    size = sum(file.stat().st_size for file in run.glob("*.pcap*"))
    assert prune_captures(run) == size > 0
    assert list(run.glob("*.pcap*")) == []
    assert_same(run_tables(run), before)
    assert (run / "run.json").read_bytes() == record
    assert prune_captures(run) == 0


def test_pruning_that_was_cut_short_is_finished_without_deriving_from_half(run):
    before = run_tables(run)
    store_tables(run)
    edit(run / "tables.json", lambda stored: stored.update(lossprint_version="0.0.1"))
    (run / "sender.pcap.zst").unlink()
    assert prune_captures(run) > 0
    assert_same(run_tables(run), before)


def test_a_damaged_capture_is_neither_read_nor_pruned(run):
    capture = run / "sender.pcap.zst"
    capture.write_bytes(capture.read_bytes()[:-100])
    for action in (run_tables, prune_captures):
        with pytest.raises(LossprintError, match=r"sender\.pcap\.zst is damaged"):
            action(run)
    assert len(list(run.glob("*.pcap*"))) == 2


def test_damaged_tables_are_replaced_before_the_captures_go(run):
    before = run_tables(run)
    store_tables(run)
    (run / "losses.parquet").write_bytes(b"PAR1")
    with pytest.warns(LossprintWarning, match="captures are read again"):
        prune_captures(run)
    assert_same(run_tables(run), before)


def test_a_new_release_derives_again_while_it_can(run):
    store_tables(run)
    edit(run / "tables.json", lambda stored: stored.update(warnings=["stored"]))
    assert run_tables(run).warnings == ("stored",)
    edit(run / "tables.json", lambda stored: stored.update(lossprint_version="0.0.1"))
    assert "stored" not in run_tables(run).warnings


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda run: (run / "losses.parquet").write_bytes(b""), "losses.parquet is damaged"),
        (lambda run: (run / "series.parquet").unlink(), "series.parquet is missing"),
        (lambda run: (run / "tables.json").unlink(), "sender.pcap.zst is missing"),
        (lambda run: edit(run / "tables.json", lambda x: x.update(format_version=2)), "newer release"),
        (lambda run: edit(run / "tables.json", lambda x: x.update(run_id="other")), "belongs to another run"),
        (lambda run: edit(run / "tables.json", lambda x: x.pop("files")), "does not list the tables"),
        (lambda run: edit(run / "run.json", lambda x: x.update(format_version=2)), "newer release"),
        (lambda run: edit(run / "run.json", lambda x: x.pop("goodput_bps")), "damaged: goodput_bps"),
        (lambda run: edit(run / "run.json", lambda x: x["sender"]["capture"].update(file="../x")), "capture.file"),
        (lambda run: (run / "run.json").write_text("[" * 100_000), "not JSON"),
        (lambda run: (run / "run.json").write_text("[]"), "no format_version"),
        (lambda run: (run / "run.json").unlink(), "not a whole run"),
    ],
)
def test_damage_is_named(pruned, damage, message):
    damage(pruned)
    with pytest.raises(LossprintError, match=message):
        run_tables(pruned)


def test_keys_of_a_later_release_are_passed_over(run):
    before = read_run(run)
    edit(run / "run.json", lambda x: [part.update(later=1) for part in (x, x["settings"], x["sender"]["facts"])])
    assert read_run(run) == before


@pytest.mark.parametrize("end", ["sender", "receiver"])
def test_one_usable_capture_is_enough(run, end):
    edit(run / "run.json", lambda record: record[end]["capture"].update(problem="it could not keep up"))
    (run / f"{end}.pcap.zst").write_bytes(b"not read")
    assert len(run_tables(run).losses) == pytest.approx(read_run(run).lab.dropped_packets, abs=3)


def test_a_run_without_captures_has_no_tables(run):
    edit(run / "run.json", lambda record: record.update(status="counters_only"))
    assert run_tables(run) is None


def test_finds_only_whole_runs(tmp_path):
    for name in ("b/2/run.json", "b/1/run.json", "b/1/inner/run.json", "a/partial/.unfinished", ".hidden/run.json"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    assert find_runs(tmp_path) == [tmp_path / "b/1", tmp_path / "b/2"]
    assert find_runs(tmp_path / "b/1") == [tmp_path / "b/1"]
    assert find_runs(tmp_path / "nowhere") == []
