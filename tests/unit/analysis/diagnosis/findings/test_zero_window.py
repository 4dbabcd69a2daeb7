import numpy as np
import pytest

from lossprint.analysis.diagnosis.findings.zero_window import find
from tests.support.synthetic.columns import having
from tests.support.synthetic.transfers import random_loss


def run(is_closed, *, otherwise=1e6, acks=1):
    """Twenty seconds, in bins of 10 ms."""
    window = {"window_bytes": lambda rows: np.where(is_closed(rows.index), 0, otherwise)}
    return having(random_loss(0), series=window | {"acks": acks, "ack_frame": lambda rows: rows.index + 1})


@pytest.mark.parametrize(
    "known", [{}, {"otherwise": np.nan}, {"acks": np.nan}], ids=["all", "no handshake", "older tables"]
)
def test_it_counts_the_closings_and_their_time(known):
    found = find([run(lambda n: n % 100 >= 60, **known)], None)
    assert (found.count, found.evidence.frames[:2]) == (20, [61, 161])
    assert (found.share, found.closed_s) == pytest.approx((0.4, 8), rel=0.01)


def test_one_closing_is_a_finding_only_if_it_is_long():
    assert find([run(lambda n: (n >= 500) & (n < 530))], None) is None
    assert find([run(lambda n: n >= 1000)], None).count == 1


def test_the_last_acks_of_many_flows_hold_nothing_up():
    assert find([run(lambda n: n == n[-1])] * 12, None) is None
