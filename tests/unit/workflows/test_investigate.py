"""What is pooled, and what is only guessed, when a path's runs are analyzed together."""

from dataclasses import replace

import numpy as np
import pytest

from lossprint.analysis.bursts.gap_tests import examine_gaps
from lossprint.analysis.bursts.grouping import split
from lossprint.analysis.transfer.synchronization import synchronization
from lossprint.schema.settings import Setting
from tests.support.synthetic import transfers
from tests.support.synthetic.summaries import investigated
from tests.support.traces import bursty_times, timed

RENO = {"congestion_control": "reno"}
OTHERS = pytest.mark.parametrize(
    "other", [{"congestion_control": "cubic"}, RENO | {"window_bytes": 16384}], ids=["congestion control", "window"]
)


def gap_tests(*runs):
    """Each run is its setting, the mean gap between its bursts, and its number of losses."""
    rng = np.random.default_rng(1)
    traces = [
        replace(timed(bursty_times(rng, count, between_s=gap_s, sd_s=gap_s / 5)), declared=Setting(**setting))
        for setting, gap_s, count in runs
    ]
    return examine_gaps(traces, split(traces, "time", 1.0)).summary


@OTHERS
def test_gaps_that_differ_between_settings_are_stationary_and_tested_at_the_richest_setting(other):
    tests = gap_tests((RENO, 10, 80), (RENO, 10, 80), (other, 40, 160), (other, 40, 160))
    assert (tests.stationarity.verdict, tests.setting) == ("fits", Setting(**other))
    assert tests.ad["between"].verdict == "fits"
    assert tests.bds["within"].count + tests.bds["between"].count == 2 * 159


def test_the_same_gaps_at_one_setting_are_not_stationary():
    tests = gap_tests((RENO, 10, 80), (RENO, 10, 80), (RENO, 40, 160), (RENO, 40, 160))
    assert (tests.stationarity.verdict, tests.setting, tests.ad["between"].verdict) == (
        "does not fit",
        None,
        "does not fit",
    )


def test_gaps_that_are_alike_at_every_setting_are_tested_together():
    runs = (RENO, 10, 120), ({"congestion_control": "cubic"}, 10, 120)
    tests = gap_tests(*runs)
    assert (tests.setting, tests.bds["within"].count + tests.bds["between"].count) == (None, 2 * 119)


@OTHERS
def test_synchronization_is_judged_on_the_runs_of_one_setting(other):
    together = [transfers.dark(np.arange(2, 19, 0.9), 0.008, streams=4, **RENO)] * 2
    alone = synchronization(together)
    assert (alone.verdict, alone.mean_flows_per_event.value) == ("synchronized", 4)
    assert synchronization([*together, transfers.random_loss(streams=4, **other)]) == alone
    assert synchronization([*together, transfers.random_loss(streams=4, **RENO)]).events > alone.events


def halving(**declared):
    """A sender whose window halves one round trip after each loss."""
    time = transfers.paced(8)
    lost = np.arange(len(time)) % transfers.PACKETS_PER_S == 250
    return transfers.transfer(time, lost, flight=20 + 20 * ((time - 0.55) % 1), **declared)


def test_a_guessed_congestion_control_is_never_stored_as_a_fact():
    found = investigated([halving()], family="bernoulli")
    assert (found.model.path.congestion_control, found.model.path.congestion_control_guess) == (None, "reno")
    for row in (found.summary.path, *found.summary.throughput.runs, *found.summary.throughput.settings):
        assert (row.congestion_control, row.congestion_control_inferred) == ("reno", True)


@pytest.mark.parametrize("by_user", [False, True])
def test_a_named_congestion_control_is_never_guessed_at(by_user):
    named = {"congestion_control": "cubic"}
    found = investigated([halving(**{} if by_user else named)], family="bernoulli", **named if by_user else {})
    assert (found.model.path.congestion_control, found.model.path.congestion_control_guess) == ("cubic", None)
    for row in (found.summary.path, *found.summary.throughput.runs, *found.summary.throughput.settings):
        assert (row.congestion_control, row.congestion_control_inferred) == ("cubic", False)
