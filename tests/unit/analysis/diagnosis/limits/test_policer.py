from lossprint.analysis.diagnosis.features.available import Available
from lossprint.base.estimate import Estimate
from tests.support.synthetic.rounds import PATH_SEGMENTS, Round, judged, sawtooth

POLICER = Available(Estimate(16e6, 15e6, 17e6), "policer")


def test_its_timeouts_are_its_own():
    assert judged(sawtooth(lost="policer", silent_s=1.5), available=POLICER).shares["policer"] > 0.95


def test_random_loss_at_the_policer_s_rate_is_no_limit():
    rounds = [Round(PATH_SEGMENTS, lost="policer"), *[Round(PATH_SEGMENTS, lost="systemic")] * 40]
    assert judged(rounds, available=POLICER).verdict == "policer"


def test_random_loss_far_below_it_is():
    assert judged([Round(200, lost="policer"), *sawtooth(lost="systemic")], available=POLICER).verdict == "loss"
