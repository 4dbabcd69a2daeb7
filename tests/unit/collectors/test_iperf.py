from ipaddress import ip_address
from types import SimpleNamespace

import pytest

from lossprint.collectors.failure import Cause
from lossprint.collectors.probes.iperf import Iperf, error_message, explain
from lossprint.schema.settings import RunSettings


@pytest.mark.parametrize(
    ("output", "cause"),
    [
        ('\t"error":\t"error - the server is busy running a test. try again later"\n}', Cause.BUSY),
        ('\t"error":\t"unable to send parameters to server: Connection reset by peer"\n}', Cause.TRANSFER),
        ('\t"error":\t"test authorization failed"\n}', Cause.SETUP),
        ("iperf3: unrecognized option '--fq-rate'\n", Cause.SETUP),
        ("tcp connect failed: Connection refused\n", Cause.TRANSFER),
        ("Attempt to set 'bbr' congestion control failed: No such file or directory\n", Cause.SETUP),
    ],
)
def test_tells_what_is_worth_a_retry(output, cause):
    iperf = Iperf("iperf3", RunSettings(), "reno", ip_address("192.0.2.1"), 5201, client_sends=True)
    client = SimpleNamespace(name="near", survey=SimpleNamespace(congestion_controls=["reno"]))
    assert explain(error_message(output), iperf, client, "far").cause is cause


def test_a_clean_end_is_no_error():
    assert error_message('\t\t"receiver_tcp_congestion":\t"reno"\n\t}\n}\n') is None
