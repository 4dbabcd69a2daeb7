import numpy as np
import pytest

from lossprint.analysis.diagnosis.diagnose import diagnose
from lossprint.analysis.transfer.timeline import Timeline
from tests.support.synthetic import transfers


@pytest.mark.parametrize(("chance", "least"), [(0.003, 0.9), (0.02, 0.9), (0.1, 0.8)])
def test_independent_loss_earns_its_verdict(chance, least):
    """No path of the calibration loses over 6% at random, so beyond that the verdict is less sure."""
    cause = diagnose([transfers.random_loss(chance)]).cause
    assert cause.probabilities["systemic"] > least
    assert not cause.bursty


def test_so_do_bursts_that_begin_at_random():
    rng, time = np.random.default_rng(1), transfers.paced()
    lost = np.zeros(len(time), dtype=bool)
    for start in rng.integers(len(time), size=40):
        lost[start : start + rng.geometric(1 / 3)] = True
    cause = diagnose([Timeline(transfers.transfer(time, lost))]).cause
    assert (cause.verdict, cause.bursty) == ("systemic", True)


def test_a_few_losses_earn_none():
    cause = diagnose([transfers.random_loss(0.0003)]).cause
    assert 0 < sum(cause.counts.values()) < 5
    assert (cause.verdict, cause.doubt) == ("unknown", "few losses")


def test_it_is_not_what_is_left_when_nothing_can_be_seen():
    cause = diagnose([transfers.random_loss(side="receiver")]).cause
    assert (cause.verdict, cause.doubt, set(cause.probabilities.values())) == ("unknown", "no delay", {0.25})


def test_a_slight_dependence_on_the_queue_does_not_grow_into_proof_with_many_losses():
    time = transfers.paced(300)
    fill = time % 1
    lost = np.random.default_rng(1).random(len(time)) < 0.03 * (0.9 + 0.2 * fill)
    assert diagnose([Timeline(transfers.transfer(time, lost, queue_s=0.03 * fill))]).cause.verdict == "systemic"


def test_random_loss_of_short_answers_is_not_taken_for_a_bucket_of_one_packet():
    """Each answer is two full segments and a short one, so most losses are longer than their bin's mean."""
    rng, answers = np.random.default_rng(1), 10_000
    time = (np.arange(answers)[:, None] * 0.02 + [0.001, 0.0011, 0.0012]).ravel()
    length = np.full((answers, 3), transfers.MSS_BYTES)
    length[:, -1] = rng.integers(100, 1400, answers)
    run = transfers.transfer(time, rng.random(len(time)) < 0.01, length=length.ravel())
    assert diagnose([Timeline(run)]).cause.verdict == "systemic"
