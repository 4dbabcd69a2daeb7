import numpy as np
import pytest
from scipy import signal

from lossprint.analysis.inputs.trace import LossTrace
from lossprint.analysis.variation.delay import delay_of_probes

INTERVAL_S, PERSISTENCE_S, COUNT = 0.1, 1.5, 6000


def wandering(rng):
    """Standard normal values whose correlation fades in `PERSISTENCE_S`."""
    kept = np.exp(-INTERVAL_S / PERSISTENCE_S)
    return signal.lfilter([np.sqrt(1 - kept**2)], [1, -kept], rng.standard_normal(COUNT + 100))[100:]


def delay(scores, lost):
    rtts_s = 0.02 + 0.01 * np.exp(scores / 2)
    return delay_of_probes([LossTrace.of_probes("p", lost, np.arange(len(lost)) * INTERVAL_S, rtts_s=rtts_s)])


def test_the_intervals_cover_and_unrelated_losses_show_no_rise():
    """The losses come in slow waves too, so a test that took probes for independent would often find one."""
    rngs = map(np.random.default_rng, range(100))
    found = [delay(wandering(rng), rng.random(COUNT) < 0.1 * (wandering(rng) > 1)) for rng in rngs]
    assert 82 <= sum(each.rtt_s.p50.covers(0.03) for each in found) <= 98
    assert sum(each.rtt_s.p95.covers(0.02 + 0.01 * np.exp(1.645 / 2)) for each in found) >= 80
    assert sum(each.correlation.covers(np.exp(-INTERVAL_S / PERSISTENCE_S)) for each in found) >= 78
    assert sum(each.persistence_s.covers(PERSISTENCE_S) for each in found) >= 85
    assert np.median([each.persistence_s.value for each in found]) == pytest.approx(PERSISTENCE_S, rel=0.1)
    assert sum(each.rise_before_loss_s.value is not None for each in found) <= 4


def test_losses_at_the_peaks_show_a_rise():
    rng = np.random.default_rng(1)
    scores = wandering(rng)
    assert 0.006 < delay(scores, rng.random(COUNT) < 0.1 * (scores > 1)).rise_before_loss_s.low < 0.012


def test_jitter_without_memory_has_no_persistence():
    found = delay(np.random.default_rng(1).standard_normal(COUNT), np.zeros(COUNT, dtype=bool))
    assert found.varies
    assert found.correlation.covers(0)
    assert found.persistence_s.value is None


def test_a_steady_round_trip_does_not_vary_and_a_few_probes_say_nothing():
    assert not delay(np.zeros(300), np.arange(300) % 20 == 0).varies
    assert delay(np.zeros(10), np.zeros(10, dtype=bool)) is None
