import numpy as np

from lossprint.models.simulation.outcome import Period
from lossprint.models.throughput.scalable import two_state_transitions
from lossprint.studies.papers.scalable_tcp import luck_packets

STEP_S, CAP = 0.126, 500
TRANSITIONS = two_state_transitions(loss_probability_per_rtt=0.04, stay_bad_probability=0.5)


def test_luck_is_nothing_on_average_and_falls_with_the_losses_met():
    rng, bad, lucks, counts = np.random.default_rng(0), False, [], []
    for _ in range(40):
        states = [bad := bool(draw < TRANSITIONS[bad][1]) for draw in rng.random(4000)]
        # A loss waits for the next packet.
        losses = [(STEP_S * (step + rng.uniform(0, 0.2)), 0) for step in np.flatnonzero(states)]
        run = Period(
            duration_s=4000 * STEP_S, delivered_bytes=[0], links={}, times_s=[0], windows_packets=[[400]], losses=losses
        )
        lucks.append(luck_packets(run, TRANSITIONS, STEP_S, CAP))
        counts.append(len(losses))
    assert abs(np.mean(lucks)) < 3 * np.std(lucks) / np.sqrt(len(lucks))
    assert np.corrcoef(lucks, counts)[0, 1] < -0.7
