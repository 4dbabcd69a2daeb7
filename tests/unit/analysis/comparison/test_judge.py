import numpy as np
import pytest

from lossprint.analysis.comparison.judge import goodput_change, loss_change
from tests.support.synthetic.tallies import probed, tallied


def share_different(draw_a, draw_b, pairs=100):
    return np.mean([loss_change(draw_a(), draw_b()).verdict in ("worse", "better") for _ in range(pairs)])


@pytest.mark.parametrize(
    ("bps", "error", "verdict"),
    [(0.997e7, 1e-5, "same"), (0.8e7, 0.01, "worse"), (1.2e7, 0.01, "better"), (1e7, 0.1, "unknown")],
)
def test_same_needs_the_whole_interval_inside_the_margin(bps, error, verdict):
    change = goodput_change([tallied(error=error)], [tallied(bps=bps, error=error)])
    assert (change.verdict, change.data_needed is not None) == (verdict, verdict == "unknown")


@pytest.mark.parametrize(
    ("before", "after", "sent", "verdict"),
    [
        (0, 0, 100, "unknown"),
        (0, 0, 5000, "same"),
        (0, 2, 5000, "unknown"),
        (0, 50, 5000, "worse"),
        (50, 0, 5000, "better"),
        (5000, 5050, 100_000, "same"),
    ],
)
def test_loss_with_and_without_zeros(before, after, sent, verdict):
    assert loss_change([tallied(lost=before, sent=sent)], [tallied(lost=after, sent=sent)]).verdict == verdict


@pytest.mark.parametrize(("bursts", "size"), [(2, 40), (20, 10)])
def test_equal_bursty_paths_are_seldom_called_different(bursts, size):
    rng = np.random.default_rng(1)
    assert share_different(*[lambda: [probed(rng, bursts, size)]] * 2) <= 0.03


def test_what_differs_between_runs_is_not_taken_for_a_change():
    rng = np.random.default_rng(2)
    assert share_different(*[lambda: [tallied(lost=rng.lognormal(8, 0.4)) for _ in range(4)]] * 2) <= 0.05


def test_a_doubling_of_two_hundred_bursts_is_found():
    rng = np.random.default_rng(3)
    assert share_different(lambda: [probed(rng, 200, 3, 20_000)], lambda: [probed(rng, 400, 3, 20_000)], 20) >= 0.9


def test_only_shared_settings_count_and_each_counts_the_same():
    one, four, eight = (tallied(streams=streams, bps=1e7 * streams) for streams in (1, 4, 8))
    change = goodput_change([one, one, one, four], [one, four, four, eight])
    assert (change.verdict, change.a.value, change.b.value) == ("same", 2.5e7, 2.5e7)


def test_a_change_at_one_setting_is_not_hidden_by_the_mean():
    many = tallied(streams=8, bps=1e9)
    change = goodput_change([tallied(), many], [tallied(bps=5e6), many])
    assert (change.verdict, [setting.streams for setting in change.differing]) == ("unknown", [1])
