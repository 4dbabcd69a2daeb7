"""A timeline's curves against the tables that they are made from."""

import numpy as np
import pytest

from lossprint.analysis import tracks
from lossprint.analysis.inputs.trace import LossTrace
from lossprint.workflows.path.inputs import find_paths
from lossprint.workflows.path.watched import Watched
from tests.support import ROOT


@pytest.fixture(scope="module")
def watched():
    return Watched.of_client(find_paths([ROOT / "examples/transfer.pcap.xz"])[0].load())


@pytest.mark.parametrize("most_bins", [60_000, 300])
def test_wider_bins_keep_every_sum_and_peak(watched, most_bins):
    _, track = watched.packed(0, most_bins=most_bins, most_losses=50)
    timeline = watched.runs[0]
    series = timeline.transfer.series
    assert len(track.bins["bin"]) <= most_bins
    assert (track.bins["lost"].sum(), track.lost, len(track.losses["at"])) == (167, 167, 50)
    assert track.bins["sent"].sum() == series["sent_segments"].sum()
    assert track.bins["delivered_bytes"].sum() == series["delivered_bytes"].sum()
    assert np.nanmax(track.bins["rtt_high_s"]) == np.nanmax(timeline.peak_rtt_s)


def test_flight_and_window_are_sums_over_the_open_flows(watched):
    _, track = watched.packed(0, most_bins=60_000, most_losses=1)
    series = watched.runs[0].transfer.series
    for row in range(100, 3300, 97):
        moment = track.origin + (track.bins["bin"][row] + 0.5) * track.step
        latest = series[series["time"] < moment].sort_values("time").groupby("flow").last()
        assert track.bins["held_bytes"][row] == latest["unacked_bytes"].sum() <= track.bins["flight_bytes"][row]
        assert track.bins["window_high_bytes"][row] == latest["window_bytes"].sum()


def test_the_limit_s_lanes_agree_with_its_shares(watched):
    _, track = watched.packed(0, most_bins=60_000, most_losses=1)
    under_loss = track.limits["limit"] == track.words["limit"].index("loss")
    share = (track.limits["until"] - track.limits["at"])[under_loss].sum() / track.length
    assert share == pytest.approx(watched.limits.summary().shares["loss"], abs=0.03)


def test_probes_a_year_apart_cost_no_more_than_their_bins():
    times = np.concatenate([np.arange(100.0), 3e7 + np.arange(100.0)])
    track = tracks.of_trace(LossTrace.of_probes("log", times % 10 == 0, times), most_bins=1000, most_losses=1000)
    assert (track.step, len(track.bins["bin"]), track.bins["sent"].sum(), track.bins["lost"].sum()) == (1, 200, 200, 20)
