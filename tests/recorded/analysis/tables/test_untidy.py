"""Tables as scripts, monitors and terminals leave them."""

import pytest

from lossprint.base.errors import LossprintError
from tests.recorded.analysis.tables.test_probes import COUNT, DATES, LOST, RTTS, TIMES, assert_read, marks
from tests.support.files.inputs import table_readings, table_text

PLAIN = table_text("time,rtt", TIMES, marks(RTTS, ""))
SHELL_DATES = [f"Thu May 14 {date[-8:]} CEST 2026" for date in DATES]
TABLES = {
    "mostly ones": table_text("time,status", TIMES, marks(1, 0)),
    "exit codes": table_text("time,exit_code", TIMES, marks(0, 2)),
    "x for an RTT": table_text("time,rtt", TIMES, marks(RTTS, "x")),
    "RTTs called result": table_text("time,result", TIMES, marks(RTTS, -1)),
    "ticks": table_text("time,status", TIMES, marks("✓", "✗")),
    "Ctrl-C and a prompt": PLAIN + "^C\nme@host:~$ \n",
    "empty lines": table_text("rtt_ms", marks(RTTS, '""')),
    "a short first row": table_text("time seq rtt", TIMES, range(COUNT), marks(RTTS, ""), delimiter=" "),
    "a unit apart": table_text(None, DATES, marks([f"{rtt} ms" for rtt in RTTS], "timeout"), delimiter=" "),
    "rtt=": table_text(None, DATES, marks([f"rtt={rtt}" for rtt in RTTS], "rtt=timeout"), delimiter=" "),
    "date": table_text(None, SHELL_DATES, marks("OK", "FAIL"), delimiter=" - "),
    "Ping Time": table_text("Sent On,Ping Time", DATES, marks(RTTS, "")),
    "a steady Ping Time": table_text("Sent On,Ping Time", DATES, marks(19, "")),
    "no header": table_text(None, TIMES, marks(1, 0)),
    "several words": table_text("time rtt", TIMES, marks(RTTS, "no reply"), delimiter=" "),
    "no address": table_text("time,Address,Status", TIMES, marks("192.0.2.1", "0.0.0.0"), marks("Success", "TimedOut")),
    "a router": table_text("time,Address,ok", TIMES, marks("192.0.2.1", "192.0.2.254"), marks(1, 0)),
}


@pytest.mark.parametrize("name", TABLES)
def test_probes(name):
    assert_read(TABLES[name])


def test_a_dead_target_keeps_its_own_path():
    addresses, up = ["192.0.2.1", "192.0.2.2"] * 30, [1, 0] * 30
    readings, _ = table_readings(table_text("time,address,up", TIMES, addresses, up))
    assert [each.run.count for each in readings] == [0, 30]


def test_failures_on_a_schedule_are_a_total_loss():
    (reading,), said = table_readings(table_text("time,up", TIMES, [0] * COUNT))
    assert reading.run.count == reading.run.packets.end == COUNT
    assert "--rows losses" in said


@pytest.mark.parametrize(
    ("header", "row"),
    [("sent,lost_a,lost_b", "50,0,2"), ("a_sent,a_received,b_sent,b_received", "40,40,50,48")],
)
def test_counts_for_each_target(header, row):
    readings, _ = table_readings(table_text(f"time,{header}", TIMES, [row] * COUNT))
    assert [(each.destination, each.run.lost.sum()) for each in readings] == [("a", 0), ("b", 2 * COUNT)]


def test_a_spreadsheets_error_is_no_header():
    cells = marks(0, 1)
    cells[30] = "#ERROR!"
    (reading,), _ = table_readings(table_text(None, cells))
    assert (reading.run.count, reading.run.packets.end) == (len(LOST), COUNT - 1)


@pytest.mark.parametrize("start_s", [36_000, 85_000])
@pytest.mark.parametrize("form", ["{}{}{}", "{}{}{}250", "{}.{}.{}", "{}h{}m{}s", "{}:{}:{}"])
def test_clocks_that_may_pass_midnight(form, start_s):
    times = [start_s + 97 * n for n in range(30)]
    cells = [form.format(f"{t // 3600 % 24:02}", f"{t // 60 % 60:02}", f"{t % 60:02}") for t in times]
    assert table_readings(table_text("time", cells))[0][0].run.time.exposure == times[-1] - times[0]


@pytest.mark.parametrize("form", ["260514{}{}00", "2026-05-14_{}-{}-00"])
def test_dates_as_in_file_names(form):
    cells = [form.format("09", "58"), form.format("10", "03")]
    assert table_readings(table_text("time", cells))[0][0].run.time.exposure == 300


def test_the_user_can_say_that_digits_are_clocks():
    assert table_readings("time\n95959\n100001\n", time_unit="hhmmss")[0][0].run.time.exposure == 2
    with pytest.raises(LossprintError, match=r"line 3.*no clock"):
        table_readings("time\n95959\n96100\n", time_unit="hhmmss")


@pytest.mark.parametrize(
    "content",
    ["Time,Source,Destination,Protocol,Length\n0.5,a,b,TCP,60\n", "09:00:00.1 IP a.5 > b.6: Flags [.], ack 1\n"],
)
def test_more_packet_lists(content):
    with pytest.raises(LossprintError, match="capture"):
        table_readings(content)


@pytest.mark.parametrize(
    ("header", "cells"),
    [("rtt_ms", RTTS), ("ecn", marks(0, 1)), ("count", [1] * COUNT), ("tcp.analysis.retransmission", [1] * COUNT)],
)
def test_naming_the_times_alone_gives_a_list_of_losses(header, cells):
    content = table_text(f"when,{header}", [n**3 % 997 for n in range(COUNT)], cells)
    (reading,), said = table_readings(content, time_column="when")
    assert reading.run.count == COUNT
    assert said
