from typing import get_args

import pytest

from lossprint.analysis.diagnosis.limits import LIMITS
from lossprint.schema.summary.limit import LimitKind
from tests.support.synthetic.rounds import Round, judged, sawtooth

LATER = ["unacked_bytes", "most_unacked_bytes", "window_field", "acks", "requests", "short_writes", "resumptions"]


def test_every_limit_has_its_module():
    assert {*LIMITS, "unknown"} == set(get_args(LimitKind))


def test_the_shares_are_of_time():
    shares = judged([Round(20, window=20)] * 60 + [Round(200, queue_s=0.05)] * 10).shares
    assert (shares["receiver_window"], shares["capacity"]) == pytest.approx((0.75, 0.25), abs=0.03)
    assert sum(shares.values()) == pytest.approx(1)


def test_chatter_beside_the_transfer_does_not_count():
    chatter = [Round(1, prompted=False, pause_s=2)] * 20
    assert judged([Round(20, window=20)] * 60, chatter).shares["receiver_window"] == 1


@pytest.mark.parametrize("side", ["receiver", "middle"])
def test_it_takes_a_capture_at_the_sender(side):
    limit = judged([Round(20, window=20)] * 40, side=side)
    assert (limit.verdict, limit.shares) == ("unknown", {})
    assert "at the sender" in limit.verdict_reason


def test_the_first_release_s_tables_show_only_a_full_link_or_window():
    assert judged([Round(20, window=20)] * 40, without=LATER).verdict == "receiver_window"
    assert judged([Round(200, queue_s=0.05)] * 40, without=LATER).verdict == "capacity"
    for rounds in ([Round(20)] * 60, sawtooth(lost="systemic")):
        assert "earlier release" in judged(rounds, without=LATER).verdict_reason
