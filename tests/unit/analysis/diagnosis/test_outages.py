import pytest

from lossprint.analysis.diagnosis.causes.outages import find_outages
from tests.support.synthetic import transfers


def test_each_outage_lasts_from_its_first_loss_to_its_last():
    inside, lengths_s = find_outages(transfers.dark([3, 9, 15], 0.2))
    assert inside.tolist() == [True] * 300
    assert lengths_s == pytest.approx([0.198] * 3)


@pytest.mark.parametrize(
    ("length_s", "options", "is_outage"),
    [
        (0.032, {"flight": 20}, True),
        (0.032, {"flight": 100}, False),
        (0.016, {"timeout": True}, True),
        (0.016, {"timeout": False}, False),
        (0.008, {"timeout": True}, False),
    ],
    ids=["a whole window", "part of a window", "ends in a timeout", "recovers at once", "a few packets"],
)
def test_a_brief_run_of_losses_is_an_outage_only_if_nothing_else_got_through(length_s, options, is_outage):
    inside, lengths_s = find_outages(transfers.dark([5], length_s, **options))
    assert (set(inside), len(lengths_s)) == ({is_outage}, is_outage)


def test_heavy_random_loss_holds_no_outage():
    inside, lengths_s = find_outages(transfers.random_loss(0.2))
    assert (inside.sum(), len(lengths_s)) == (0, 0)
