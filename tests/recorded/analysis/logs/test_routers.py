import pytest

from tests.support.files.logs import fates, read_log

A = "192.0.2.1"
CISCO = """R1#ping 192.0.2.1 repeat 9
Type escape sequence to abort.
Sending 9, 100-byte ICMP Echos to 192.0.2.1, timeout is 2 seconds:
.!!U!
*Mar  1 00:10:01.123: %LINK-3-UPDOWN: Interface Serial0, changed state to up
!.!!
Success rate is 66 percent (6/9), round-trip min/avg/max = 4/5/8 ms
R1#
"""
MIKROTIK = """[admin@gw] > /ping 192.0.2.1 src-address=192.0.2.5 interval=200ms
  SEQ HOST                                     SIZE TTL TIME       STATUS
    0 192.0.2.1                                                    timeout
    1 192.0.2.1                                  56  57 {0}
    2 192.0.2.9                                  84  64 990ms      host unreachable
    sent=3 received=1 packet-loss=66% min-rtt={0} avg-rtt={0} max-rtt={0}
  SEQ HOST                                     SIZE TTL TIME       STATUS
    3                                                              no route to host
    4 192.0.2.9                                  84  64 1ms        redirect host
    4 192.0.2.1                                  56  57 1s20ms     echo reply
    sent=5 received=2 packet-loss=60% min-rtt={0} avg-rtt={0} max-rtt={0}
"""


def test_cisco():
    assert fates(CISCO + CISCO.replace("1, timeout", "1 timeout")) == [(A, ".!!.!!.!!")] * 2
    assert fates(CISCO + "R1#show running-config\n!\n!\nend\n") == [(A, ".!!.!!.!!")]
    assert read_log(CISCO)[0].run.rtt_s == 0.004
    assert fates(CISCO.replace(".!!U!\n", ""), "only the totals") == [(A, [(3, 9)])]


def test_the_request_at_which_a_cisco_ping_is_aborted_is_no_loss():
    aborted = CISCO.replace("Sending 9", "Sending 100").replace("!.!!", "!.!!.").replace("6/9", "6/10")
    assert fates(aborted, "aborted") == [(A, ".!!.!!.!!")]


@pytest.mark.parametrize(("time", "rtt_s"), [("14ms", 0.014), ("14ms6us", 0.014006), ("480us", 0.00048)])
def test_mikrotik(time, rtt_s):
    log = MIKROTIK.format(time)
    assert fates(log + log) == [(A, ".!..!")] * 2
    assert fates(log.partition("\n")[2] * 2) == [(A, ".!..!")] * 2
    trace = read_log(log)[0].run
    assert (trace.rtt_s, trace.rtts_s[-1], trace.time.exposure) == pytest.approx((rtt_s, 1.02, 1))
