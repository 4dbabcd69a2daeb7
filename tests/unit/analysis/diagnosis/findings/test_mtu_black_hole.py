import numpy as np
import pandas as pd
import pytest

from lossprint.analysis.diagnosis.features.too_large import too_large
from lossprint.analysis.diagnosis.findings.mtu_black_hole import find
from lossprint.analysis.transfer.timeline import Timeline
from lossprint.analysis.transfer.transfer import Transfer

FULL = 1448


def flow(start=0.0, *, arrived=900, attempts=5, evidence="retransmission", also_lost=(), until=None):
    """Its rows. A full segment is lost so many times, with three more. With `until`, it delivers up to then."""
    times = [start + 0.1 + 0.25 * (2**n - 1) for n in range(attempts)]
    losses = [(time, FULL, n + 1, True) for n, time in enumerate(times)]
    losses += [(start + 0.1, size, 1, False) for size in (FULL, FULL, FULL, *also_lost) if attempts]
    series = [(start, arrived)] + [(start + 1, 50_000), (until, 50_000)] * bool(until)
    own = {"start": start, "end": until or times[-1], "largest_arrived_bytes": arrived, "lost_segments": len(losses)}
    own |= {"acked_bytes": sum(size for _, size in series), "segments": 100}
    return (
        pd.DataFrame([own]),
        pd.DataFrame(losses, columns=["time", "length", "attempt", "timeout"]).assign(evidence=evidence, frame=7),
        pd.DataFrame(series, columns=["time", "delivered_bytes"]),
    )


def run(*flows, **columns):
    flows, losses, series = (
        pd.concat([rows.assign(flow=n) for n, rows in enumerate(table) if len(rows)], ignore_index=True)
        for table in zip(*flows, strict=True)
    )
    usual = {"src": "192.0.2.1", "dst": "192.0.2.2", "mss_bytes": FULL, "header_bytes": 52, "handshake_rtt_s": 0.04}
    return Timeline(
        Transfer(name="run", flows=flows.assign(**usual | columns), losses=losses, series=series, bin_s=0.01)
    )


def sizes(*timelines):
    found = find(timelines, None)
    return found and (found.passing_bytes, found.failing_bytes, found.hung_flows)


def healthy(start, until):
    return flow(start, arrived=FULL, attempts=0, until=until)


def test_sizes_are_of_ip_packets():
    assert sizes(run(flow())) == (952, 1500, 1)
    assert sizes(run(flow(), src="2001:db8::1", header_bytes=72)) == (972, 1520, 1)


def test_with_only_the_handshake_no_passing_size_is_known():
    assert dict(find([run(flow(arrived=0))], None))["passing_bytes"] is None


def test_a_sender_that_falls_back_has_met_one_too():
    recovering = run(flow(arrived=1024, attempts=2, until=10))
    assert sizes(recovering) == (1076, 1500, 0)
    assert find([recovering], None).weight < find([run(flow())], None).weight


def test_a_small_loss_beside_it_is_not_its_own():
    taken = too_large(run(flow(evidence="sack", also_lost=[200])).transfer)
    assert taken.tolist() == [True] * 8 + [False]


def test_one_bad_route_among_several():
    assert sizes(run(healthy(0, 10), flow(1, evidence="sack"))) == (952, 1500, 1)


def test_a_route_that_changes():
    assert sizes(run(healthy(0, 1), flow(2), flow(6))) == (952, 1500, 2)


def test_older_tables_give_the_failing_size():
    assert sizes(run(flow(), largest_arrived_bytes=np.nan, header_bytes=np.nan)) == (None, 1500, 1)


@pytest.mark.parametrize(
    "timeline",
    [
        pytest.param(run(flow(arrived=FULL)), id="down in mid-transfer"),
        pytest.param(run(flow(also_lost=[200])), id="down for small packets too"),
        pytest.param(run(flow(arrived=0), handshake_rtt_s=np.nan), id="down all along"),
        pytest.param(run(healthy(0, 1), flow(1.1), flow(1.2)), id="down just after two handshakes"),
        pytest.param(run(flow(arrived=1400, attempts=1, until=10)), id="ICMP lowers the size at once"),
        pytest.param(run(flow(attempts=2)), id="over too soon"),
        pytest.param(run(healthy(0, 10), flow(1, evidence="sack"), lost_segments=30), id="heavy loss"),
    ],
)
def test_what_is_no_black_hole(timeline):
    assert not too_large(timeline.transfer).any()
    assert sizes(timeline) is None
