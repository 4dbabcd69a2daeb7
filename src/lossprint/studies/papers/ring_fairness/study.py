"""The study as a whole."""

from lossprint.studies.papers.ring_fairness.charts import charts
from lossprint.studies.papers.ring_fairness.claims import claims
from lossprint.studies.papers.ring_fairness.experiment import Experiment


class RingFairness(Experiment):
    """The experiment with its claims and its figures."""

    claims = claims
    charts = charts
