"""What a simulation ran on, and how far to trust it."""

from lossprint.base.units import show_seconds
from lossprint.models.export.network import Network
from lossprint.models.loss.file import ModelFile
from lossprint.models.simulation.engines import ENGINES
from lossprint.models.simulation.what_if import Effort
from lossprint.reports.text.network import assumptions
from lossprint.reports.text.numbers import counted


def of_path(file: ModelFile, network: Network) -> list[str]:
    """The link, and what is not known of it or of the model."""
    notes = [f"Path: {network.description}.", *assumptions(network)]
    finding = file.evidence and file.evidence.clock_and_scope
    if finding and not (finding.clock_known and finding.scope_known):
        notes.append(f"A load unlike the measured one may lose more or less than this shows. {finding.text}")
    return notes


def method(effort: Effort, *, model_is_uncertain: bool) -> str:
    """What the figures and their intervals are."""
    runs = f"{counted(effort.repeats, 'run')} of {show_seconds(effort.duration_s)}"
    allowed = " and for the uncertainty of the model's loss rate" if model_is_uncertain else ""
    return (
        f"Each figure is the mean of {runs} in {ENGINES[effort.engine].title}, slow start included. "
        f"Its 90% interval allows for chance{allowed}, but not for what the model leaves out."
    )
