import time
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lossprint.analysis.inputs import iperf, logs
from lossprint.analysis.inputs.source import Source
from lossprint.base.errors import LossprintError
from tests.recorded.analysis.logs import test_fping, test_irtt, test_mtr, test_ping, test_routers, test_windows_ping

pytestmark = pytest.mark.filterwarnings("ignore::lossprint.base.errors.LossprintWarning")

ROWS = "".join(f"{n}.5,{n % 2}\n" for n in range(9))
LOGS = [
    test_ping.LINUX,
    test_ping.MACOS,
    "\n".join(test_windows_ping.ping("!.U!")),
    test_routers.CISCO,
    test_routers.MIKROTIK.format("1ms"),
    test_irtt.TEXT,
    test_mtr.raw("!!!", "!.!", "!!."),
    *(test_mtr.report(form, [("192.0.2.1", 1)]) for form in ("text", "csv", "xml", "json")),
    "\n".join([*test_fping.requests("!.!"), "192.0.2.1 : 1.0 - 2.0", "[09:00:00]", test_fping.counts(5, 4)]),
]


def claims(content):
    source = Source("log.txt", content.encode())
    return any(read(source) is not None for read in (iperf.read, *logs.READERS.values()))


@pytest.mark.parametrize(
    "content",
    [
        "time,src,src_port,dst,dst_port,seq,length,a,b,c\n1800000000.5,192.0.2.1,40000,192.0.2.2,5201,7,1448,1,2,3\n",
        "1800000000,603585;52302;1180395908;1448;burst\n",
        "icmp_seq,ttl,time\n1,60,20.5\n3,60,20.5\n",
        "PING h (192.0.2.1) 56(84) bytes of data.\ntime,lost\n" + ROWS,
        "# 9 packets transmitted, 5 received, 44% packet loss\ntime,lost\n1,0\n",
        "time,lost,note\n1,0,Reply from 192.0.2.1: bytes=32 time=5ms TTL=60\n2,1,\n",
        "time,note\n1,connect failed: timed out\n",
        "losses : 1.5 2.5 7.25\n",
        "09:00:00.1 IP 192.0.2.1 > 192.0.2.2: ICMP echo request, id 1, seq 1, length 64\n",
        "connected to 192.0.2.1:80 (300 bytes), seq=0 time=20.5 ms\n",
        "Probing 192.0.2.1:80/tcp - Port is open - time=20ms\n",
    ],
)
def test_tables_and_other_programs_are_left_alone(content):
    assert not claims(content)


@settings(deadline=None, max_examples=60)
@given(st.data())
def test_a_damaged_log_is_read_or_refused(data):
    lines = data.draw(st.sampled_from(LOGS)).split("\n")
    lines = data.draw(st.lists(st.sampled_from(lines), max_size=4)) + lines[data.draw(st.integers(0, 6)) :]
    content, at = "\n".join(lines), data.draw(st.integers(0, 600))
    junk = data.draw(st.sampled_from(["", "0", "99999", "-", "\n", "nan", " ", "٣", "12:00:00 "]))
    with suppress(LossprintError):
        claims(content[:at] + junk + content[at + data.draw(st.integers(0, 9)) :])


@pytest.mark.parametrize("piece", [" ", "1", "1 ", "1,", "a,", "=1 ", "-", "!", ":", "a:", "PING a ", "1;a "])
def test_long_lines_take_no_long_time(piece):
    started = time.process_time()
    for log in LOGS:
        with suppress(LossprintError):
            claims(log + "\n" + piece * 20_000 + "x\n" + "192.0.2.1 : " + piece * 20_000 + "x\n")
    assert time.process_time() - started < 5
