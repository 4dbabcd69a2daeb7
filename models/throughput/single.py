"""One long flow that only loss holds back.

`loss_event_rate` is window reductions per packet sent: all losses within one round trip count once.
`beta` is the fraction of the window that is kept after a loss.
"""

import math

from lossprint.models.throughput.checks import AtLeastOne, Fraction, NonNegative, Positive, checked


def window_to_bps(window_packets: float, mss_bytes: float, rtt_s: float) -> float:
    """The rate of a flow that sends this many segments each round trip."""
    return 8 * mss_bytes * window_packets / rtt_s


@checked
def aimd_window_packets(
    *, loss_event_rate: Fraction, increase_packets_per_rtt: Positive = 1.0, beta: Fraction = 0.5
) -> float:
    """The mean window of any additive-increase, multiplicative-decrease flow under evenly spaced losses."""
    return math.sqrt(increase_packets_per_rtt * (1 + beta) / (2 * (1 - beta) * loss_event_rate))


@checked
def timed_window_packets(
    *,
    rtts_between_loss_events: Positive,
    gap_variation: NonNegative = 0.0,
    increase_packets_per_rtt: Positive = 1.0,
    beta: Fraction = 0.5,
) -> float:
    """The mean window of such a flow when loss events come by the clock, however fast it sends.

    Gaps are independent, and `gap_variation` is their standard deviation over their mean.
    """
    return increase_packets_per_rtt * rtts_between_loss_events * (beta / (1 - beta) + (1 + gap_variation**2) / 2)


@checked
def mathis_bps(
    *, mss_bytes: Positive, rtt_s: Positive, loss_event_rate: Fraction, packets_per_ack: AtLeastOne = 1.0
) -> float:
    """Reno's throughput by Mathis, Semke, Mahdavi and Ott. It holds without timeouts, so below about 1% loss.

    Leave `packets_per_ack` at 1 for a sender that counts bytes, as Linux does, even if ACKs are delayed.
    """
    window = aimd_window_packets(loss_event_rate=loss_event_rate, increase_packets_per_rtt=1 / packets_per_ack)
    return window_to_bps(window, mss_bytes, rtt_s)


@checked
def mathis_rtt_s(
    *, mss_bytes: Positive, target_bps: Positive, loss_event_rate: Fraction, packets_per_ack: AtLeastOne = 1.0
) -> float:
    """The longest round trip at which `mathis_bps` reaches a target."""
    at_one_second = mathis_bps(
        mss_bytes=mss_bytes, rtt_s=1, loss_event_rate=loss_event_rate, packets_per_ack=packets_per_ack
    )
    return at_one_second / target_bps


@checked
def padhye_bps(
    *,
    mss_bytes: Positive,
    rtt_s: Positive,
    loss_event_rate: Fraction,
    rto_s: Positive,
    packets_per_ack: AtLeastOne = 1.0,
    max_window_packets: AtLeastOne | None = None,
    short_form: bool = False,
) -> float:
    """Reno's sending rate by Padhye, Firoiu, Towsley and Kurose, with timeouts and a cap on the window.

    `rto_s` is the first retransmission timeout. `short_form` selects the approximation that TFRC builds on.
    """
    form = _padhye_short if short_form else _padhye_full
    return 8 * mss_bytes * form(loss_event_rate, packets_per_ack, rtt_s, rto_s, max_window_packets or math.inf)


def _padhye_short(p: float, b: float, rtt_s: float, rto_s: float, cap: float) -> float:
    timeouts_s = rto_s * min(1, 3 * math.sqrt(3 * b * p / 8)) * p * (1 + 32 * p**2)
    return min(cap / rtt_s, 1 / (rtt_s * math.sqrt(2 * b * p / 3) + timeouts_s))


def _padhye_full(p: float, b: float, rtt_s: float, rto_s: float, cap: float) -> float:
    def any_lost(packets: float) -> float:
        return -math.expm1(packets * math.log1p(-p))

    u = (2 + b) / (3 * b)
    peak = min(cap, u + math.sqrt(8 * (1 - p) / (3 * b * p) + u**2))
    rounds = b * peak / 2 + 1 if peak < cap else b * peak / 8 + (1 - p) / (p * peak) + 2
    # A window of three or fewer cannot bring three duplicate ACKs, so every loss is a timeout.
    timeout = 1.0 if peak <= 3 else min(1, any_lost(3) * (1 + (1 - p) ** 3 * any_lost(peak - 3)) / any_lost(peak))
    backoff = 1 + sum(2 ** (n - 1) * p**n for n in range(1, 7))
    return float(((1 - p) / p + peak + timeout / (1 - p)) / (rtt_s * rounds + timeout * rto_s * backoff / (1 - p)))


@checked
def cubic_bps(
    *, mss_bytes: Positive, rtt_s: Positive, loss_event_rate: Fraction, c: Positive = 0.4, beta: Fraction = 0.7
) -> float:
    """CUBIC's throughput (RFC 9438), or Reno's where that is more. It holds below about 1% loss."""
    cubic = (c * (3 + beta) / (4 * (1 - beta))) ** 0.25 * (rtt_s / loss_event_rate) ** 0.75
    return window_to_bps(max(cubic, aimd_window_packets(loss_event_rate=loss_event_rate)), mss_bytes, rtt_s)
