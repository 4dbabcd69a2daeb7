"""The study as a whole."""

from lossprint.studies.papers.parallel_sockets.charts import charts
from lossprint.studies.papers.parallel_sockets.claims import claims
from lossprint.studies.papers.parallel_sockets.experiment import Experiment


class ParallelSockets(Experiment):
    """The experiment with its claims and its figures."""

    claims = claims
    charts = charts
