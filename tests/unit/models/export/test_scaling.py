import pytest

from lossprint.models.loss.file import build_model
from lossprint.models.loss.play.scaling import scale_for_streams
from lossprint.models.loss.play.shares import loss_rate

RARE_BURSTS = [
    build_model("bernoulli", loss_probability=0.001),
    build_model("poisson", scope="flow", rate_per_s=1),
    build_model("periodic", period_s=2, jitter_s=0.1),
    build_model("gilbert", loss_after_delivery=0.0001, loss_after_loss=0.5),
    build_model("mmpp", rate_1_per_s=0.01, rate_2_per_s=300, switch_1_to_2_per_s=0.1, switch_2_to_1_per_s=100),
    build_model("burst_renewal_lognormal", mean_burst_size=4, within_mean_s=0.01, between_mean_s=20, between_sd_s=6),
]


def test_the_papers_lossless_times_are_divided_and_its_loss_state_is_kept():
    model = build_model("k_state", loss_state_s=0.15, within_mean_s=0.05, lossless_mean_s=5, lossless_sd_s=1.5)
    (lossy, *quiet), (scaled_lossy, *scaled_quiet) = (
        model.process().states,
        scale_for_streams(model.process(), 4).states,
    )
    assert scaled_lossy == lossy
    assert [state.sojourn.length for state in scaled_quiet] == [state.sojourn.length / 4 for state in quiet]


@pytest.mark.parametrize("model", RARE_BURSTS, ids=lambda model: model.family)
def test_in_any_family_four_streams_meet_four_times_the_losses_on_the_link(model):
    scaled = scale_for_streams(model.process(), 4)
    assert scaled.scope == "link"
    assert loss_rate(scaled, 1000) == pytest.approx(4 * loss_rate(model.process(), 1000), rel=0.01)
