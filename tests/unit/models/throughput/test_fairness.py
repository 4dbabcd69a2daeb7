import pytest

from lossprint import LossprintError
from lossprint import formulas as f


def test_jain_index():
    assert f.jain_index(rates=[5, 5, 5]) == 1
    assert f.jain_index(rates=[1, 2, 3]) == pytest.approx(36 / 42)
    with pytest.raises(LossprintError, match="every rate is zero"):
        f.jain_index(rates=[0, 0])


def test_parallel_streams_take_their_share_of_a_full_link():
    assert f.fair_share_taken(streams=1, competing_flows=3) == 0
    assert f.fair_share_taken(streams=5, competing_flows=3) == pytest.approx(0.5)
    assert f.fair_share_taken(streams=25, competing_flows=3, scheme="fractional") == pytest.approx(0.5)
