"""The lab's link plays the families of spells, by the same code in real and in virtual time."""

import numpy as np
import pytest

from tests.support import steady

pytestmark = pytest.mark.lab

BY_PACKETS = [name for name, model in steady.SPELLS.items() if model.clock == "packets"]


@pytest.mark.parametrize("name", BY_PACKETS)
def test_steady_traffic_meets_the_models_rate_and_bursts(name):
    model = steady.SPELLS[name]
    packets = steady.packets_for(model, 1200)
    lost = steady.in_lab(model, packets)
    rate, size = steady.errors(model, lost, packets)
    assert abs(rate) < 0.25
    assert abs(size) < 0.2
    if model.family == "cycle":
        assert steady.on_cycle(lost) > 0.9
    if model.family == "replay":
        assert np.array_equal(lost, steady.replayed(packets))
