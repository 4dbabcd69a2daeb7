import pytest

from lossprint import LossprintError
from lossprint import formulas as f

POLICIES = ["rate-independent", "rate-proportional", "largest-rate", "beatdown"]


@pytest.mark.parametrize("policy", POLICIES)
def test_utilisation_does_not_depend_on_the_policy(policy):
    simulated = f.simulate_fluid(streams=4, policy=policy, beta=0.7, events=30_000)
    assert simulated.utilisation == pytest.approx(f.utilisation(streams=4, beta=0.7), abs=5e-4)


@pytest.mark.parametrize("policy", POLICIES)
def test_exact_moments_agree_with_simulation_at_another_beta(policy):
    exact = f.fluid_moments(policy=policy, beta=0.3)
    simulated = f.simulate_fluid(streams=2, policy=policy, beta=0.3, events=30_000)
    assert exact.utilisation == pytest.approx(f.utilisation(streams=2, beta=0.3))
    assert sum(simulated.flow_second_moments) == pytest.approx(sum(exact.flow_second_moments), abs=2e-3)
    assert simulated.aggregate_second_moment == pytest.approx(exact.aggregate_second_moment, abs=1e-3)


def test_a_biased_policy_moves_the_shares_but_not_their_sum():
    biased = f.simulate_fluid(streams=4, policy="rate-independent", weights=[1, 1, 7, 7], events=30_000)
    assert biased.mean_rates[0] > 4 * biased.mean_rates[3]
    assert biased.utilisation == pytest.approx(12 / 13, abs=1e-3)


@pytest.mark.parametrize(
    ("policy", "expected"), [("rate-independent", 0.843), ("rate-proportional", 0.880), ("largest-rate", 0.919)]
)
def test_the_policy_matters_when_the_flows_differ(policy, expected):
    unequal = f.simulate_fluid(streams=4, policy=policy, slopes_per_s=[1, 0.1, 0.1, 0.1], events=30_000)
    assert unequal.utilisation == pytest.approx(expected, abs=3e-3)


def test_cutting_the_largest_flow_leads_to_the_fixed_point():
    rates = (0.9, 0.06, 0.04)
    for _ in range(200):
        rates = f.fluid_step(rates=rates, cut_flow=rates.index(max(rates))).rates
    assert sorted(rates, reverse=True) == pytest.approx(f.fluid_fixed_point(streams=3, policy="largest-rate"))


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ({"streams": 1, "policy": "beatdown"}, "at least 2 streams"),
        ({"streams": 3, "policy": "rate-independent", "weights": [1, 2]}, "2 values for 3 flows"),
        ({"streams": 2, "policy": "largest-rate", "weights": [1, 2]}, "takes no weights"),
    ],
)
def test_arguments_that_do_not_fit_together(arguments, complaint):
    with pytest.raises(LossprintError, match=complaint):
        f.simulate_fluid(**arguments)
