import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lossprint.base.errors import LossprintError
from lossprint.collectors.probes.iperf_output.read import parse_iperf, read_iperf
from tests.support import SHARED

STREAM = {"socket": 5, "start": 0, "end": 2, "bytes": 2000, "bits_per_second": 8000}
DOCUMENT = {
    "start": {
        "connected": [
            {"socket": 5, "local_host": "::1", "local_port": 40000, "remote_host": "::1", "remote_port": 5201}
        ],
        "version": "iperf 3.17.1",
        "cookie": "a" * 36,
        "test_start": {"protocol": "TCP", "reverse": 0},
    },
    "intervals": [
        {"streams": [STREAM | {"end": 1, "bytes": 700, "retransmits": 9, "omitted": True}]},
        {"streams": [STREAM | {"end": 1, "bytes": 1200, "retransmits": 1, "rtt": 30000, "snd_cwnd": 14480}]},
        {"streams": [STREAM | {"start": 1, "bytes": 800, "retransmits": 2, "rtt": 50000, "snd_cwnd": 7240}]},
    ],
    "end": {
        "streams": [
            {"sender": STREAM | {"retransmits": 3}, "receiver": STREAM | {"bytes": 1500, "bits_per_second": 6000}}
        ],
        "cpu_utilization_percent": {"host_total": 12.5, "remote_total": 50},
        "sender_tcp_congestion": "reno",
    },
}
TEXT = json.dumps(DOCUMENT, indent="\t")
EVENTS = [
    json.dumps({"event": event, "data": data})
    for event, data in [
        ("start", DOCUMENT["start"]),
        *(("interval", i) for i in DOCUMENT["intervals"]),
        ("end", DOCUMENT["end"]),
    ]
]

# The program, the server's options, the client's, and which streams run from the server to the client.


def test_figures_are_in_base_units_and_leave_out_omitted_intervals():
    (result,) = parse_iperf(TEXT)
    (stream,) = result.streams
    assert (result.version, result.congestion_control, result.client_cpu, result.server_cpu) == (
        "3.17.1",
        "reno",
        0.125,
        0.5,
    )
    assert (stream.sent_bytes, stream.received_bytes, stream.goodput_bps, stream.retransmits) == (2000, 1500, 6000, 3)
    assert (stream.rtt_min_s, stream.rtt_mean_s, stream.rtt_max_s) == pytest.approx((0.03, 0.04, 0.05))
    assert (stream.cwnd_max_bytes, [interval.transferred_bytes for interval in stream.intervals]) == (
        14480,
        [1200, 800],
    )


@pytest.mark.parametrize(
    "text",
    [
        f"Welcome {{to}} the host\nwarning: this is odd\n{TEXT}\niperf3: the end }}",
        f"[{TEXT}]",
        json.dumps({"results": {"tool": DOCUMENT}}, sort_keys=True),
        TEXT + TEXT,
        "\n".join(EVENTS),
        "\n".join([*EVENTS, TEXT]),
        TEXT.replace('"bits_per_second": 6000', '"bits_per_second": -nan'),
    ],
    ids=["banner", "array", "wrapped", "printed twice", "stream", "stream and whole", "nan"],
)
def test_other_forms_of_a_document_read_the_same(text):
    assert parse_iperf(text) == parse_iperf(TEXT)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_output_saved_on_windows_reads_the_same(tmp_path, encoding):
    (tmp_path / "out.json").write_text(TEXT, encoding=encoding, newline="\r\n")
    assert read_iperf(tmp_path / "out.json") == parse_iperf(TEXT)


@pytest.mark.parametrize("absurd", [2**32 - 1, 2**64 - 1, -7, 10**400, 50_000], ids=lambda value: str(value)[:12])
def test_an_impossible_total_gives_way_to_the_intervals(absurd):
    (result,) = parse_iperf(TEXT.replace('"retransmits": 3', f'"retransmits": {absurd}'))
    assert result.retransmits == 3
    assert "impossible retransmit counts" in result.warnings[0]


def test_no_retransmit_field_means_unknown_not_zero():
    assert parse_iperf(re.sub(r'"retransmits"', '"other"', TEXT))[0].retransmits is None


def test_an_interrupted_test_keeps_its_intervals_and_its_error():
    (result,) = parse_iperf(
        "\n".join([*EVENTS[:-1], '{"event":"error","data":"interrupt - the client has terminated"}'])
    )
    assert (result.sent_bytes, result.goodput_bps, result.error) == (
        2000,
        8000,
        "interrupt - the client has terminated",
    )
    assert "ends before its summary" in result.warnings[0]


def test_a_cut_document_beside_a_whole_one_is_left_out_with_a_warning():
    (result,) = parse_iperf(f"{TEXT[: TEXT.index('[') + 1]}\n{TEXT}")
    assert result.goodput_bps == 6000
    assert "cut or damaged" in result.warnings[0]


def test_csv_with_a_header_has_tcps_counters():
    header = "time,srcaddress,srcport,dstaddr,dstport,transferid,istart,iend,bytes,speed,"
    header += "writecnt,writeerr,tcpretry,tcpcwnd,tcppcwnd,tcprtt,tcprttvar"
    rows = [
        "+0000:20260101120001.000,192.0.2.1,40000,192.0.2.2,5001,1,0.0,1.0,1000,8000,1,0,2,64,45,20000,100",
        "+0000:20260101120001.000,192.0.2.1,0,192.0.2.2,5001,-1,0.0,1.0,1000,8000,1,0,2,0,0,0,0",
        "+0000:20260101120001.000,192.0.2.1,40000,192.0.2.2,5001,1,0.0,1.1,1100,8000,-1,-1,4294967295,-1,0,0,0",
    ]
    ((stream,),) = (result.streams for result in parse_iperf("\n".join([header, *rows])))
    assert (stream.sent_bytes, stream.retransmits, stream.cwnd_max_bytes, stream.rtt_mean_s) == (1100, 2, 65536, 0.02)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("\n", "is empty"),
        ("time,flow\n1,2\n", "no iperf results"),
        ('{"name": "other"}', "no iperf results"),
        (TEXT[:300], "cut or damaged at line"),
        ('{"start":' * 200_000, "nests far deeper"),
    ],
    ids=lambda value: value[:12],
)
def test_what_is_not_iperfs_output_is_refused_with_the_reason(text, message):
    with pytest.raises(LossprintError, match=message):
        parse_iperf(text)


JUNK = st.none() | st.booleans() | st.floats() | st.integers() | st.text(max_size=3) | st.just([[]]) | st.just({})


@given(st.data())
def test_any_value_anywhere_in_a_document_gives_finite_figures_or_a_reason(data):
    document = parent = json.loads(TEXT)
    while True:
        key = data.draw(st.sampled_from(list(parent) if isinstance(parent, dict) else range(len(parent))))
        if not isinstance(parent[key], dict | list) or not data.draw(st.integers(0, 5)):
            break
        parent = parent[key]
    parent[key] = data.draw(JUNK)
    try:
        (result,) = parse_iperf(json.dumps(document))
    except LossprintError:
        assert parent is document
        return
    assert not re.search(r"=(nan|-?inf|-\d)", repr(result))


@pytest.mark.shared
def test_other_peoples_files():
    expected = {
        "v2-enhanced-P-intervals.txt": (3, 1183e6, 0),
        "v2-plain-P-client.txt": (20, 267e6, None),
        "v3-text-bidir-client.txt": (2, 999.98e6, 49),
        "v3-text-udp-no-header.txt": (1, 39.8e6, None),
        "v3.0.7-tcp.json": (1, 154.5e6, 81),
        "v3.0.7-udp.json": (1, 19.8e6, None),
        "v3.1.3-windows.json": (1, 13.28e9, None),
        "v3.16-P6.json": (6, 300.58e9, 352),
        "v3.16-error.json": (0, None, None),
        "v3.6-P4.json": (4, 17.536e9, 2),
        "v3.6-server-array.json": (1, 1.093e6, 0),
    }
    for name, figures in expected.items():
        result = read_iperf(SHARED / "public/iperf" / name)[0]
        goodput_bps = pytest.approx(figures[1], rel=1e-3) if figures[1] else None
        assert (len(result.streams), result.goodput_bps, result.retransmits) == (figures[0], goodput_bps, figures[2])
        assert bool(result.error) == ("error" in name)


def test_streams_that_end_apart_do_not_add_up_to_more_than_passed():
    (result,) = parse_iperf(
        "Server listening on TCP port 5201\n"
        "[  1] local 192.0.2.2 port 5201 connected with 192.0.2.1 port 46554\n"
        "[  2] local 192.0.2.2 port 5201 connected with 192.0.2.1 port 46564\n"
        "[  2] 0.0000-1.0000 sec  1000000 Bytes  8000000 bits/sec\n"
        "[  1] 0.0000-2.0000 sec  1500000 Bytes  6000000 bits/sec\n"
    )
    assert result.goodput_bps == pytest.approx(10e6)
