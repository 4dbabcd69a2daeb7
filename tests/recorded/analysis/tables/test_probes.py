"""Tables with a row for each probe."""

import io

import numpy as np
import pandas as pd
import pytest

from lossprint.base.errors import LossprintError
from tests.support.files.inputs import table_readings, table_text

COUNT = 60
LOST = [0, 17, 18, 40, 59]
TIMES = [1_780_000_000 + 2 * n for n in range(COUNT)]
DATES = [f"2026-05-14 08:{2 * n // 60:02}:{2 * n % 60:02}" for n in range(COUNT)]
RTTS = [20 + n * 7 % 13 / 2 for n in range(COUNT)]


def marks(answered, lost):
    replies = answered if isinstance(answered, list) else [answered] * COUNT
    return [lost if n in LOST else reply for n, reply in enumerate(replies)]


def assert_read(given, **hints):
    (reading,), said = table_readings(given, **hints)
    assert (reading.run.packets.at.tolist(), reading.run.packets.end) == (LOST, COUNT)
    assert reading.run.time is None or reading.run.time.exposure == pytest.approx(2 * COUNT)
    return reading.run, said


FLAGS = [
    *((name, 1, 0) for name in ["up", "success", "ack", "Reachable", "is_alive", "probe_success", "ping_ok", "rx"]),
    *((name, 0, 1) for name in ["lost_packets", "timeout", "TimedOut", "failed", "error", "no_reply", "loss"]),
    ("PingSucceeded", "True", "False"),
    ("online", "yes", "no"),
    ("state", "UP", "DOWN"),
    ("lost", "", "x"),
    ("error", "", "sendto: network is down"),
    ("packet loss", "0%", "100%"),
    ("Status", "Success", "TimedOut"),
    ("Status", "Success", "DestinationHostUnreachable"),
    ("StatusCode", 0, 11010),
    ("http_code", 200, "000"),
    ("exit_code", 0, 1),
    ("status", "OK", ""),
    ("result", "true", "false"),
    ("Ergebnis", "Erfolgreich", "Zeitüberschreitung"),
    ("whatever", "ok", "Request timed out."),
    ('"probe_success{instance=""a"",job=""b""}"', 1, 0),
]


@pytest.mark.parametrize(("name", "answered", "lost"), FLAGS)
def test_flags_and_statuses(name, answered, lost):
    assert_read(table_text(f"time,{name}", TIMES, marks(answered, lost)))


@pytest.mark.parametrize(
    "mark",
    [
        *"U*-",
        "",
        "NaN",
        "null",
        "timeout",
        "no route",
        "inf",
        ">1000",
        "tidsavbrott",
        -1,
        0,
        9999,
        65535,
        2000,
        250,
        1e308,
    ],
)
def test_an_rtt_that_stands_for_no_reply(mark):
    trace, _ = assert_read(table_text("timestamp,rtt_ms", DATES, marks(RTTS, mark)))
    np.testing.assert_allclose(trace.rtts_s, np.array(marks(RTTS, np.nan)) / 1000)


@pytest.mark.parametrize(
    ("name", "form"),
    [
        ("Latency (ms)", "{:.1f}".format),
        ("time_ms", "{:.1f}".format),
        ("ping", "{:.1f} ms".format),
        ("gateway", "{:.1f}ms".format),
        ("ResponseTime", "{:.1f}".format),
        ("rtt_us", lambda ms: f"{ms * 1000:.0f}"),
        ("delay_seconds", lambda ms: f"{ms / 1000:.4f}"),
        ("Antwortzeit", lambda ms: f"{ms:.3f}".replace(".", ",")),
    ],
)
def test_rtts_in_any_unit(name, form):
    trace, _ = assert_read(table_text(f"timestamp;{name}", DATES, marks([*map(form, RTTS)], ""), delimiter=";"))
    assert trace.rtt_s == pytest.approx(0.02)


def test_a_stopwatch_overshoots_the_timeout():
    elapsed = [1000.4 + n / 10 if n in LOST else rtt for n, rtt in enumerate(RTTS)]
    assert "no reply came" in assert_read(table_text("time,rtt_ms", TIMES, elapsed))[1]


@pytest.mark.parametrize("rtts", [[0, 1, 0, 2] * 15, ["<1ms", "1ms", "3ms"] * 20, [*RTTS[1:], 1730.2]])
def test_quick_and_slow_replies_are_no_losses(rtts):
    assert_read(table_text("time,rtt_ms", TIMES, marks(rtts, "")))


@pytest.mark.parametrize(("answered", "lost"), [("Lyckades", "Fel"), (1, 0), (0, 1), (0, 7)])
def test_the_rtt_settles_an_unknown_status(answered, lost):
    assert_read(table_text("time,status,rtt", TIMES, marks(answered, lost), marks(RTTS, 0)))


def test_a_flag_outranks_the_rtt():
    assert_read(table_text("time,probe_duration_seconds,probe_success", TIMES, RTTS, marks(1, 0)))


def test_powershell():
    header = (
        '#TYPE Microsoft.PowerShell.Commands.TestConnectionCommand+PingStatus\n"Ping","Address","Latency","Status",'
    )
    header += '"Timeout","TimeToLive","Reply"'
    columns = [range(1, COUNT + 1), marks("192.0.2.1", ""), marks(RTTS, 0), marks("Success", "TimedOut")]
    columns += [[value] * COUNT for value in (4000, 80, "System.Net.NetworkInformation.PingReply")]
    assert assert_read(table_text(header, *columns))[0].rtt_s == 0.02


@pytest.mark.parametrize(
    "text",
    [
        table_text(None, TIMES, marks(RTTS, "")),
        table_text(None, DATES, marks(RTTS, "timeout"), delimiter=" "),
        table_text(None, DATES, marks("UP", "DOWN"), delimiter=" "),
        table_text(None, TIMES, range(COUNT), marks(RTTS, -1), delimiter="\t"),
        table_text(None, DATES, ["192.0.2.1"] * COUNT, marks(RTTS, "NaN")),
        table_text(None, TIMES, marks(0, 1), delimiter=";"),
        table_text("itemid,clock,value,ns", [7] * COUNT, TIMES, marks([ms / 1000 for ms in RTTS], 0), range(COUNT)),
        table_text("__name__,timestamp,value", ["probe_success"] * COUNT, TIMES, marks(1, 0)),
        table_text("icmp_seq,ttl,time", range(COUNT), marks(57, ""), marks(RTTS, "")),
        table_text("seq,send_time,recv_time", range(COUNT), TIMES, marks([time + 0.25 for time in TIMES], "")),
        table_text("seq,sent,received", range(COUNT), TIMES, marks([time + 0.25 for time in TIMES], "")),
        table_text("time,sent,received", TIMES, [1] * COUNT, marks(1, 0)),
        table_text(None, DATES, marks(0, 1)),
        table_text(None, DATES, marks([23, 24, 25] * 20, "timeout")),
        table_text(None, [f"[{date}]" for date in DATES], marks("OK", "FAIL"), delimiter=" "),
        table_text("timestamp rtt", DATES, marks(RTTS, "NaN"), delimiter=" "),
        table_text("time,response", TIMES, marks(RTTS, "")),
        table_text("time,rtt,timeout", TIMES, marks(RTTS, ""), [1] * COUNT),
        table_text("time,count,lost", TIMES, range(1, COUNT + 1), marks(0, 1)),
        table_text("time,lost,rtt\ns,,ms", TIMES, marks(0, 1), RTTS),
        table_text("time,host,up", TIMES, ["Gateway.", *["gateway"] * (COUNT - 1)], marks(1, 0)),
        table_text("rtt_ms", marks(RTTS, "-")),
        table_text("status", marks("ok", "timeout")),
    ],
    ids=lambda text: text[:30],
)
def test_other_shapes(text):
    assert_read(text)


@pytest.mark.parametrize(
    "text",
    [
        table_text("time,rtt_ms", DATES, marks(RTTS, "")),
        table_text("time,up", TIMES, marks(True, False)),
        table_text("time,status", TIMES, marks(0, 11010)),
    ],
    ids=["rtt", "flag", "status"],
)
def test_dataframes_and_parquet(text):
    frame = pd.read_csv(io.StringIO(text))
    frame["time"] = pd.to_datetime(DATES)
    for given in (frame, frame.set_index("time"), frame.convert_dtypes(), frame.to_parquet()):
        assert_read(given)


def test_rtts_as_durations():
    frame = pd.DataFrame({"time": TIMES, "rtt": pd.to_timedelta(marks(RTTS, np.nan), unit="ms")})
    assert assert_read(frame)[0].rtt_s == 0.02


@pytest.mark.parametrize(
    ("text", "targets"),
    [
        (table_text("time,host,rtt_ms", TIMES * 2, "a" * COUNT + "b" * COUNT, marks(RTTS, "") + RTTS), "a b"),
        (table_text("time,rtt_a_ms,rtt_b_ms", TIMES, marks(RTTS, ""), RTTS), "a b"),
        (table_text("time,a_up,b_up", TIMES, marks(1, 0), [1] * COUNT), "a b"),
        (table_text("time,192.0.2.1,192.0.2.2", TIMES, marks(RTTS, "*"), RTTS), "192.0.2.1 192.0.2.2"),
        (table_text("time,a.example.com,b.example.com", TIMES, marks(RTTS, ""), RTTS), "a.example.com b.example.com"),
    ],
    ids=lambda text: text[:20],
)
def test_each_target_is_a_path(text, targets):
    found = [(each.destination, each.run.count, each.run.packets.end) for each in table_readings(text)[0]]
    assert found == list(zip(targets.split(), [len(LOST), 0], [COUNT] * 2, strict=True))


def test_a_lost_probe_that_was_stamped_late_goes_by_its_number():
    times = [time + 5 * (n in (17, 18)) for n, time in enumerate(TIMES)]
    (reading,), _ = table_readings(table_text("time,seq,rtt", times, range(COUNT), [*RTTS[:17], -1, -1, *RTTS[19:]]))
    assert reading.run.time.at.tolist() == TIMES[17:19]


def test_a_log_without_failures_or_gaps_lost_nothing():
    (reading,), said = table_readings(table_text("time,rtt_ms", TIMES, RTTS))
    assert (reading.run.count, reading.run.packets.end, "no failed probe" in said) == (0, COUNT, True)


@pytest.mark.parametrize("error", ["#N/A", "#DIV/0!", "#WERT!", "#¡VALOR!", "#NOM?", "#NV"])
@pytest.mark.parametrize("header", ["lost,time", "time,lost", "lost", None])
def test_a_spreadsheets_error_is_no_comment(error, header):
    columns = {"lost": [error if n in (1, 30) else mark for n, mark in enumerate(marks(0, 1))], "time": TIMES}
    (reading,), said = table_readings(table_text(header, *(columns[name] for name in (header or "lost").split(","))))
    assert (reading.run.count, reading.run.packets.end) == (len(LOST), COUNT - 2)
    assert said.startswith("2 row(s)")


@pytest.mark.parametrize(
    ("text", "message", "hints"),
    [
        (table_text(None, marks(1, 0)), "--lost 0", {"lost": 0}),
        (table_text("time,status", TIMES, marks("bra", "fel")), "--loss-column status", {"loss_column": "status"}),
        (table_text("time,tappad", TIMES, marks(0, 1)), "--loss-column tappad", {"loss_column": "tappad"}),
        (table_text("time,svar", TIMES, marks(RTTS, "")), "--loss-column svar", {"loss_column": "2"}),
        (table_text("time,svar", TIMES, marks("bra", "fel")), "--loss-column", {"loss_column": "svar"}),
        (table_text(None, marks(RTTS, -1)), "--rows probes", {"rows": "probes"}),
    ],
    ids=lambda text: str(text)[:20],
)
def test_what_the_table_leaves_open_an_option_settles(text, message, hints):
    with pytest.raises(LossprintError, match=message):
        table_readings(text)
    assert_read(text, **hints)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (table_text("time,rtt", TIMES, marks(RTTS, "#VALUE!")), "line 2: '#VALUE!' is no RTT"),
        (table_text(None, DATES, marks([23, 24, 25] * 20, 0)), "one number or two"),
        (table_text("time,rtt", TIMES, marks(RTTS, "about 20")), "line 2: 'about 20' is no RTT"),
        (table_text("time,lost", TIMES, [""] * COUNT), "has nothing in column 'lost'"),
        (table_text("time,state", TIMES, ["UP", "DOWN"] * 30), "log of changes"),
        (table_text("time,metric,value", TIMES, ["up", "rtt"] * 30, [1, 20] * 30), "line 3: 'rtt' is another"),
        (table_text("time,rtt", TIMES, RTTS) + "1e308,1e308\n", "line 62.*too large"),
    ],
    ids=lambda text: text[:20],
)
def test_refusals(text, message):
    with pytest.raises(LossprintError, match=message):
        table_readings(text)
