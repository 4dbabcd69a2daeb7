"""The congestion controls that lossprint brings, by the names that users type."""

import math
from collections.abc import Callable
from dataclasses import dataclass

from lossprint.base.errors import LossprintError


@dataclass(frozen=True, kw_only=True)
class Scheme:
    """How a window grows and is cut. The defaults are Reno."""

    increase_packets: float = 1.0
    """Added in each round trip without loss."""
    growth: float = 0.0
    """The fraction of the window that is added as well."""
    kept: float = 0.5
    """The fraction of the window that a loss event leaves."""
    min_window_packets: int = 2
    """A loss event cuts no lower. A timeout still restarts from one packet."""
    max_window_packets: int = 2**30
    slow_start: bool = True
    """If off, a flow begins in congestion avoidance at its least window."""
    first_is_reno: bool = False
    """The first connection to fill its window is plain Reno for as long as it lasts."""

    @property
    def fields(self) -> list[int]:
        """As `struct scheme` of scheme.h has them."""
        fractions = [round(value * 2**32) for value in (self.increase_packets, self.growth, self.kept)]
        return [*fractions, self.min_window_packets, self.max_window_packets, +self.slow_start, +self.first_is_reno]


def _fractional(divisor: float, streams: int) -> Scheme:
    return Scheme(increase_packets=1 / (divisor * streams))


def _combined(divisor: float, streams: int) -> Scheme:
    return Scheme(increase_packets=1 / (divisor * streams), first_is_reno=True)


def _multtcp(flows: float, _streams: int) -> Scheme:
    return Scheme(increase_packets=flows, kept=1 - 1 / (2 * flows))


def _scalable(kept: float, _streams: int) -> Scheme:
    return Scheme(increase_packets=0, growth=0.01, kept=kept, min_window_packets=8)


@dataclass(frozen=True)
class _Family:
    build: Callable[[float, int], Scheme]
    number: str
    """What the number after the colon means."""
    default: float
    low: float
    high: float


_FAMILIES = {
    "fractional": _Family(_fractional, "how many times slower than Reno the streams grow together", 1, 1, 1000),
    "combined": _Family(_combined, "the same divisor as for `fractional`", 2, 1, 1000),
    "multtcp": _Family(_multtcp, "how many Reno flows each stream imitates", 2, 1, 1000),
    "scalable": _Family(_scalable, "the fraction of the window that a loss leaves", 0.875, 0.1, 0.99),
}


def is_ours(name: str) -> bool:
    """Whether lossprint has to load this congestion control. Any other name is the kernel's own."""
    return name.partition(":")[0] in _FAMILIES


def parse(name: str, *, streams: int = 1) -> Scheme | None:
    """The scheme for a name such as `fractional` or `multtcp:4`, or None for a name of the kernel's own."""
    word, colon, text = name.partition(":")
    if not (family := _FAMILIES.get(word)):
        return None
    try:
        number = float(text) if colon else family.default
    except ValueError:
        number = math.nan
    if not family.low <= number <= family.high:
        raise LossprintError(
            f"{name!r} is not a congestion control. The number after `{word}:` is {family.number}, "
            f"from {family.low:g} to {family.high:g}, as in {word}:{family.default:g}."
        )
    return family.build(number, streams)
