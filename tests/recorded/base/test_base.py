import math

import numpy as np
import pytest

from lossprint import LossprintError
from lossprint.base import units
from lossprint.base.estimate import Estimate, plain
from lossprint.base.files import read_text, replacing
from lossprint.base.locks import lock_folder, locked_folder


@pytest.mark.parametrize(
    ("read", "text", "value"),
    [
        (units.seconds, "40ms", 0.04),
        (units.seconds, " 2 min", 120),
        (units.bits_per_second, "20Mb/s", 20e6),
        (units.bits_per_second, "1.5gbit", 1.5e9),
        (units.size_bytes, "64KiB", 65536),
        (units.fraction, "1%", 0.01),
    ],
)
def test_quantities_are_read_as_people_type_them(read, text, value):
    assert read(text) == pytest.approx(value)


@pytest.mark.parametrize(
    ("read", "text"),
    [
        (units.seconds, "-1s"),
        (units.seconds, "1e999"),
        (units.seconds, "6M"),
        (units.bits_per_second, "20MB/s"),
        (units.size_bytes, "20Gb"),
        (units.fraction, "5"),
    ],
)
def test_a_doubtful_quantity_is_refused_with_an_example(read, text):
    with pytest.raises(LossprintError, match="like"):
        read(text)


def test_figures_are_shown_in_the_unit_that_suits_them():
    shown = units.show_seconds(0.0461), units.show_seconds(0.99999), units.show_rate(2.56e7), units.show_percent(0.0036)
    assert shown == ("46.1 ms", "1 s", "25.6 Mb/s", "0.36%")


def test_an_estimate_becomes_a_number_with_its_interval_or_reason_beside_it():
    result = {"a": Estimate(2, 1, 3), "b": Estimate.unknown("no data"), "c": np.array([1, math.nan])}
    assert plain(result) == {"a": 2, "a_interval": [1, 3], "b": None, "b_reason": "no data", "c": [1, None]}


def test_a_failed_write_leaves_the_old_file(tmp_path):
    def write_half():
        with replacing(tmp_path / "kept") as scratch:
            scratch.write_text("half")
            raise KeyboardInterrupt

    (tmp_path / "kept").write_text("whole")
    with pytest.raises(KeyboardInterrupt):
        write_half()
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("kept", "whole")]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "cp1252"])
def test_text_reads_the_same_however_it_was_saved(tmp_path, encoding):
    (tmp_path / "file").write_bytes("café\r\nau lait".encode(encoding))
    assert read_text(tmp_path / "file", what="a menu", max_bytes=100) == "café\nau lait"


@pytest.mark.parametrize(("text", "encoding"), [(".5\n.5\n", "ascii"), ("1\xa0605,5\n", "cp1252"), ("", "ascii")])
def test_a_short_file_is_not_taken_for_another_encoding(tmp_path, text, encoding):
    (tmp_path / "file").write_bytes(text.encode(encoding))
    assert read_text(tmp_path / "file", what="a table", max_bytes=100) == text


def test_readers_share_a_folder_and_keep_a_writer_out(tmp_path):
    with locked_folder(tmp_path, shared=True):
        with locked_folder(tmp_path, shared=True, wait=False):
            pass
        with pytest.raises(BlockingIOError):
            lock_folder(tmp_path, wait=False)
    with locked_folder(tmp_path, wait=False):
        assert not list(tmp_path.iterdir())


def test_an_oversized_file_is_refused(tmp_path):
    (tmp_path / "file").write_text("x" * 101)
    with pytest.raises(LossprintError, match="limit for a menu"):
        read_text(tmp_path / "file", what="a menu", max_bytes=100)
