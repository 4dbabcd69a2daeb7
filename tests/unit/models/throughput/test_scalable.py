import numpy as np
import pytest

from lossprint import LossprintError
from lossprint import formulas as f
from lossprint.models.loss.play.player import sample_losses
from lossprint.schema.process import Exponential, Fixed, Lognormal, LossProcess, Normal, State

RTT_S, CAP = 0.1, 200


def bursts(clock, quiet, burst, **loss):
    states = State(sojourn=quiet, next=(0, 1)), State(sojourn=burst, next=(1, 0), **loss)
    return LossProcess(clock=clock, states=states)


def played_window(process, rounds=150_000):
    """The mean of the window itself, stepped through one long draw of the process."""
    timed = process.clock == "time"
    losses = iter([*sample_losses(process, rounds * (RTT_S if timed else CAP), seed=1).tolist(), np.inf])
    window, now, due, total = CAP, 0, next(losses), 0
    for _ in range(rounds):
        total += window
        now += RTT_S if timed else window
        window = max(window / 1.01**15, 8) if due < now else min(window * 1.01, CAP)
        while due < now:
            due = next(losses)
    return total / rounds


@pytest.mark.parametrize(
    "process",
    [
        bursts("time", Exponential(mean=5), Exponential(mean=0.3), strike_rate_per_s=12),
        bursts("time", Normal(mean=4, sd=1.5), Fixed(length=0.2), strike_on_entry=True, strike_rate_per_s=15),
        bursts("time", Lognormal(median=1.2, sigma=1), Exponential(mean=0.1), strike_on_entry=True),
        bursts("packets", Exponential(mean=2500), Exponential(mean=150), loss_probability=0.02),
        bursts("packets", Normal(mean=2000, sd=700), Fixed(length=3), loss_probability=1),
    ],
    ids=["mmpp", "regular bursts", "heavy tail", "gilbert-elliott", "regular by packets"],
)
def test_the_chain_follows_a_window_that_plays_the_process(process):
    chain = f.scalable_process_window_packets(process=process, rtt_s=RTT_S, max_window_packets=CAP)
    assert 0.3 * CAP < chain < 0.92 * CAP
    assert chain == pytest.approx(played_window(process), rel=0.04)


@pytest.mark.parametrize("clock", ["time", "packets"])
def test_independent_loss_is_the_same_chain_on_either_clock(clock):
    process = LossProcess.independent(2e-4).model_copy(update={"clock": clock})
    chain = f.scalable_process_window_packets(process=process, rtt_s=RTT_S, max_window_packets=500)
    assert chain == pytest.approx(316.092, abs=0.001)


@pytest.mark.parametrize(("probability", "window"), [(0, 500), (1, 8)])
def test_the_window_rests_at_the_cap_or_at_the_floor(probability, window):
    chain = f.scalable_window_packets(packet_loss_probability=probability, max_window_packets=500)
    assert chain == pytest.approx(window, rel=0.005)


@pytest.mark.parametrize(
    ("formula", "arguments", "complaint"),
    [
        (f.scalable_round_loss_window_packets, {"loss_probability_per_rtt": 0.07}, "collapses"),
        (f.scalable_window_packets, {"packet_loss_probability": 0.1, "min_window_packets": 501}, "below the smallest"),
        (f.scalable_window_packets, {"packet_loss_probability": 0.1, "alpha": 1 + 1e-9}, "too large to solve"),
        (f.scalable_markov_window_packets, {"transitions": [[0.9]], "loss_probabilities_per_rtt": [0]}, "sum to 1"),
    ],
)
def test_what_the_formulas_cannot_answer(formula, arguments, complaint):
    with pytest.raises(LossprintError, match=complaint):
        formula(max_window_packets=500, **arguments)


def test_a_bad_state_that_is_left_too_soon():
    with pytest.raises(LossprintError, match=r"at least 0\.75"):
        f.two_state_transitions(loss_probability_per_rtt=0.8, stay_bad_probability=0.1)
