"""A series of nothing but 0 and 1, with a value for every packet."""

import re

import numpy as np

from lossprint.analysis.inputs.source import MAX_ROWS, Source
from lossprint.analysis.inputs.tables.delimited import COMMENT
from lossprint.base.arrays import Mask
from lossprint.base.errors import LossprintError


def bare_series(source: Source) -> Mask | None:
    """The ones in a file of nothing but 0 and 1: a digit a line, a row of them, or run together."""
    body = COMMENT.sub("", source.text).strip()
    if not re.fullmatch(r"[01\s,;\[\]]+", body):
        return None
    # 10 and 11 may be times, and rows of two or three digits may be a table.
    if re.search("[01]{2}", body) and not re.match(r"[01]{20}|0[01]+\s*$", body):
        return None
    if re.match(r"[01](?:[ \t,;]+[01]){1,3}\n", body):
        return None
    digits = np.frombuffer(body.encode(), dtype=np.uint8)
    ones: Mask = digits[(digits == ord("0")) | (digits == ord("1"))] == ord("1")
    if len(ones) > MAX_ROWS:
        raise source.too_many_rows()
    return ones if len(ones) else None


def losses_among(ones: Mask, source: Source, where: str = "") -> Mask:
    """Where no name says what 1 means, it means a loss, unless that would make most packets lost."""
    if source.hints.lost is None and 2 * ones.sum() > len(ones):
        raise LossprintError(
            f"{source.name} has more ones than zeros{where}, so 1 may mean that a packet arrived. "
            "Say --lost 0 or --lost 1."
        )
    return ~ones if source.hints.lost == 0 else ones
