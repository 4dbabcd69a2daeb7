"""Tables with a row for each packet that arrived."""

import numpy as np
import pandas as pd
import pytest

from lossprint.base.errors import LossprintError
from tests.support.files.inputs import table_readings, table_text

LOST = [7, 49, 50, 51, 130]
SEEN = np.delete(np.arange(200), LOST)
TIMES = 1_780_000_000 + SEEN / 4
RTTS = 20 + SEEN % 7
REORDERED = np.concatenate([SEEN[:20], SEEN[21:90], SEEN[[20]], SEEN[[91, 90]], SEEN[92:]])

TABLES = {
    "plain": table_text("seq", SEEN + 1),
    "newest first": table_text("seq", SEEN[::-1]),
    "16 bits": table_text("sequence_number", (SEEN + 2**16 - 50) % 2**16),
    "32 bits": table_text("time,seq", TIMES, (SEEN + 2**32 - 50) % 2**32),
    "reordered": table_text("seq", REORDERED),
    "reordered over a wrap": table_text("seq", (REORDERED + 2**16 - 60) % 2**16),
    "duplicated": table_text("seq", np.concatenate([SEEN[:30], SEEN[[29, 27]], SEEN[30:]])),
    "times of arrival": table_text("rx_time,seqno,rssi", TIMES, SEEN, -RTTS),
    "only replies": table_text("time,icmp_seq,rtt_ms", TIMES, SEEN, RTTS),
    "no header": table_text(None, TIMES, SEEN, delimiter=" "),
    "DataFrame": pd.DataFrame({"time": TIMES, "seq": SEEN}),
}


def assert_read(given, **hints):
    (reading,), said = table_readings(given, **hints)
    assert (reading.run.packets.at.tolist(), reading.run.packets.end) == (LOST, 200)
    assert reading.run.time is None or (reading.run.time.at - TIMES[0]).tolist() == [n / 4 for n in LOST]
    assert "gaps in their" in said
    return reading.run


@pytest.mark.parametrize("given", TABLES.values(), ids=TABLES)
def test_gaps_are_losses(given):
    assert_read(given)


def test_rtts_keep_their_places():
    assert np.flatnonzero(np.isnan(assert_read(TABLES["only replies"]).rtts_s)).tolist() == LOST


@pytest.mark.parametrize("starts", [(0, 0), (0, 0, 0), (40_000, 0), (100, 40_000)])
def test_each_start_is_a_run(starts):
    readings, said = table_readings(table_text("seq", np.concatenate([SEEN + start for start in starts])))
    assert [each.run.packets.at.tolist() for each in readings] == [LOST] * len(starts)
    assert "start again" in said


def test_a_long_outage_is_no_new_start():
    numbers = np.concatenate([SEEN, SEEN + 10_000])
    (reading,), _ = table_readings(table_text("time,seq", numbers / 4, numbers))
    assert reading.run.count == 10_200 - len(numbers)


def test_each_sender_has_its_own_numbers():
    readings, _ = table_readings(table_text("src,seq", ["a", "b"] * len(SEEN), np.repeat(SEEN, 2)))
    assert [(each.source, each.run.count) for each in readings] == [("a", 5), ("b", 5)]


@pytest.mark.parametrize(
    ("text", "message", "hints"),
    [
        (table_text(None, SEEN), "sequence numbers", {}),
        (table_text("time,rtt_ms", TIMES, RTTS), r"5 row\(s\) are missing from its schedule", {}),
        (table_text("time,status", TIMES, ["Success"] * len(SEEN)), "--rows received", {}),
        (table_text("receive_time", TIMES), "--rows received", {}),
        (table_text(None, SEEN, RTTS, delimiter=" "), "--rows received --loss-column 1", {"loss_column": "1"}),
    ],
    ids=lambda text: str(text)[:20],
)
def test_an_option_says_that_rows_are_arrivals(text, message, hints):
    with pytest.raises(LossprintError, match=message):
        table_readings(text)
    assert_read(text, rows="received", **hints)


@pytest.mark.parametrize(("numbers", "message"), [([1, 2, 3, 5, 1e308], "line 6"), (range(50), "sequence numbers")])
def test_refusals(numbers, message):
    with pytest.raises(LossprintError, match=message):
        table_readings(table_text("seq", numbers))
