"""The study as a whole."""

from lossprint.studies.papers.systemic_loss.charts import charts
from lossprint.studies.papers.systemic_loss.claims import claims
from lossprint.studies.papers.systemic_loss.experiment import Experiment


class SystemicLoss(Experiment):
    """The experiment with its claims and its figures."""

    claims = claims
    charts = charts
