import numpy as np
import pytest

from lossprint.analysis.diagnosis.findings.reordering import find
from tests.support.synthetic.columns import having
from tests.support.synthetic.transfers import random_loss


def run(bins, each=1, *, lost=0, needless=0):
    """10,000 segments, of which `each` are late in each of these bins."""
    flows = {"segments": 10_000, "lost_segments": lost, "needless_retransmissions": needless}
    series = {"reordered": lambda rows: each * rows.index.isin(bins), "reordered_frame": lambda rows: rows.index + 1}
    return having(random_loss(0), flows=flows | {"reordered": each * len(bins)}, series=series)


def test_it_gives_the_share_and_the_first_late_frames():
    found = find([run(range(0, 2000, 10))], None)
    assert (found.count, found.share, found.evidence.frames[:2]) == (200, 0.02, [1, 11])


def test_needless_retransmissions_make_it_weightier():
    harmless, costly = (find([run(range(0, 2000, 10), needless=needless)], None) for needless in (0, 200))
    assert harmless.weight < 0.03 < 0.3 < costly.weight


@pytest.mark.parametrize(
    ("bins", "each", "lost"),
    [(range(0, 1000, 100), 1, 0), (range(500, 504), 50, 0), (range(0, 2000, 50), 1, 1000)],
    ids=["too few", "all in one round trip", "among many losses"],
)
def test_what_is_no_finding(bins, each, lost):
    assert find([run(bins, each, lost=lost)], None) is None


def test_nor_is_what_closed_windows_account_for():
    closing = {"window_bytes": lambda rows: 1e6 * (rows.index % 10 > 0)}
    assert find([having(run(range(0, 2000, 20)), series=closing)], None) is None


def test_runs_are_pooled():
    few = run(range(0, 500, 100), 10)
    assert find([few], None) is None
    assert find([few, few], None).count == 100


def test_older_tables_give_no_frames():
    old = having(run(range(200)), series={"reordered": np.nan, "reordered_frame": np.nan})
    assert find([old], None).evidence.frames == []
    assert find([having(old, flows={"lost_segments": 100})], None) is None
