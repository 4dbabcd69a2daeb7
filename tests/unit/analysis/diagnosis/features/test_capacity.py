"""The link passes a packet each millisecond, which is 12 Mb/s."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from lossprint.analysis.diagnosis.features.available import available
from lossprint.analysis.diagnosis.features.bottleneck import capacity
from lossprint.analysis.diagnosis.features.dispersion import burst_capacity
from lossprint.analysis.transfer.timeline import Timeline
from lossprint.base.estimate import Estimate
from lossprint.schema.summary.path import Policer
from tests.support.synthetic import transfers
from tests.support.synthetic.summaries import cause, link


def windows(*stretches):
    """Each stretch is a number of windows, their rate, and whether they queued and lost."""
    rows = [(rate, queued, lossy) for count, rate, queued, lossy in stretches for _ in range(count)]
    return pd.DataFrame(rows, columns=["rate_bps", "queued", "lossy"]).assign(took_s=0.2, crowded=False)


def bursts(*delays_s):
    """Each is sent at once, and given as its packets' queueing delays."""
    time = np.concatenate([np.full(len(delays), 0.2 * n + 0.001) for n, delays in enumerate(delays_s)])
    made = transfers.transfer(time, np.zeros(len(time), dtype=bool), queue_s=np.concatenate(delays_s))
    return [Timeline(replace(made, series=made.series.assign(first_sent_s=0.001, last_sent_s=0.001, reordered=0)))]


def spread(packets, each_s=0.001):
    return each_s * np.arange(packets)


@pytest.mark.parametrize("queued", [False, True])
def test_a_shaper_s_opening_burst_is_not_the_capacity(queued):
    rate, is_bound = capacity([windows((8, 50e6, queued, False), (30, 12e6, True, False))])
    assert (rate.value, is_bound) == (12e6, False)


def test_nor_is_a_policer_s():
    rate, is_bound = capacity([windows((8, 50e6, False, False), (30, 12e6, False, True))])
    assert (rate.value, is_bound) == (pytest.approx(12e6), True)


def test_a_rate_that_the_transfer_later_outruns_was_only_what_others_left():
    assert capacity([windows((30, 6e6, True, False), (8, 12e6, False, False))])[1]


def test_bursts_show_a_link_that_was_never_full():
    rate = burst_capacity(bursts(spread(10), spread(20), spread(20)), 1e6)
    assert rate.covers(12e6)
    assert rate.high / rate.low < 1.3


def test_a_rate_is_not_given_if_other_packets_passed_much_faster():
    held_up, quick = [spread(20)] * 3, [np.zeros(8)] * 3
    assert burst_capacity(bursts(*held_up), 1e5).covers(12e6)
    assert burst_capacity(bursts(*held_up, *quick), 1e5).value is None


def test_delayed_acks_do_not_slow_them():
    delayed = [spread(9) + 0.04 * (np.arange(9) == 8)] * 30
    assert burst_capacity(bursts(spread(20), spread(20), *delayed), 1e6).covers(12e6)


def test_bursts_that_scatter_give_only_a_bound():
    rate = burst_capacity(bursts(spread(20), spread(20), *[spread(8, 0.003)] * 6), 1e6)
    assert (rate.value, rate.low) == (None, pytest.approx(11e6, rel=0.05))


def test_so_does_a_single_one():
    rate = burst_capacity(bursts(spread(20)), 1e6)
    assert (rate.value, rate.low) == (None, pytest.approx(10e6, rel=0.05))


def test_bursts_that_were_not_spread_out_show_nothing():
    assert burst_capacity(bursts(*[np.zeros(20)] * 3), 1e6).low is None


def test_a_policer_sets_what_is_available_whatever_the_link():
    policer = Policer(rate_bps=Estimate(6e6), bucket_bytes=Estimate(1e5), agreeing_share=1)
    assert available([], link(), cause("policer", policer=policer)) == (Estimate(5e6), "policer")
