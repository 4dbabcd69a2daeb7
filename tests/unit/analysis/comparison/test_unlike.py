import numpy as np
import pytest

from lossprint.analysis.comparison.unlike import unlike_runs
from tests.support.synthetic.tallies import probed, tallied


def parted(runs):
    return [(figure, *([run.name for run in group.runs] for group in groups)) for figure, *groups in unlike_runs(runs)]


@pytest.mark.parametrize(
    ("counts", "first", "second"),
    [([100, 400], "0", "1"), ([100, 110, 90, 220, 200, 210], "012", "345"), ([100, 900, 110, 950, 90], "024", "13")],
)
def test_the_groups_are_found_in_any_order(counts, first, second):
    assert parted([tallied(str(n), lost=lost) for n, lost in enumerate(counts)]) == [("loss", [*first], [*second])]


def test_goodput_is_held_only_against_the_same_setting():
    assert parted([tallied("a"), tallied("b", bps=2e7)]) == [("goodput", ["a"], ["b"])]
    assert parted([tallied("a"), tallied("b", bps=2e7, streams=2)]) == []
    assert parted([tallied("a"), tallied("b", bps=1.1e7)]) == []


def test_a_gap_in_the_shortest_round_trips_parts_routes():
    assert parted([tallied("far", base_rtt_s=0.06), tallied("near")]) == [("base_rtt_s", ["near"], ["far"])]
    assert parted([tallied(base_rtt_s=0.001), tallied(base_rtt_s=0.003)]) == []


@pytest.mark.parametrize(("bursts", "size"), [(1, 30), (30, 3)])
def test_two_hundred_equal_runs_pass_and_one_odd_run_among_them_does_not(bursts, size):
    rng = np.random.default_rng(1)
    runs = [probed(rng, bursts, size) for _ in range(200)]
    assert parted(runs) == []
    runs[120] = probed(rng, 3000, 2).model_copy(update={"name": "odd"})
    assert [second for _, _, second in parted(runs)] == [["odd"]]
