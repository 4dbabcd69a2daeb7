"""Tables with a row for each loss, and tables that only look like them."""

from datetime import UTC, datetime

import numpy as np
import pandas as pd
import pytest

import lossprint
from lossprint.base.errors import LossprintError
from tests.support import ROOT
from tests.support.files.inputs import table_readings, table_text

OFFSETS = np.cumsum(np.random.default_rng(1).integers(1, 200, 40))
TIMES = (OFFSETS + 0.5).tolist()
START = datetime(2026, 5, 14, 9, 20, tzinfo=UTC).timestamp()


@pytest.mark.parametrize(
    "text",
    [
        table_text(None, TIMES),
        table_text("time,run,cause", TIMES, [1] * 40, ["timeout", "queue"] * 20),
        table_text("time,event", TIMES, ["drop"] * 40),
        table_text("id,time,lost", range(40), TIMES, [1] * 40),
        table_text(
            "time,link,src,src_port,dst,dst_port,seq,length,cause,protocol",
            TIMES,
            *["a" * 40] * 5,
            range(40),
            OFFSETS,
            ["random"] * 40,
            ["udp"] * 40,
        ),
    ],
    ids=lambda text: text[:20],
)
def test_a_list_of_losses_needs_no_option_and_draws_no_warning(text):
    (reading,), said = table_readings(text)
    assert (reading.run.time.at.tolist(), reading.run.packets, said) == (TIMES, None, "")


def test_lossprints_own_table():
    losses = lossprint.losses(ROOT / "examples/transfer.pcap.xz")
    losses.loc[::3, "rtt_s"] = np.nan
    for given in (losses, losses.to_csv(index=False), losses.to_parquet()):
        (reading,), said = table_readings(given)
        assert (reading.run.count, reading.run.packets.edges_known, said) == (len(losses), False, "")


@pytest.mark.parametrize(
    ("text", "warning"),
    [
        (table_text("time,cwnd", TIMES, OFFSETS % 9 + 2), "'cwnd' was ignored"),
        (table_text("time,seq", TIMES, OFFSETS * 1448), "'seq' was ignored"),
        (table_text("time", range(0, 200, 5)), "every 5 s"),
        (table_text(None, OFFSETS), "lost_seq"),
    ],
    ids=lambda text: text[:20],
)
def test_where_it_is_only_assumed_the_user_is_told(text, warning):
    (reading,), said = table_readings(text)
    assert (reading.run.count, warning in said) == (40, True)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (table_text("time,rtt_s", TIMES, OFFSETS % 9 / 100 + 0.05), "keeps to no schedule"),
        (table_text("time,flow,rtt_s", TIMES, [1] * 40, [0.05, 0.06, 0.07, ""] * 10), "marks lost probes"),
        (table_text("time,flow,timeout", TIMES, [1] * 40, [0, 0, 0, 1] * 10), "marks lost probes"),
        (table_text("time,signal", range(40), OFFSETS), "log of measurements"),
        (table_text("time,min,avg,max", TIMES, *[OFFSETS] * 3), "log of measurements"),
        (table_text("No.,Time,Protocol,Info", range(40), TIMES, ["TCP"] * 40, ["[TCP Retransmission]"] * 40), "pcap"),
        (table_text("frame.time_relative,tcp.srcport", TIMES, [5201] * 40), "capture itself"),
    ],
    ids=lambda text: text[:20],
)
def test_other_tables_are_losses_only_if_the_user_says_so(text, message):
    with pytest.raises(LossprintError, match=f"{message}.*--rows losses"):
        table_readings(text)
    assert table_readings(text, rows="losses")[0][0].run.count == 40


def test_tsharks_summary_lines_are_refused():
    with pytest.raises(LossprintError, match="capture itself"):
        table_readings("    1   0.000000    192.0.2.1 → 192.0.2.2    UDP 74 4000 → 5201 Len=32\n")


def test_the_numbers_of_lost_packets():
    with pytest.raises(LossprintError, match=r"sequence numbers.*--rows losses"):
        table_readings(table_text("seq", OFFSETS))
    for name, hints in [("seq", {"rows": "losses"}), ("lost_seq", {}), ("path_segment_index", {})]:
        (reading,), _ = table_readings(table_text(name, OFFSETS), **hints)
        assert (reading.run.packets.at.tolist(), reading.run.time) == (OFFSETS.tolist(), None)


@pytest.mark.parametrize(
    ("header", "layout", "step_s"),
    [
        ("time", "%H%M%S", 1),
        ("time", "%-H%M%S", 1),
        ("time", "%H%M", 60),
        ("time", "%Y%m%d%H%M%S", 1),
        ("time", "%Y%m%d_%H%M%S", 1),
        ("time", "%Y%m%d%H%M", 60),
        ("date", "%Y%m%d", 86400),
        ("date,time", "%Y%m%d,%-H%M%S", 1),
    ],
)
def test_dates_and_clocks_typed_as_digits(header, layout, step_s):
    offsets = OFFSETS if step_s == 1 else np.arange(40) ** 2 // 8 * step_s
    cells = [datetime.fromtimestamp(START + offset, UTC).strftime(layout) for offset in offsets]
    givens = [table_text(header, cells)]
    if layout in ("%H%M%S", "%Y%m%d%H%M%S"):
        givens.append(pd.DataFrame({"time": map(int, cells)}))
    for given in givens:
        (reading,), said = table_readings(given)
        assert (np.diff(reading.run.time.at).tolist(), "were read as" in said) == (np.diff(offsets).tolist(), True)


def test_digits_that_may_be_a_clock_or_seconds():
    cells = [1405, 1417, 1433, 1451, 1502, 1519, 1540, 1558]
    with pytest.raises(LossprintError, match=r"HHMM.*--time-unit s"):
        table_readings(table_text("time", cells))
    assert table_readings(table_text("time", cells), time_unit="s")[0][0].run.time.exposure == 153
    assert table_readings(table_text("hhmm", cells))[0][0].run.time.exposure == 113 * 60
