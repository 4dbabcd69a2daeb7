"""The studies, by name. A new one is a subclass of `Study` and a line here."""

from lossprint.studies.papers.parallel_sockets.study import ParallelSockets
from lossprint.studies.papers.ring_fairness.study import RingFairness
from lossprint.studies.papers.scalable_tcp import ScalableTcp
from lossprint.studies.papers.systemic_loss.study import SystemicLoss
from lossprint.studies.study import Study

STUDIES: dict[str, type[Study]] = {
    "systemic-loss": SystemicLoss,
    "parallel-sockets": ParallelSockets,
    "ring-fairness": RingFairness,
    "scalable-tcp": ScalableTcp,
}
