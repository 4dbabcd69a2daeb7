"""Quantities as people type and read them. Inside lossprint they are seconds, bits a second and bytes."""

import math
import re

from lossprint.base.errors import LossprintError

_QUANTITY = re.compile(r"\s*(\d+\.?\d*(?:[eE][+-]?\d+)?|\.\d+)\s*([^\d\s]*)\s*")
_NUMBERS_WITH_WORDS = re.compile(r"(\d+(\.\d+)? ?[A-Za-z]+,? ?){1,8}")
_PREFIXES = {"": 1.0, "k": 1e3, "m": 1e6, "g": 1e9, "t": 1e12}
_SECONDS = {"": 1.0, "us": 1e-6, "µs": 1e-6, "ms": 1e-3, "s": 1.0, "m": 60.0, "min": 60.0, "h": 3600.0, "d": 86400.0}
_BITS_PER_S = {p + u: x for p, x in _PREFIXES.items() for u in ("", "b/s", "bps", "bit", "bit/s", "bits/s")}
_BYTES = {p + u: x for p, x in _PREFIXES.items() for u in ("", "b")} | {
    p + "ib": 1024.0**n for n, p in enumerate("kmgt", start=1)
}


class QuantityError(LossprintError, ValueError):
    """A quantity that cannot be read. It is a `ValueError` too, so that pydantic and Typer name the field."""


def _parse(text: str | float, units: dict[str, float], kind: str, examples: str) -> float:
    match = _QUANTITY.fullmatch(str(text))
    if match and (unit := units.get(match[2].lower())) and math.isfinite(value := float(match[1]) * unit):
        return value
    raise QuantityError(f"{str(text)!r} is not {kind}. Write it like {examples}.")


def seconds(text: str | float) -> float:
    """Read a duration such as `40ms`, `2 days` or `1h30m`. A bare number is seconds."""
    words = " ".join(str(text).split())
    if re.fullmatch(r"[^hH]*[\d ]M([ ,\d].*)?", words):
        raise QuantityError(f"{text!r} could be minutes or months. Write it like 6min or 180d.")
    if re.fullmatch(r"\d+:\d+", words):
        raise QuantityError(f"{text!r} could be hours or minutes. Write it like 1h30m or 1m30s.")
    try:
        return _parse(text, _SECONDS, "a duration", "40ms, 30s, 1h30m or 2 days")
    except QuantityError:
        from pytimeparse2 import parse  # It takes longer to load than the rest of a short command.

        # On its own it would take signs, clock times and `nan`, and read `1.2.3s` as 0.
        if _NUMBERS_WITH_WORDS.fullmatch(words) and isinstance(value := parse(words), int | float):
            return float(value)
        raise


def bits_per_second(text: str | float) -> float:
    """Read a rate such as `20Mb/s` or `20M`. A bare number is bits a second."""
    if re.search(r"B(/s|ps)\s*$", str(text)):
        raise QuantityError(f"{text!r} looks like bytes a second. Give rates in bits, like 20Mb/s.")
    return _parse(text, _BITS_PER_S, "a rate", "500kb/s, 20Mb/s or 1Gb/s")


def size_bytes(text: str | float) -> int:
    """Read a size such as `64KiB` or `2GB`. A bare number is bytes."""
    if re.search(r"[KMGT]i?b\s*$", str(text)):
        raise QuantityError(f"{text!r} looks like bits. Give sizes in bytes, like 500MB.")
    return round(_parse(text, _BYTES, "a size", "64KiB, 500MB or 2GB"))


def fraction(text: str | float) -> float:
    """Read a probability such as `0.01` or `1%`."""
    value = _parse(text, {"": 1.0, "%": 0.01}, "a fraction", "0.01 or 1%")
    if value > 1:
        raise QuantityError(f"{text!r} is above 1. Write a fraction like 0.01, or a percentage like 1%.")
    return value


def show_number(value: float) -> str:
    """Three significant digits, without an exponent at everyday sizes."""
    return f"{value:,.0f}" if abs(value) >= 99.95 else f"{value:.3g}"


def _show(value: float, units: list[tuple[float, str]]) -> str:
    size, name = next(((size, name) for size, name in units if abs(value) >= 0.9995 * size), units[-1])
    return f"{show_number(value / size)} {name}"


def show_seconds(value_s: float) -> str:
    """A duration in the unit that suits it."""
    if abs(value_s) >= 600:
        return _show(value_s, [(86400, "d"), (3600, "h"), (60, "min")])
    return _show(value_s, [(1, "s"), (1e-3, "ms"), (1e-6, "µs")]) if value_s else "0 s"


def show_rate(value_bps: float) -> str:
    """A rate in the unit that suits it."""
    return _show(value_bps, [(1e9, "Gb/s"), (1e6, "Mb/s"), (1e3, "kb/s"), (1, "b/s")])


def show_bytes(value_bytes: float) -> str:
    """A size in the decimal unit that suits it."""
    return _show(value_bytes, [(1e12, "TB"), (1e9, "GB"), (1e6, "MB"), (1e3, "kB"), (1, "B")])


def show_percent(value: float) -> str:
    """A fraction as a percentage."""
    return f"{show_number(100 * value)}%"
