import numpy as np
import pytest

from lossprint.analysis.diagnosis.findings.ack_loss import find
from tests.support.synthetic.columns import having
from tests.support.synthetic.transfers import random_loss


def run(gaps=100, **flows):
    flows = {"segments": 10_000, "acks": 4000, "lost_acks": 1000} | flows
    series = {"gap_ack_frame": lambda rows: (rows.index + 1) * (rows.index < gaps)}
    return having(random_loss(0), flows=flows, series=series)


def test_the_share_is_of_the_acks_that_were_sent():
    found = find([run()], None)
    assert (found.count, found.share, found.evidence.frames[0]) == (1000, 0.2, 1)


def test_flows_whose_ids_cannot_tell_do_not_dilute_it():
    assert find([run(lost_acks=np.nan), run()], None).share == 0.2


@pytest.mark.parametrize(
    "changes",
    [{"lost_acks": 40}, {"gaps": 4}, {"capture_missed": 2000}, {"side": "receiver"}, {"lost_acks": np.nan}],
    ids=["too few", "in a few outages", "missed by the capture", "before any loss", "unknown"],
)
def test_what_is_no_finding(changes):
    assert find([run(**changes)], None) is None
