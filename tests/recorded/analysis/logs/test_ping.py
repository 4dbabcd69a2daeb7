from datetime import datetime, timedelta
from itertools import chain

import numpy as np
import pytest

from lossprint.base.errors import LossprintError
from tests.support.files.logs import fates, read_log

A, B = "192.0.2.1", "192.0.2.2"
LINUX = """PING h (192.0.2.1) 56(84) bytes of data.
[101.020000] 64 bytes from 192.0.2.1: icmp_seq=2 ttl=60 time=20.0 ms
[101.021000] 64 bytes from 192.0.2.1: icmp_seq=2 ttl=60 time=21.0 ms (DUP!)
[103.000000] no answer yet for icmp_seq=3
[103.500000] From 192.0.2.9 icmp_seq=4 Frag needed and DF set (mtu = 1400)
[103.900000] 64 bytes from 192.0.2.1: icmp_seq=3 ttl=60 time=1900 ms
[104.010000] From 192.0.2.9: icmp_seq=5 Redirect Host(New nexthop: 192.0.2.8)
[104.030000] 64 bytes from h (192.0.2.1): icmp_seq=5 ttl=60 time=30.0 ms
[112.030000] 64 bytes from 192.0.2.1: icmp_seq=6 ttl=60 time=30.0 ms (BAD CHECKSUM!)

--- h ping statistics ---
6 packets transmitted, 3 received, +1 duplicates, +1 errors, 50% packet loss, time 5000ms
rtt min/avg/max/mdev = 20.0/650.0/1900.0/880.0 ms
"""
MACOS = """PING h (192.0.2.1): 56 data bytes
Request timeout for icmp_seq 0
64 bytes from 192.0.2.1: icmp_seq=1 ttl=60 time=20.000 ms
Request timeout for icmp_seq 2
64 bytes from 192.0.2.1: icmp_seq=2 ttl=60 time=1900.000 ms
ping: sendto: No route to host
Request timeout for icmp_seq 3
64 bytes from 192.0.2.1: icmp_seq=4 ttl=60 time=30.000 ms
^C
6 packets transmitted, 3 packets received, 50.0% packet loss
"""
ENGLISH = (
    "PING {0} ({0}) 56(84) bytes of data.",
    "64 bytes from {0}: icmp_seq={1} ttl=60 time={2} ms",
    "--- {0} ping statistics ---\n{1} packets transmitted, {2} received, {3:g}% packet loss, time {4}ms",
)
BSD_TOTALS = "--- {0} ping statistics ---\n{1} packets transmitted, {2} packets received, {3:.1f}% packet loss"
# The first request's number, and the header, a reply and the totals.
DIALECTS = {
    "iputils": (1, *ENGLISH),
    "iputils -R": (1, ENGLISH[0], ENGLISH[1] + "\nRR: \t192.0.2.7\n\t192.0.2.1\n", ENGLISH[2]),
    "iputils -I": (1, "PING {0}({0}) from :: eth0: 56 data bytes", *ENGLISH[1:]),
    "French": (
        1,
        "PING {0} ({0}) 56(84) octets de données.",
        "64 octets de {0}\xa0: icmp_seq={1} ttl=60 temps={2} ms",
        "--- statistiques ping {0} ---\n{1} paquets transmis, {2} reçus, {3:g}\xa0% paquets perdus, temps {4} ms",
    ),
    "Japanese": (
        1,
        "PING {0} ({0}) 56(84) バイトのデータ",
        "64 バイト応答 送信元 {0}: icmp_seq={1} ttl=60 時間={2}ミリ秒",
        "--- {0} ping 統計 ---\n送信パケット数 {1}, 受信パケット数 {2}, パケット損失 {3:g}%, 時間 {4}ミリ秒",
    ),
    "translated keys": (1, ENGLISH[0], "64 bajtů od {0}: pořadí={1} TTL=60 čas={2} ms", ENGLISH[2]),
    "toybox": (1, "Ping {0} ({0}): 56(84) bytes.", ENGLISH[1], BSD_TOTALS),
    "BSD": (0, "PING h ({0}): 56 data bytes", ENGLISH[1], BSD_TOTALS),
    "BSD, IPv6": (
        0,
        "PING6(56=40+8+8 bytes) 2001:db8::9 --> {0}",
        "16 bytes from {0}, icmp_seq={1} hlim=60 time={2} ms",
        BSD_TOTALS,
    ),
    "BusyBox": (0, "PING {0} ({0}): 56 data bytes", "64 bytes from {0}: seq={1} ttl=60 time={2} ms", BSD_TOTALS),
    "Solaris": (
        0,
        "PING h: 56 data bytes",
        "64 bytes from h ({0}): icmp_seq={1}. time={2} ms",
        "----h PING Statistics----\n{1} packets transmitted, {2} packets received, {3:.0f}% packet loss",
    ),
    "Huawei": (
        1,
        "  PING {0}: 56  data bytes, press CTRL_C to break",
        "    Reply from {0}: bytes=56 Sequence={1} ttl=60 time={2} ms",
        "  --- {0} ping statistics ---\n    {1} packet(s) transmitted\n    {2} packet(s) received\n"
        "    {3:.2f}% packet loss",
    ),
}


def ping(marks, target=A, dialect="iputils", rtt_ms=20, interval_ms=1000):
    first, header, reply, totals = DIALECTS[dialect]
    sent, received = len(marks), marks.count("!")
    return [
        header.format(target),
        *(reply.format(target, first + n, rtt_ms) for n, mark in enumerate(marks) if mark == "!"),
        totals.format(target, sent, received, 100 - 100 * received / sent, (sent - 1) * interval_ms),
    ]


def text(*lines):
    return "\n".join(chain(*lines)) + "\n"


def test_only_what_is_never_answered_is_lost_and_each_start_is_a_run():
    assert fates(text(["$ ping -c 6 h", LINUX] * 2)) == [(A, ".!!.!.")] * 2
    assert fates(text([MACOS] * 2)) == [(A, ".!!.!.")] * 2
    np.testing.assert_allclose(read_log(LINUX)[0].run.rtts_s, [np.nan, 0.02, 1.9, np.nan, 0.03, np.nan])


@pytest.mark.parametrize("dialect", DIALECTS)
@pytest.mark.parametrize("target", [A, "2001:db8::10:20:30"])
def test_dialects(dialect, target):
    lines = ping(".!!.!!!!..", target, dialect)
    assert fates(text(lines, lines)) == [(target, ".!!.!!!!..")] * 2
    assert fates(text(lines[:-1])) == [(target, ".!!.!!!!")]
    assert read_log(text(lines))[0].run.rtt_s == 0.02
    assert fates(text(ping("....", target, dialect)))[0][1] == "...."


def test_numbering_is_decided_on_evidence():
    _, *rest = ping("!!.!")
    assert fates(text(["PING h (192.0.2.1): 56 data bytes"], rest)) == [(A, "!!.!")]
    assert fates(text(ENGLISH[:1], ping("!!.!", dialect="BSD")[1:]).format(A)) == [(A, "!!.!")]


def test_small_packets_have_no_round_trip():
    (reading,) = read_log(text(ping("!.!")).replace(" time=20 ms", ""))
    assert (reading.run.count, reading.run.rtt_s) == (1, None)


def test_times_come_only_from_the_log_or_the_user():
    assert read_log(LINUX)[0].run.time.at.tolist() == pytest.approx([100, 103, 105])
    assert read_log(text(ping(".!!.!.", interval_ms=500)))[0].run.time.at.tolist() == [0, 1.5, 2.5]
    bsd = text(ping(".!!.!.", dialect="BSD"))
    assert read_log(bsd)[0].run.time is None
    assert read_log(bsd, interval_s=2)[0].run.time.at.tolist() == [0, 6, 10]


def test_numbers_wrap():
    assert fates(text(ENGLISH[1].format(A, n, 1) for n in [65533, 65535, 1, 65534, 2])) == [(A, "!!!.!!")]


@pytest.mark.parametrize(
    "stamp",
    [
        "%b %d %H:%M:%S {}",
        "%b %e %H:%M:%S box ping[77]: {}",
        "%a %b %e %H:%M:%S UTC %Y: {}",
        "%a %d %b %Y %I:%M:%S %p CET - {}",
        "Di %d. Mär %H:%M:%S CET %Y: {}",
        "%Y-%m-%dT%H:%M:%S.%fZ {}",
        "probe-1  | %Y-%m-%dT%H:%M:%S+01:00 {}",
        "[%Y-%m-%d %H:%M:%S] {}",
        "%m/%d/%Y %I:%M:%S %p - {}",
        "%d.%m.%Y %H:%M:%S,00 {}",
        "%H:%M:%S.%f {}",
        "%s.%f {}",
        "%s: {}",
        "{} %Y-%m-%d %H:%M:%S",
    ],
)
@pytest.mark.parametrize("start", [datetime(2025, 12, 31, 23, 59, 50), datetime(2026, 3, 1, 23, 59, 50)])
def test_stamps_past_midnight_and_new_year(stamp, start):
    def stamped(line, second):
        return (start + timedelta(seconds=second)).strftime(stamp).format(line)

    header, *replies, totals = ping("!!!!!.!!!!", dialect="BSD")
    seconds = [2 * n for n in range(10) if n != 5]
    lines = [stamped(header, 0), *map(stamped, replies, seconds), *(stamped(line, 18) for line in totals.split("\n"))]
    for kept in (lines, lines[1:-2]):
        ((trace, _, target, _),) = read_log(text(kept))
        assert (target, trace.packets.end, trace.time.exposure) == (A, 10, pytest.approx(20))
        assert trace.time.at - trace.time.start == pytest.approx([10])


def test_stamps_that_are_coarse_relative_or_interrupted():
    def watched_s(stamp):
        return read_log(text(f"{stamp(n)} {ENGLISH[1].format(A, n, 1)}" for n in range(100)))[0].run.time.exposure

    assert watched_s(lambda n: f"00:00:{n // 5:02}") == pytest.approx(20)
    assert watched_s(lambda n: f"{n / 2:.6f}") == pytest.approx(50)
    assert watched_s(lambda n: 1_800_000_000 + n + 3600 * (n > 50)) == pytest.approx(100)
    assert watched_s(lambda n: 1_800_000_000 + n - 3600 * (n > 50)) == pytest.approx(100)


@pytest.mark.parametrize("mark", ["", " (DUP!)"])
def test_a_broadcast_is_answered_by_anyone(mark):
    header, *replies, totals = ping("!!.!", "192.0.2.255")
    replies = [line.replace(".255", end) + flag for line in replies for end, flag in [(".7", ""), (".8", mark)]]
    assert fates(text([header], replies, [totals])) == [("192.0.2.255", "!!.!")]


def test_a_reply_from_another_address_counts_only_if_the_target_never_answers():
    lines = ping("!!!.!")
    lines[2] = lines[2].replace(A, B) + " (DIFFERENT ADDRESS!)"
    assert fates(text(lines), "another address") == [(A, "!.!.!")]
    lines.insert(3, ENGLISH[1].format(A, 2, 20) + " (DUP!)")
    assert fates(text(lines), "another address") == [(A, "!!!.!")]
    lines = [line.replace(f"from {A}", f"from {B}") for line in ping("!!!.!")]
    assert fates(text(lines), f"the address {B}") == [(A, "!!!.!")]


def test_targets_that_share_a_file():
    def timeout(n):
        return f"Request timeout for icmp_seq {n}"

    a, b = ping("!!!!!", A, "BSD"), ping("!!!!!", B, "BSD")
    a[2], b[4], b[5] = timeout(1), timeout(3), timeout(4)
    assert fates(text(*zip(a[:-1], b[:-1], strict=True))) == [(A, "!.!!!"), (B, "!!!..")]
    a, b = ping("!!!..", A), ping(".!!!", B)
    assert fates(text(*zip(a, b, strict=True))) == [(A, "!!!.."), (B, ".!!!")]


@pytest.mark.parametrize(
    ("command", "rtt_ms", "marks", "expected"),
    [
        ("", 280, "!" * 49 + ".", "!" * 49),
        ("", 20, "!" * 49 + ".", "!" * 49 + "."),
        ("", 280, "!" * 45 + ".....", "!" * 45 + "....."),
        ("$ ping -i 0.2 -c 50 h", 280, "!" * 49 + ".", "!" * 49 + "."),
        ("$ ping -i 0.2 -w 10 h", 150, "!" * 49 + ".", "!" * 49 + "."),
        ("$ ping -i 0.2 -w 10 h", 500, "!" * 45 + ".....", "!" * 45 + "..."),
    ],
)
def test_requests_in_flight_at_the_end(command, rtt_ms, marks, expected):
    log = text([command], ping(marks, rtt_ms=rtt_ms, interval_ms=200))
    assert fates(log, "left out" if marks != expected else None) == [(A, expected)]


def test_totals_stand_in_for_lines_that_are_not_shown():
    header, *replies, totals = ping("!!!!!!!..!")
    assert fates(text([header, totals])) == [(A, [(2, 10)])]
    assert fates(text([header, ".\b \b.\b \b..", totals])) == [(A, [(2, 10)])]
    assert fates(text([header, totals], ping("..."))) == [(A, [(2, 10), (3, 3)])]
    assert fates(text([header, *replies[1:], totals]), "only the totals") == [(A, [(2, 10)])]
    header, *replies, totals = ping("!!!!!!!..!", dialect="BSD")
    assert fates(text([header, *replies[1:], totals + ", 1 packets out of wait time"]), "-W") == [(A, [(2, 10)])]


def test_the_tail_of_a_log_is_read_without_its_totals():
    assert fates(text(ping("!" * 90 + "." + "!" * 9)[-30:]), "start is missing") == [(A, "!" * 20 + "." + "!" * 9)]


def test_a_loop_of_single_requests_is_one_run():
    log = text(*([f"Tue Mar  3 09:{n:02}:01 UTC 2026", *ping(mark)] for n, mark in enumerate("!!.!..!")))
    assert fates(log) == [(A, "!!.!..!")]
    assert read_log(log)[0].run.time.exposure == pytest.approx(420, abs=0.1)


def test_a_loop_in_which_ping_fails_or_gets_no_reply():
    assert fates(text(ping("!"), ["ping: connect: Network is unreachable"], ping("!")), "could not start") == [
        (A, "!!")
    ]
    assert fates(text(*(ping(mark, dialect="Solaris") for mark in "!.!"))) == [(A, "!.!")]


def test_a_loop_filtered_to_replies_and_totals():
    lines = text(*map(ping, ".!.!")).split("\n")
    assert fates(text(line for line in lines if "from" in line or "%" in line)) == [(A, ".!.!")]


def test_colours_from_grep():
    assert fates(text(ping("!.!")).replace("icmp_seq", "\x1b[01;31m\x1b[Kicmp_seq\x1b[m\x1b[K")) == [(A, "!.!")]


def test_runs_of_one_target_all_have_times_or_none():
    assert all(each.run.time for each in read_log(text(ping("!.!"), ping("."), ping("...", dialect="BSD"))))


def test_a_filtered_loop():
    runs = ["!!!!!", "!!!!.", ".!!!!", "!!!!!", "!!.!!", "!!!!!"]
    assert fates(text(*(ping(marks)[1:-1] for marks in runs)), "may be missed") == [(A, marks) for marks in runs]


def test_routers_that_print_as_bsd_does():
    header, _, totals = ping("!", dialect="BSD")
    totals = BSD_TOTALS.format(A, 6, 4, 33)
    assert fates(text([header, "!!.!.!", totals])) == [(A, "!!.!.!")]
    assert fates(text([header, "!!.!..!!", totals]), "only the totals") == [(A, [(2, 6)])]
    assert fates(text(ping("!!", dialect="BSD")[:-1], ["Request 2 timed out"])) == [(A, "!!.")]


@pytest.mark.parametrize(
    ("log", "message"),
    [
        (text(*zip(ping("!" * 40), ping("!" * 40, rtt_ms=30), strict=True)), "a file of its own"),
        (text(ping("!")[1:2] * 5), "left no trace"),
        (text(f"Request timeout for icmp_seq {n}" for n in (4, 9, 10)), "not the replies"),
        (ENGLISH[0].format(A), "no request"),
        (text(ENGLISH[1].format(A, n * 60_000 % 65_536, 1) for n in range(1, 900)), "limit|file of its own"),
    ],
    ids=["two at once", "filtered singles", "only timeouts", "only a header", "too long"],
)
def test_what_cannot_be_told_is_refused(log, message):
    with pytest.raises(LossprintError, match=message):
        read_log(log)
