"""The formulas against values that were computed independently of this code."""

import json
from pathlib import Path

import pytest

from lossprint import formulas as f
from lossprint.models.throughput.scalable import levels

CASES = json.loads(Path(__file__).with_name("reference_values.json").read_text())

# With one bit in a segment, bits a second are packets a second.
ONE_BIT = 1 / 8

RENAMED = {
    "flows": "streams",
    "cubic_c": "c",
    "target_utilisation": "target",
    "min_window": "min_window_packets",
    "max_window": "max_window_packets",
    "mean_rtts_between_loss_events": "rtts_between_loss_events",
    "gap_coefficient_of_variation": "gap_variation",
    "mean_loss_probability_per_rtt": "loss_probability_per_rtt",
    "rates_before_cut": "rates",
    "cut_flow_index": "cut_flow",
    "increase_per_s": "slopes_per_s",
}


def markov(loss_probability_per_rtt, stay_bad_probability, **rest):
    transitions = f.two_state_transitions(
        loss_probability_per_rtt=loss_probability_per_rtt, stay_bad_probability=stay_bad_probability
    )
    return f.scalable_markov_window_packets(transitions=transitions, loss_probabilities_per_rtt=[0, 1], **rest)


# The first prefix that matches a case's name gives its formula.
FORMULAS = {
    "mathis_rtt": f.mathis_rtt_s,
    "mathis": f.mathis_bps,
    "aimd": f.aimd_window_packets,
    "parallel_mathis": f.parallel_mathis_bps,
    "fractional_gain": lambda **x: f.parallel_gain(scheme="fractional", **x),
    "combined_gain_time": lambda **x: f.parallel_gain(scheme="combined", clock="time", **x),
    "combined_gain": lambda **x: f.parallel_gain(scheme="combined", **x),
    "time_driven": f.timed_window_packets,
    "padhye_full": lambda **x: f.padhye_bps(mss_bytes=ONE_BIT, **x),
    "padhye_approx": lambda **x: f.padhye_bps(mss_bytes=ONE_BIT, short_form=True, **x),
    "cubic": lambda **x: f.cubic_bps(mss_bytes=ONE_BIT, **x) * x["rtt_s"],
    "utilisation_one": f.utilisation,
    "utilisation_synchronised": lambda **x: f.utilisation(synchronized=True, **x),
    "flows_for": f.streams_for_utilisation,
    "time_to_next": lambda **x: f.fluid_step(**x).duration_s,
    "largest_rate_one_step": lambda **x: f.fluid_step(cut_flow=0, **x).rates,
    "largest_rate_fixed": lambda **x: f.fluid_fixed_point(policy="largest-rate", **x),
    "beatdown": lambda **x: f.fluid_fixed_point(policy="beatdown", **x),
    "flow_second": lambda streams, **x: f.fluid_moments(**x).flow_second_moments[0],
    "aggregate_second": lambda streams, **x: f.fluid_moments(**x).aggregate_second_moment,
    "multtcp_decrease": f.multtcp_beta,
    "multtcp_utilisation": f.multtcp_utilisation,
    "multtcp_worst": lambda **x: f.multtcp_utilisation(**x) / f.utilisation(**x),
    "multtcp_matching": lambda **x: f.multtcp_beta(matched=True, **x),
    "scalable_k": f.scalable_k,
    "scalable_levels": lambda **x: levels(x["min_window_packets"], x["max_window_packets"], x["alpha"]),
    "scalable_iid": f.scalable_round_loss_window_packets,
    "scalable_approx": f.scalable_approximate_window_packets,
    "scalable_unbounded": f.scalable_approximate_window_packets,
    "scalable_exact": f.scalable_window_packets,
    "scalable_markov": markov,
    "two_state": lambda **x: f.two_state_transitions(**x)[0][0],
}


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_reference_value(case):
    formula = next(formula for prefix, formula in FORMULAS.items() if case["name"].startswith(prefix))
    inputs = {RENAMED.get(name, name): value for name, value in case["inputs"].items()}
    assert inputs.pop("capacity", 1) == 1
    assert formula(**inputs) == pytest.approx(case["value"], abs=case["tolerance"], rel=0)
