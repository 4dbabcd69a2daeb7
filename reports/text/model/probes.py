"""The verdict on a model that was held against probes or series."""

from lossprint.base.units import show_percent
from lossprint.models.simulation.probes import MUST_PASS
from lossprint.reports.text.model.imitation import style, title
from lossprint.reports.text.numbers import counted, listed, show, show_estimate
from lossprint.schema.summary.replay import Replay

ALL_FITTED = "The model was fitted to these very probes, so they show how well it fits, and not how well it predicts."

_MOST_NAMED = 3


def packets(count: int, rate_per_s: float | None) -> str:
    """What was sent."""
    return counted(count, "packet") + (f", {show(rate_per_s)} a second" if rate_per_s else "")


def put_into_words(replay: Replay) -> None:
    """Fill in the titles and sentences."""
    (row,) = replay.loads
    row.title = "Probes"
    for name, figure in row.figures.items():
        figure.title = title(name)
    margin = show_percent(row.figures["loss_rate"].margin)
    if replay.verdict == "pass":
        replay.answer = (
            f"The model passes against these probes: its {listed([title(name) for name in MUST_PASS])} are within "
            f"{margin} of the measured, and no other figure is clearly off."
        )
    elif replay.verdict == "fail":
        failures = [
            f"its {each.title} is {show(each.replayed, style(name))} for a measured {show(each.measured, style(name))}"
            for name, each in row.figures.items()
            if each.verdict == "fail"
        ]
        replay.answer = f"The model fails against these probes: {listed(failures[:_MOST_NAMED])}."
    else:
        rate = row.figures["loss_rate"]
        replay.answer = (
            "There is too little data to pass or fail the model: its samples of this length lose "
            f"{show_estimate(rate.replayed, 'percent')}, for a measured {show(rate.measured, 'percent')}, and vary too "
            f"much to be shown within {margin} of the measured figures or beyond."
        )
    if ALL_FITTED in replay.notes:
        replay.answer += " It was fitted to them, so that is no test of what it predicts."
    outcomes = {"pass": "passes", "fail": "fails", "too little data": "gets no verdict"}
    beside = (
        f"Bernoulli loss of the same rate {outcomes[replay.bernoulli_verdict]}." if replay.bernoulli_verdict else ""
    )
    replay.details = " ".join(filter(None, ("Probe for longer." * (replay.verdict == "too little data"), beside)))
