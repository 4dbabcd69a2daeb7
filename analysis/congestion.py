"""Which losses a filling queue caused, judged by the delay that each lost packet met."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from lossprint.analysis.course import Course

Marks = NDArray[np.bool_]


@dataclass(frozen=True, kw_only=True)
class Congestion:
    congested: list[Marks]
    ceilings_s: list[float]
    evidence: list[str]
    loss_by_queue: list[dict[str, object]]


def find_congestion(courses: Sequence[Course], open_cases: Sequence[Marks]) -> Congestion:
    marks = [
        case & (c.rtt_at_losses - (c.transfer.base_rtt_s or 0) > 0.9 * c.longest_queue_s)
        for c, case in zip(courses, open_cases)
    ]
    return Congestion(congested=marks, ceilings_s=[], evidence=[], loss_by_queue=[])
