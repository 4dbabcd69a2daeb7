import json

import pytest

from lossprint.base.errors import LossprintError
from tests.support.files.logs import fates, read_log

A, B = "192.0.2.1", "192.0.2.22"


def requests(marks, target=A, timeouts=True):
    said = {"!": "64 bytes, 20.5 ms (20.5 avg, 0% loss)", ".": "timed out (NaN avg, 9% loss)"}
    return [
        f"[{1_800_000_000 + 2 * n}.02050] {target:10} : [{n}], {said[mark]}"
        for n, mark in enumerate(marks)
        if timeouts or mark == "!"
    ]


def counts(sent, received, target=A):
    return f"{target:10} : xmt/rcv/%loss = {sent}/{received}/9%, min/avg/max = 20.5/21.0/22.0"


@pytest.mark.parametrize("timeouts", [True, False])
@pytest.mark.parametrize("end", [counts(5, 2), f"{A} : - 20.5 - 20.5 -"])
def test_a_line_for_each_request(timeouts, end):
    lines = [*requests(".!.!.", timeouts=timeouts), f"{A} : duplicate for [3], 64 bytes, 21 ms", "", end]
    assert fates("\n".join(lines * 2)) == [(A, ".!.!.")] * 2
    trace = read_log("\n".join(lines))[0].run
    assert (trace.time.exposure, trace.rtt_s) == pytest.approx((10, 0.0205))


def test_several_targets():
    lines = [line for pair in zip(requests("!.!"), requests("..!", f"h ({B})"), strict=True) for line in pair]
    assert fates("\n".join(lines)) == [(A, "!.!"), (B, "..!")]
    assert fates(f"{A}  : 1.5 - 102\n{B} : - - -\n") == [(A, "!.!"), (B, "...")]
    assert fates(f"{A} : {'1.50 ' * 500}-\n") == [(A, "!" * 500 + ".")]
    assert fates("\n".join([counts(5, 4), counts(5, 5, B)] * 2)) == [(A, [(1, 5)] * 2), (B, [(0, 5)] * 2)]


@pytest.mark.parametrize("reports", [[(10, 9), (10, 10), (10, 7)], [(10, 9), (20, 19), (30, 26)]])
@pytest.mark.parametrize("total", [[], [(34, 29)]])
def test_periodic_reports_are_not_added_to_their_total(reports, total):
    lines = [f"[09:00:{n}0]\n{counts(*each)}\n{counts(*each, B)}" for n, each in enumerate(reports)]
    log = "\n".join(lines + [counts(*each, target) for each in total for target in (A, B)])
    expected = [(1, 10), (0, 10), (3, 10), (1, 4)][: 3 + len(total)]
    assert fates(log) == [(A, expected), (B, expected)]
    assert [each.run.watched_s for each in read_log(log)] == [30 + 4 * len(total)] * 2
    assert fates("\n".join(line for line in log.split("\n") if f"{A} " in line)) == [(A, expected)]


def test_json():
    def log(*events):
        return "\n".join(json.dumps({kind: {"host": A, **fields}}) for kind, fields in events)

    lines = [("resp", {"seq": 0, "size": 64, "rtt": 5.1}), ("timeout", {"seq": 1})]
    assert fates(log(*lines, ("summary", {"xmt": 2, "rcv": 1}))) == [(A, "!.")]
    assert fates(log(("vSum", {"values": [None, 5.1, 5]}))) == [(A, ".!!")]
    report = ("intSum", {"time": 1_800_000_000, "xmt": 10, "rcv": 9})
    assert fates(log(report, ("summary", {"xmt": 12, "rcv": 10}))) == [(A, [(1, 10), (1, 2)])]


def test_verdicts_are_refused():
    with pytest.raises(LossprintError, match="-c or -l"):
        read_log(f"{A} is alive\n{A} is unreachable\n")
