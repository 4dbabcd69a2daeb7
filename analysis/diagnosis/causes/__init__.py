"""One module for each mechanism that drops packets. A new one is a file, a line here, and a new calibration.

Each has `evidence`, a few figures of how well it explains the path's losses, and `marks`, a few figures for each lost
packet. What the figures are worth against the other causes' is learnt, and kept in calibration.json.
"""

from typing import Protocol

from lossprint.analysis.diagnosis.causes import congestion, outage, policer, random_loss
from lossprint.analysis.diagnosis.features.loss.view import View
from lossprint.base.arrays import Floats
from lossprint.schema.summary.path import Mechanism


class Judge(Protocol):
    """What a cause's module offers."""

    def evidence(self, view: View) -> dict[str, float]:
        """For the path as a whole."""

    def marks(self, view: View) -> dict[str, Floats]:
        """With an entry for each lost row of the packets."""


CAUSES: dict[Mechanism, Judge] = {
    "systemic": random_loss,
    "congestion": congestion,
    "policer": policer,
    "outage": outage,
}
