"""TCP throughput formulas. Arguments are keyword-only, and one outside its range raises `LossprintError`.

docs/methods/formulas.md gives each formula with its assumptions.
"""

from lossprint.models.throughput.fairness import fair_share_taken, jain_index, link_utilisation, share_taken
from lossprint.models.throughput.fluid import fluid_fixed_point, fluid_moments, fluid_step, simulate_fluid
from lossprint.models.throughput.parallel import parallel_gain, parallel_mathis_bps
from lossprint.models.throughput.scalable import (
    scalable_approximate_window_packets,
    scalable_k,
    scalable_markov_window_packets,
    scalable_process_window_packets,
    scalable_round_loss_window_packets,
    scalable_window_packets,
    two_state_transitions,
)
from lossprint.models.throughput.single import (
    aimd_window_packets,
    cubic_bps,
    mathis_bps,
    mathis_rtt_s,
    padhye_bps,
    timed_window_packets,
)
from lossprint.models.throughput.sockets import multtcp_beta, multtcp_utilisation, streams_for_utilisation, utilisation

__all__ = [
    "aimd_window_packets",
    "cubic_bps",
    "fair_share_taken",
    "fluid_fixed_point",
    "fluid_moments",
    "fluid_step",
    "jain_index",
    "link_utilisation",
    "mathis_bps",
    "mathis_rtt_s",
    "multtcp_beta",
    "multtcp_utilisation",
    "padhye_bps",
    "parallel_gain",
    "parallel_mathis_bps",
    "scalable_approximate_window_packets",
    "scalable_k",
    "scalable_markov_window_packets",
    "scalable_process_window_packets",
    "scalable_round_loss_window_packets",
    "scalable_window_packets",
    "share_taken",
    "simulate_fluid",
    "streams_for_utilisation",
    "timed_window_packets",
    "two_state_transitions",
    "utilisation",
]
