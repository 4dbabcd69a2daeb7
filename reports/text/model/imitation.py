"""How a model's samples compare with what was measured, and the warning when they do not."""

from collections.abc import Sequence

from lossprint.models.loss.file import ModelFile
from lossprint.models.loss.model import Model
from lossprint.models.loss.select.imitation import FEC_DATA, FEC_REPAIR
from lossprint.reports.text.numbers import listed, show
from lossprint.schema.model import Imitated

FAILS = "This model does not reproduce what was measured"

_TITLES = {
    "loss_rate": ("loss rate", "percent"),
    "mean_run": ("mean run of losses", "number"),
    "lone_share": ("share of runs that are one loss", "percent"),
    "longest_run": ("longest run of losses", "count"),
    "loss_after_fec": (f"loss after {FEC_DATA}+{FEC_REPAIR} FEC", "percent"),
}
_MOST_NAMED = 3


def title(figure: str) -> str:
    """A figure's name in a sentence."""
    return _TITLES[figure][0] if figure in _TITLES else f"dispersion over {int(figure.rpartition('_')[2]):,} packets"


def style(figure: str) -> str:
    """How to show its values."""
    return _TITLES[figure][1] if figure in _TITLES else "number"


def misses(figures: Sequence[Imitated]) -> str:
    """As in `its loss rate is 3.6% for a measured 1%`."""
    missed = [each for each in figures if not each.agrees]
    named = [
        f"its {title(each.figure)} is {show(each.simulated, style(each.figure))} "
        f"for a measured {show(each.measured, style(each.figure))}"
        for each in missed[:_MOST_NAMED]
    ]
    more = len(missed) - len(named)
    return listed(named + [f"{more} more of the figures {'is' if more == 1 else 'are'} off"] * (more > 0))


def shortcoming(file: ModelFile, model: Model | None = None) -> str | None:
    """The warning on the file's own model, or on another that it holds, if that failed its check."""
    model, evidence = model or file, file.evidence
    row = next((row for row in evidence.ranking if row.family == model.family), None) if evidence else None
    if not evidence or not row or row.reproduces is not False or (model is file and file.is_edited):
        return None
    if evidence.imitation and row.verdict == "chosen":
        how = misses(evidence.imitation)
    elif row.misses:
        how = f"it misses the {listed([title(figure) for figure in row.misses])}"
    elif row.traits and evidence.traits:
        pairs = {
            "loss rate": (row.traits.rate, evidence.traits.rate),
            "burst size": (row.traits.mean_burst_size, evidence.traits.mean_burst_size),
            "dispersion": (row.traits.dispersion, evidence.traits.dispersion),
        }
        ratios = [f"{show(ours / real)} times the {name}" for name, (ours, real) in pairs.items() if ours and real]
        how = f"played over the same runs, it gives {listed(ratios)}"
    else:
        how = "it misses the loss rate, burst size or dispersion"
    better = [other.family for other in evidence.ranking if other.reproduces and other.verdict == "chosen"]
    remedy = (
        f"The file's own {better[0]} model does."
        if better
        else "The path may have changed, or lose in a way that this family does not describe. "
        "Measure longer, or play the trace itself with --family replay."
    )
    return f"{FAILS}: {how}. {remedy}"
