import gzip
import json

import pytest

from lossprint.base.errors import LossprintError
from tests.support.files.inputs import read_runs
from tests.support.files.logs import fates, read_log

TEST = {
    "version": {"irtt": "0.9.0", "json_format": 1},
    "config": {"remote_address": "[2001:db8::1]:2112", "params": {"interval": 200_000_000}},
    "round_trips": [
        {
            "seqno": n,
            "lost": lost,
            "timestamps": {"client": {"send": {"wall": 1_800_000_000 * 10**9 + n * 200_000_000}}},
            "delay": {"rtt": 20_000_000} if lost == "false" else {},
        }
        for n, lost in enumerate(["false", "true_up", "true_down", "false", "true"])
    ],
}
TEXT = """[Connecting] connecting to h
[192.0.2.1:2112] [Connected] connection established
seq=1 rtt=934µs rd=788µs sd=146µs ipdv=n/a
seq=3 rtt=1.01ms rd=250µs sd=759µs ipdv=n/a
DUP! seq=3
seq=2 rtt=1.2s rd=600ms sd=600ms ipdv=1.2s (LATE)

                duration: 3.8s (wait 3s)
   packets sent/received: 5/3 (40.00% loss)
 server packets received: 4/5 (20.00%/25.00% loss up/down)
"""


def test_json(tmp_path):
    assert fates(json.dumps(TEST) * 2) == [("2001:db8::1", "!..!.")] * 2
    (tmp_path / "test.json.gz").write_bytes(gzip.compress(json.dumps(TEST).encode()))
    (trace,) = read_runs(tmp_path / "test.json.gz")
    assert (trace.time.exposure, trace.rtt_s) == pytest.approx((1, 0.02), rel=1e-4)


def test_text():
    assert fates(TEXT * 2) == [("192.0.2.1", ".!!!.")] * 2
    trace = read_log(TEXT)[0].run
    assert (trace.time.exposure, *trace.rtts_s[1:4]) == pytest.approx((1, 0.000934, 1.2, 0.00101))
    assert fates("\n".join(line for line in TEXT.split("\n") if "seq=" not in line)) == [("192.0.2.1", [(2, 5)])]


@pytest.mark.parametrize("content", [json.dumps(TEST)[:-30], json.dumps(TEST).replace("true_up", "maybe")])
def test_damage_is_refused(content):
    with pytest.raises(LossprintError, match="line 1"):
        read_log(content)
