import pytest

from lossprint.studies.claims import all_within, judge
from lossprint.studies.measured import Measured


@pytest.mark.parametrize(
    ("figure", "verdict"),
    [
        (Measured(0.5, 0.1), "replicates"),
        (Measured(0.9, 0.1), "too little data"),
        (Measured(1.1, 0.1), "too little data"),
        (Measured(1.2, 0.1), "does not replicate"),
        (Measured(-0.2, 0.1), "does not replicate"),
        (Measured.of([0.5]), "too little data"),
        (Measured.of([]), "too little data"),
    ],
)
def test_the_whole_interval_decides(figure, verdict):
    assert judge("id", "paper", "measure", figure, low=0, high=1).verdict == verdict


def test_one_unsure_gap_keeps_a_claim_open_and_one_sure_miss_ends_it():
    small, unsure, missed = Measured(0.03, 0.001, fell_behind=True), Measured(0.01, 0.1), Measured(-0.05, 0.001)
    claims = [all_within("", "", "", gaps, 0.04) for gaps in ([small], [small, unsure], [small, unsure, missed])]
    assert [(claim.ours.value, claim.verdict) for claim in claims] == [
        (0.03, "replicates"),
        (0.01, "too little data"),
        (-0.05, "does not replicate"),
    ]
    assert all(claim.fell_behind for claim in claims)
