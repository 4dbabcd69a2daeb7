"""Results are replaced as one, and nothing else in their folder is touched."""

import errno
import json
import multiprocessing
import os
import signal
from pathlib import Path

import pytest

import lossprint
from lossprint import LossprintError
from lossprint.base.locks import locked_folder
from lossprint.store.ownership import check_room, check_room_for_study
from lossprint.store.results import replacing_results
from tests.support import ROOT

FIGURES = ["figures/gaps.svg"]
PAGE = '<title>x · lossprint</title> <h2 id="provenance">'
MODEL = ROOT / "examples/models/mmpp.json"


def results(age, *others):
    signed = {"age": age, "provenance": {"lossprint_version": "0.1.0"}}
    own = {
        "summary.json": json.dumps(signed | {"other_paths": [{"folder": other} for other in others]}),
        "model.json": json.dumps(signed),
        "report.html": PAGE + age,
    }
    return own | {f"{other}/{name}": text for other in others for name, text in results(age).items()}


OLD = results("old", "paths/a--b") | {"figures/gaps.svg": "old"}
NEW = results("new", "paths/c--d")
THEIRS = {"notes.txt": "mine", "runs/1/run.json": "{}", "exports/ns3/example.cc": "", "paths/mine/summary.json": "1"}


def put(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder


def seen(folder):
    files = (file.relative_to(folder) for file in folder.rglob("*") if file.is_file())
    return {str(name): (folder / name).read_text() for name in files if not str(name).startswith(".")}


def replace(folder):
    with replacing_results(folder, FIGURES) as staging:
        put(staging, NEW)


def at_move(number, act, patch):
    real, calls = Path.replace, iter(range(1000))
    patch(Path, "replace", lambda *given: act() if next(calls) == number and act() else real(*given))


def disk_full():
    raise OSError(errno.ENOSPC, "No space left on device")


def test_stale_results_go_and_the_users_files_stay(tmp_path):
    replace(put(tmp_path, OLD | THEIRS))
    assert seen(tmp_path) == NEW | THEIRS
    assert not any((tmp_path / name).exists() for name in ("figures", "paths/a--b"))


@pytest.mark.parametrize("move", range(len(OLD) + len(NEW)))
def test_a_move_that_fails_leaves_the_old_results(tmp_path, monkeypatch, move):
    at_move(move, disk_full, monkeypatch.setattr)
    with pytest.raises(LossprintError, match="No space left"):
        replace(put(tmp_path, OLD))
    assert seen(tmp_path) == OLD
    assert not (tmp_path / "paths/c--d").exists()


def _stopped(folder, move, stop):
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    at_move(move, lambda: os.kill(os.getpid(), stop), setattr)
    replace(folder)


@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize(
    ("stop", "move"), [(signal.SIGINT, 3), (signal.SIGTERM, 8), *((signal.SIGKILL, move) for move in (0, 2, 6, 8, 11))]
)
def test_a_signal_leaves_no_mixture_and_a_folder_that_is_still_ours(tmp_path, stop, move):
    writer = multiprocessing.get_context("fork").Process(target=_stopped, args=(put(tmp_path, OLD), move, stop))
    writer.start()
    writer.join()
    left = seen(tmp_path).items()
    assert writer.exitcode == -stop
    assert (left <= OLD.items() or left <= NEW.items()) if stop == signal.SIGKILL else left == NEW.items()
    replace(tmp_path)
    assert (seen(tmp_path), list(tmp_path.glob(".*"))) == (NEW, [])


@pytest.mark.parametrize("error", [KeyboardInterrupt, LossprintError])
def test_a_failure_leaves_the_old_results_or_no_folder(tmp_path, error):
    for folder in (put(tmp_path / "old", OLD), tmp_path / "new/deeper"):
        with pytest.raises(error), replacing_results(folder, FIGURES) as staging:  # noqa: PT012
            put(staging, NEW)
            raise error
    assert (seen(tmp_path / "old"), list(tmp_path.iterdir())) == (OLD, [tmp_path / "old"])


@pytest.mark.parametrize("beside", [{}, OLD])
@pytest.mark.parametrize(
    "theirs",
    [{"model.json": MODEL.read_text()}, {"summary.json": '{"a": 1}'}, {"summary.json": "a"}, {"report.html": "<p>"}],
)
def test_a_file_that_is_not_ours_is_kept_even_among_ours(tmp_path, theirs, beside):
    with pytest.raises(LossprintError, match="is not from lossprint's results"):
        replace(put(tmp_path, beside | theirs))
    assert seen(tmp_path) == beside | theirs


def test_a_file_in_the_place_of_a_folder_costs_no_results(tmp_path):
    with pytest.raises(LossprintError, match="paths is a file"):
        replace(put(tmp_path, before := results("old") | {"paths": "mine"}))
    assert seen(tmp_path) == before


@pytest.mark.parametrize("name", ["summary.json", "model.json", "report.html"])
def test_one_of_ours_that_was_emptied_is_replaced(tmp_path, name):
    replace(put(tmp_path, results("old") | {name: ""}))
    assert seen(tmp_path) == NEW


def test_the_first_releases_model_is_ours(tmp_path):
    check_room(put(tmp_path, OLD | {"model.json": (ROOT / "tests/fixtures/v1/model.json").read_text()}), FIGURES)


@pytest.mark.parametrize(
    "write",
    [
        lambda out: lossprint.analyze(ROOT / "tests/fixtures/v1/run", out=out),
        lambda out: lossprint.fit(out / "losses.csv", out=out),
        lambda out: lossprint.measure("local", "iperf3://127.0.0.1:9", out=out),
        lambda out: lossprint.study("Scalable_TCP", preset="tiny", out=out),
        lambda out: lossprint.export(MODEL, to="ns2", out=out),
    ],
)
def test_each_command_refuses_before_it_works(tmp_path, write):
    theirs = {"report.html": "mine", "about-ns2.txt": "mine"}
    with pytest.raises(LossprintError, match="another"):
        write(put(tmp_path, theirs))
    assert sorted(file.name for file in tmp_path.iterdir()) == sorted(theirs)


def test_a_study_and_an_analysis_do_not_replace_each_other(tmp_path):
    study = put(tmp_path / "study", {"summary.json": '{"study": "x", "claims": []}', "report.html": PAGE[:28]})
    check_room_for_study(study)
    for refused in (lambda: replace(study), lambda: check_room_for_study(put(tmp_path / "path", OLD))):
        with pytest.raises(LossprintError, match="would be replaced"):
            refused()


def test_the_folder_can_be_read_as_a_run_while_results_are_staged_in_it(tmp_path):
    with replacing_results(tmp_path, FIGURES) as staging, locked_folder(tmp_path, shared=True, wait=False):
        put(staging, NEW)
    assert seen(tmp_path) == NEW


def test_one_writer_leaves_another_s_staged_files_alone(tmp_path):
    with replacing_results(tmp_path, FIGURES) as staging:
        put(staging, NEW)
        with replacing_results(tmp_path, FIGURES) as other:
            put(other, OLD)
    assert seen(tmp_path) == NEW
