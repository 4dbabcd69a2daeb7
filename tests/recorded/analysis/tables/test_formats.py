"""However a table was saved or typed, it reads the same."""

import random
from datetime import UTC, datetime

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lossprint.analysis.inputs.trace import LossTrace
from lossprint.base.errors import LossprintError, LossprintWarning
from tests.support import SHARED
from tests.support.files.inputs import read_runs

START = datetime(2026, 3, 13, 23, 59, 58, tzinfo=UTC).timestamp()
TIMES = [START + offset for offset in (0.25, 0.5, 3.75, 1204.125)]
PORTS = [40001, 40002, 40001, 40001]
CSV = "time,src_port,cause\n" + "".join(f"{time},{port},burst\n" for time, port in zip(TIMES, PORTS, strict=True))
LINES = CSV.splitlines()


SAVED = {
    "clean": CSV,
    "semicolons and decimal commas": CSV.replace(",", ";").replace(".", ","),
    "quoted decimal commas": "\n".join(
        ",".join(f'"{cell}"' for cell in line.replace(".", "\0").split(",")) for line in LINES
    ).replace("\0", ","),
    "thousands marks": "time;src_port\n"
    + "".join(f"{t:_};{p}\n".replace(".", ",").replace("_", ".") for t, p in zip(TIMES, PORTS, strict=True)),
    "tabs": CSV.replace(",", "\t"),
    "aligned": CSV.replace(",", "    "),
    "commented header": "# run of Friday\n# " + CSV.replace(",", " "),
    "Markdown": "```\n"
    + "".join(f"| {line.replace(',', ' | ')} |\n" for line in [LINES[0], "---,---,---", *LINES[1:]])
    + "```\n",
    "titles": 'Loss times,,\n"Exported 14 March 2026, 09:00"\nDate:,2026-03-14\n\n' + CSV,
    "title over a date": "Loss times\n2026-03-14\n" + CSV,
    "sep line": "sep=;\n" + CSV.replace(",", ";"),
    "Windows": ("\ufeff" + CSV.replace("\n", "\r\n")),
    "UTF-16": CSV.encode("utf-16"),
    "header case": CSV.replace("time,src_port", " Time (s) , Src Port"),
    "shuffled": "\n".join([LINES[0], *LINES[:0:-1]]),
    "empty rows and columns": "\n,,,\n\n".join(f",{line}," for line in LINES),
    "joined files": "\n".join([*LINES[:3], LINES[0], *LINES[3:]]),
    "milliseconds": "time_ms,flow\n" + "".join(f"{t * 1000:.0f},{p}\n" for t, p in zip(TIMES, PORTS, strict=True)),
}


@pytest.mark.parametrize("content", SAVED.values(), ids=SAVED)
def test_a_table_reads_the_same_however_it_was_saved(read, content):
    (trace,) = read(content)
    assert trace.time.at.tolist() == TIMES
    assert (trace.time.start, trace.time.end, trace.time.edges_known, trace.packets) == (
        TIMES[0],
        TIMES[-1],
        False,
        None,
    )
    assert [(flow.name, flow.count) for flow in trace.flows] == [("40001", 3), ("40002", 1)]


@pytest.mark.parametrize(
    "layout",
    [
        "%Y-%m-%dT%H:%M:%S.%fZ",
        "%Y-%m-%d %H:%M:%S.%f+00:00",
        "%Y/%m/%d %H:%M:%S.%f",
        "%d.%m.%Y %H:%M:%S,%f",
        "%d/%m/%y %H:%M:%S.%f",
        "%m/%d/%Y %I:%M:%S.%f %p",
        "%b %d, %Y %H:%M:%S.%f UTC",
        "%a %b %d %H:%M:%S.%f %Y",
    ],
)
@pytest.mark.parametrize("header", ["", "timestamp\n"])
def test_dates(read, layout, header):
    (trace,) = read(header + "\n".join(datetime.fromtimestamp(time, UTC).strftime(layout) for time in TIMES))
    assert trace.time.at.tolist() == TIMES


def test_offsets_bridge_a_change_of_the_clocks(read):
    (trace,) = read("time\n2026-03-29T01:59:59+01:00\n2026-03-29T03:00:01+02:00\n")
    assert np.diff(trace.time.at).tolist() == [2]


def test_date_and_time_in_two_columns(read):
    (trace,) = read("Date;Time\n13.03.2026;23:59:58,25\n14.03.2026;00:00:01,75\n")
    assert trace.time.at.tolist() == [TIMES[0], TIMES[2]]


@pytest.mark.parametrize(
    "column",
    [
        pd.Series(TIMES),
        pd.to_datetime(pd.Series(TIMES), unit="s", utc=True).dt.tz_convert("Asia/Kolkata"),
        pd.to_timedelta(TIMES, unit="s"),
    ],
    ids=["seconds", "dates", "durations"],
)
def test_parquet(read, column):
    (trace,) = read(pd.DataFrame({"time": column, "flow": PORTS}).to_parquet())
    assert trace.time.at.tolist() == pytest.approx(TIMES, abs=1e-6, rel=0)
    assert trace.streams == 2


@pytest.mark.parametrize(
    "times",
    [
        pd.Index(TIMES),
        pd.Index(map(str, TIMES)),
        pd.to_datetime([round(time * 1000) for time in TIMES], unit="ms", utc=True).tz_convert("Asia/Kolkata"),
        pd.to_timedelta([round(time * 1000) for time in TIMES], unit="ms"),
    ],
    ids=["seconds", "text", "dates", "durations"],
)
@pytest.mark.parametrize("as_index", [False, True])
def test_a_dataframe_is_read_with_its_types(times, as_index):
    frame = pd.DataFrame({"time": times, "lost": [False, True, True, False], "run": 1.0, "note": [1, "a", None, 2j]})
    (trace,) = read_runs(frame.set_index("time") if as_index else frame)
    assert (trace.name, trace.time.at.tolist(), trace.packets.at.tolist()) == ("1", TIMES[1:3], [1, 2])


def test_a_dataframe_is_refused_by_its_row():
    with pytest.raises(LossprintError, match=r"^DataFrame, row 2: 'maybe' is neither 0 nor 1"):
        read_runs(pd.DataFrame({"time": [1.0, 2.0], "lost": [0, "maybe"]}))


@pytest.mark.parametrize("text", ["2026-03-04 12:00 GMT+2", "04.03.2026 15:30 +530", "4 Mar 2026 10:00 a.m. utc"])
def test_dates_that_dateutil_alone_would_misread_or_refuse(read, text):
    assert read(f"time\n{text}\n")[0].time.at.tolist() == [datetime(2026, 3, 4, 10, tzinfo=UTC).timestamp()]


def test_no_gap_spans_two_runs(read):
    traces = read("run,time\n10,5\n2,1\n10,3\n2,9\n")
    assert [(trace.name, trace.time.at.tolist()) for trace in traces] == [("2", [1, 9]), ("10", [3, 5])]


def test_our_own_table_of_losses_has_a_packet_scale_too(read):
    rows = ["time,src,dst,flow,rtt_s,segment_index,path_segment_index", "1.5,a,b,0,,10,19", "2.5,a,b,1,0.1,30,61"]
    (trace,) = read("\n".join(rows))
    assert (trace.packets.at.tolist(), trace.packets.edges_known) == ([19, 61], False)
    assert [flow.packets.at.tolist() for flow in trace.flows] == [[10], [30]]


@pytest.mark.parametrize("header", ["time,host,latency_ms", "time,status", "time,sent,received"])
def test_a_header_of_probes_alone_is_not_a_path_that_lost_nothing(read, header):
    with pytest.raises(LossprintError, match=r"no rows.*--rows losses"):
        read(f"{header}\n")
    assert [trace.count for trace in read(f"{header}\n", rows="losses")] == [0]


def test_a_header_alone_means_no_losses(read):
    assert [trace.count for trace in read("time,flow\n")] == [0]


@pytest.mark.parametrize(
    ("content", "options"),
    [
        ("0\n1\n0\n0\n1\n0\n", {}),
        ("010010", {}),
        ("[0, 1, 0, 0, 1, 0]", {}),
        ("1 0 1 1 0 1", {"lost": 0}),
        ("Probe results\n0.0\n1.0\n0.0\n0.0\n1.0\n0.0\n", {}),
        ("lost\nFALSE\nTRUE\nFALSE\nFALSE\nTRUE\nFALSE\n", {}),
        ("packet,received\n2,0\n1,1\n3,1\n4,1\n5,0\n6,1\n", {}),
    ],
)
def test_series(read, content, options):
    (trace,) = read(content, interval_s=0.5, **options)
    assert (trace.packets.at.tolist(), trace.packets.end, trace.packets.edges_known) == ([1, 4], 6, True)
    assert (trace.time.at.tolist(), trace.time.end) == ([0.5, 2], 3)


@pytest.mark.parametrize("marks", ["lost 0 1 0", "status ok timeout ok"])
def test_a_series_with_times_shows_how_long_the_path_was_watched(read, marks):
    (trace,) = read("\n".join(map(",".join, zip(["time", "10", "12", "14"], marks.split(), strict=True))))
    assert (trace.time.at.tolist(), trace.time.start, trace.time.end, trace.packets.at.tolist()) == ([12], 10, 16, [1])


@pytest.mark.parametrize(
    ("content", "message", "options", "first_gap"),
    [
        ("time;x\n1,250;a\n2,500;a\n", r"line 2: '1,250'.*--decimal", {"decimal": ","}, 1.25),
        ("1,5\n2,75\n", r"line 1: '1,5'.*--decimal", {"decimal": ","}, 1.25),
        ("time\n01/02/2026 10:00\n02/02/2026 10:00\n", "line 2.*--date-order", {"date_order": "dmy"}, 86400),
        ("send_time,ack_time\n1,2\n4,8\n", "'send_time', 'ack_time'.*--time-column", {"time_column": "ack_time"}, 6),
        ("a,b\n1,2\n4,8\n", "it has 'a', 'b'.*--time-column", {"time_column": "2"}, 6),
        ("date\n46000.25\n46000.75\n", "line 2.*--time-unit", {"time_unit": "d"}, 43200),
        ("time,loss\n1,3\n2,5\n", "'loss'.*--rows losses", {"rows": "losses"}, 1),
        ("1\n1\n0\n1\n0\n", "--lost", {"lost": 0, "interval_s": 1}, 2),
    ],
)
def test_an_ambiguous_file_stops_and_names_the_option_that_settles_it(read, content, message, options, first_gap):
    with pytest.raises(LossprintError, match=message):
        read(content)
    assert np.diff(read(content, **options)[0].time.at)[0] == first_gap


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (" \n", "is empty"),
        ("time\n1.5\nsoon\n2.5\n", "line 3: 'soon' is not a number"),
        ("time\n1.5\n1e999\n", "line 3.*too large"),
        ("time,flow\n1,5,7\n", "line 2 has 3 fields"),
        ('time,flow\n1,"a\n2,b\n', "line 2.*quotes"),
        ("time\n1.79818E+09\n1.79818E+09\n", "rounded by a spreadsheet"),
        ("time\n23:59:58\n00:00:03\n", "past midnight"),
        ("time\n2026-02-30 10:00\n", "line 2.*not a time"),
        ("time\nMar 13 10:00\n", "line 2.*not a time"),
        ("time\n13/01/2026 10:00\n01/14/2026 10:00\n", "line 3.*not a time"),
        ("date,time\n2026-02-03 10:00,10:00\n", "line 2.*not a time"),
        ("time\n1\n٣\n", "line 3.*not a number"),
        ("time\n2026-02-03 10:00Z\n2026-02-03 11:00\n", "line 3.*zone"),
        ("Dear colleague,\nsee attached.\n", "no times"),
        (b"\xd4\xc3\xb2\xa1\x02\0", "packet capture"),
        (b"PK\x03\x04", "Save the sheet as CSV"),
        (b"PAR1 but no more", "Parquet"),
    ],
)
def test_bad_input_is_refused_with_its_place(read, content, message):
    with pytest.raises(LossprintError, match=message):
        read(content)


@pytest.mark.parametrize(
    ("content", "warning"),
    [
        (CSV + "NA,40001,burst\n", "without a time.*line 6"),
        (CSV + "4,Total,\n", "before line 6"),
        ("time\n" + "\n".join(f"{time * 1000:.0f}" for time in TIMES), "ms since 1970"),
    ],
)
def test_whatever_is_left_out_or_assumed_is_said(read, content, warning):
    with pytest.warns(LossprintWarning, match=warning):
        assert read(content)[0].time.at.tolist() == TIMES


PIECES = [*'017,;"#-e:٣ \n\n\t', "1.5", "1,5", "ms", "time", "lost", "run", "flow", "-1", "1e308", "#N/A"]
PIECES += ["2026-03-13", "13/3/26", "12:30", "PM"]


@pytest.mark.filterwarnings("ignore::lossprint.base.errors.LossprintWarning")
@given(
    header=st.sampled_from(["", "time\n", "time,lost\n", "run;time\n", "time,rtt\n", "seq\n", "sent,lost\n"]),
    pieces=st.lists(st.sampled_from(PIECES), max_size=12),
)
def test_any_text_gives_ordered_traces_or_a_clear_error(tmp_path_factory, header, pieces):
    path = tmp_path_factory.getbasetemp() / "any.csv"
    path.write_text(header + "".join(pieces), encoding="utf-8")
    try:
        traces = read_runs(path)
    except LossprintError:
        return
    for axis in (
        axis for trace in traces if isinstance(trace, LossTrace) for axis in (trace.time, trace.packets) if axis
    ):
        assert (np.diff([axis.start, *axis.at, axis.end]) >= 0).all()


@pytest.mark.shared
def test_the_reference_table_saved_by_a_european_spreadsheet(read):
    header, *rows = (SHARED / "truth/bursts/drops.csv").read_text().splitlines()
    random.Random(0).shuffle(rows)
    saved = "\r\n".join(["\ufeffDrops on the link", header.upper(), *rows]).replace(",", ";").replace(".", ",")
    assert read(saved)[0].time.at.tolist() == sorted(float(row.split(",")[0]) for row in rows)
