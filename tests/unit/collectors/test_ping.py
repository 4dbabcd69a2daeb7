import pytest

from lossprint.collectors.probes.ping import read_hops, read_pings
from lossprint.schema.run import PingSummary


def test_late_missing_and_duplicate_replies():
    text = """PING 192.0.2.1 (192.0.2.1) 56(84) bytes of data.
[1.0] 64 bytes from 192.0.2.1: icmp_seq=1 ttl=64 time=10.0 ms
[1.4] no answer yet for icmp_seq=2
[1.5] 64 bytes from 192.0.2.1: icmp_seq=2 ttl=64 time=300 ms
[1.5] 64 bytes from 192.0.2.1: icmp_seq=2 ttl=64 time=900 ms (DUP!)
[1.6] no answer yet for icmp_seq=3
[1.7] From 192.0.2.9 icmp_seq=4 Destination Host Unreachable
"""
    assert read_pings(text) == PingSummary(sent=4, received=2, rtt_min_s=0.01, rtt_mean_s=0.155, rtt_max_s=0.3)


@pytest.mark.parametrize(
    ("rtt_ms", "transmitted", "sent"),
    [(20, 3, 3), (20, 4, 3), (20, 10, 9), (450, 6, 3), (450, 10, 5)],
)
@pytest.mark.parametrize(
    ("line", "first"),
    [
        ("[1.0] 64 bytes from ::1: icmp_seq={}", 1),
        ("64 bytes from ::1: icmp_seq={}", 0),
        ("64 bytes from ::1: seq={}", 0),
    ],
    ids=["iputils", "inetutils", "busybox"],
)
def test_the_last_requests_are_lost_unless_they_may_be_in_flight(line, first, rtt_ms, transmitted, sent):
    """The first request is lost, and the next two are answered."""
    replies = "".join(f"{line.format(first + n)} ttl=64 time={rtt_ms} ms\n" for n in (1, 2))
    found = read_pings(f"{replies}{transmitted} packets transmitted, 2 received\n")
    assert (found.sent, found.received) == (sent, 2)


def test_a_reply_that_is_only_slow_is_not_a_loss():
    text = "[1.0] no answer yet for icmp_seq=1\n[1.1] 64 bytes from ::1: icmp_seq=1 ttl=64 time=300 ms\n"
    assert read_pings(f"{text}[1.2] no answer yet for icmp_seq=2\n").sent == 1


def test_sequence_numbers_wrap():
    numbers = (1, 30000, 60000, 4)
    assert read_pings("".join(f"[1.0] icmp_seq={n} time=1 ms\n" for n in numbers)).sent == 2**16 + 4


def test_a_host_that_does_not_answer():
    assert read_pings("1 packets transmitted, 0 received, 100% packet loss") == PingSummary(sent=1, received=0)
    assert read_pings("") is None


def test_hops_of_both_programs():
    traceroute = "traceroute to 192.0.2.9, 30 hops max\n 1  192.0.2.1  0.1 ms\n 2  *\n 3  2001:db8::9  9.1 ms\n 4  *\n"
    tracepath = (
        " 1?: [LOCALHOST]   pmtu 1500\n 1:  192.0.2.1   0.1ms\n 2:  no reply\n 3:  2001:db8::9   9.1ms reached\n"
    )
    assert read_hops(traceroute) == read_hops(tracepath) == ("192.0.2.1", None, "2001:db8::9")
