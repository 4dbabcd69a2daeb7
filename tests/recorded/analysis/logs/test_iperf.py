import json

import pytest

from lossprint.base.errors import LossprintError
from tests.support.files.logs import fates, read_log

CLIENT, SERVER = "192.0.2.10", "192.0.2.1"
V3_SERVER = f"Server listening on 5201\n[  5] local {SERVER} port 5201 connected to {CLIENT} port 40000\n"
V3_CLIENT = f"Connecting to host {SERVER}, port 5201\n[  5] local {CLIENT} port 40000 connected to {SERVER} port 5201\n"
V2_CLIENT = f"Client connecting to {SERVER}, UDP port 5001\n"


def row(start, end, rest, stream="  5", size="100 KBytes"):
    return f"[{stream}]  {start:.2f}-{end:.2f}  sec  {size}  800 Kbits/sec  {rest}\n"


def client(received, size="100 KBytes"):
    sender = row(0, 5, "0.000 ms  0/500 (0%)  sender")
    return V3_CLIENT + sender + row(0, 5, f"{received}  receiver", size=size) + "iperf Done.\n"


def test_a_receivers_intervals_may_have_negative_losses():
    rows = row(0, 1, "0.1 ms  3/100 (3%)") + row(1, 2, "0.1 ms  -1/100 (-1%)")
    assert fates(V3_SERVER + rows + row(0, 2, "0.1 ms  2/200 (1%)  receiver")) == [(SERVER, [(3, 100), (-1, 100)])]
    assert fates(V3_SERVER + rows, "before its summary") == [(SERVER, [(3, 100), (-1, 100)])]


def test_a_client_gives_the_receivers_totals():
    assert fates(client("0.1 ms  7/498 (1.4%)")) == [(SERVER, [(7, 498)])]
    assert fates(V3_CLIENT + row(0, 5, "0.1 ms  7/500 (1.4%)")) == [(SERVER, [(7, 500)])]
    assert fates(client("0.1 ms  0/200 (0%)"), "may be higher") == [(SERVER, [(0, 200)])]
    assert fates(client("0.000 ms  0/0 (0%)", "0.00 Bytes"), "no datagram") == [(SERVER, [(500, 500)])]


@pytest.mark.parametrize(("count", "lost", "expected", "warning"), [(498, 7, 7, None), (0, 0, 500, "no datagram")])
def test_a_clients_json(count, lost, expected, warning):
    udp = {"socket": 5, "start": 0, "end": 5, "bytes": 5e5, "packets": 500, "lost_packets": lost, "sender": True}
    end = {"streams": [{"udp": udp}], "sum_received": {"packets": count}}
    document = {"start": {"test_start": {"protocol": "UDP"}}, "end": end}
    assert fates(json.dumps(document), warning) == [("receiver", [(expected, count or 500)])]
    with pytest.raises(LossprintError, match="receiver's output"):
        read_log(json.dumps(document | {"error": "interrupt"}).replace(f'"lost_packets": {lost}', '"lost_packets": 0'))


@pytest.mark.parametrize(
    "content",
    [
        V3_SERVER + row(0, 5, "0.000 ms  0/500 (0%)  sender"),
        client("0.000 ms  0/0 (0%)", "0.00 Bytes").replace("iperf Done.", ""),
        V2_CLIENT + row(0, 5, "") + "[  5] WARNING: did not receive ack of last datagram after 10 tries.\n",
        f"20260303090000,{CLIENT},40000,{SERVER},5001,1,0.0-5.0,64680,517440,0.000,0,44,0.000,0\n",
    ],
)
def test_a_senders_zero_is_no_count(content):
    with pytest.raises(LossprintError, match="receiver's output"):
        read_log(content)


def test_one_failed_test_does_not_spoil_the_others():
    log = client("0.1 ms  7/498 (1.4%)") + "Connecting to host h, port 5201\niperf3: error - the server is busy\n"
    assert fates(log, "server is busy") == [(SERVER, [(7, 498)])]


def test_iperf_2s_csv_ends_with_the_servers_report():
    sent = f"20260303090000,{CLIENT},40000,{SERVER},5001,3,0.0-5.0,64680,517440\n"
    report = f"20260303090000,{SERVER},5001,{CLIENT},40000,3,0.0-5.0,60000,500000,0.012,4,44,9.091,0\n"
    assert fates(sent + report) == fates(report) == [(SERVER, [(4, 44)])]


def test_sum_only():
    def sums(first, second, whole):
        return row(0, 1, first, "SUM-4") + row(1, 2, second, "SUM-4") + row(0, 2.03, whole, "SUM-4")

    udp = "Server listening on UDP port 5001\n" + sums("1/88  91 pps", "2/84  84 pps", "3/176  87 pps") * 2
    assert fates(udp) == [("receiver", [(1, 88), (2, 88)])] * 2
    (test,) = read_log(V2_CLIENT.replace("UDP", "TCP") + sums("4/0  1", "4/0  2", "8/0  3"))
    assert (test.hosts.destination, test.setting.streams, test.goodput_bps, test.retransmissions) == (SERVER, 4, 8e5, 3)
    with pytest.raises(LossprintError, match="receiver's output"):
        read_log(V2_CLIENT + sums("86/0  89 pps", "86/0  89 pps", "175/0  87 pps"))


@pytest.mark.parametrize(
    ("version", "blocks", "warning"),
    [("3.16", 3, "between 1.05 and 1.4 Mb/s"), ("3.12", 3, None), ("3.16", 3.5, None), ("3.16", 99, None)],
)
def test_whole_blocks_bound_the_goodput(version, blocks, warning):
    ends = {end: {"start": 0, "end": 3, "bytes": size * 2**17} for end, size in [("sender", 200), ("receiver", blocks)]}
    read_log(json.dumps({"start": {"version": f"iperf {version}"}, "end": {"streams": [ends]}}), warning)


def test_the_senders_rate_does_not_stand_in_for_a_receiver_that_counted_nothing():
    with pytest.raises(LossprintError, match="less than one block"):
        read_log(
            V3_CLIENT
            + row(0, 5, "9  sender")
            + row(0, 5, "receiver", size="0.00 Bytes").replace("800 K", "0.00 ")
            + "iperf Done.\n"
        )
