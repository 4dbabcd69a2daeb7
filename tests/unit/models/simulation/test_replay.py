"""How many replays are run, on an engine that only draws numbers."""

import itertools
import math
from contextlib import nullcontext

import pytest

from lossprint.models.export.network import Network
from lossprint.models.simulation.compare import overall_verdict
from lossprint.models.simulation.engine import Engine
from lossprint.models.simulation.engines import ENGINES
from lossprint.models.simulation.outcome import Outcome
from lossprint.models.simulation.replay import MeasuredRun, replay
from lossprint.schema.process import LossProcess
from lossprint.schema.settings import Setting


def drawn(number, goodput_bps, spread):
    """Steps of the golden ratio scatter evenly, so that no run of luck decides."""
    return Outcome.of_transfer(8, goodput_bps * math.exp(spread * (2 * (number * 0.618034 % 1) - 1)))


def replayed(monkeypatch, *, goodput_bps=1e5, measured=(20, 0.02), is_cheap=True, reference_bps=None, **options):
    """The verdict, and the number of all replays, which scatter widely. Beside a reference, the model's do not."""
    numbers = itertools.count()
    process, reference = LossProcess.independent(0.01), [LossProcess.independent(0.02)] * bool(reference_bps)

    def run(trial):
        own = trial.loss == process
        return drawn(next(numbers), goodput_bps if own else reference_bps, 0.02 if own and reference_bps else 0.6)

    class Drawing(Engine):
        title, cheap = "a test", is_cheap

        def check(self, _trials):
            pass

        def prepare(self, _trials, _stop):
            return nullcontext(run)

    monkeypatch.setitem(ENGINES, "virtual", Drawing())
    count, spread = measured
    runs = [MeasuredRun(Setting(), drawn(number, 1e5, spread)) for number in range(count)]
    network, processes = Network(capacity_bps=1e6, rtt_s=0.05), [process, *reference]
    (row,) = replay(processes, runs, engine="virtual", network=network, threshold_s=0.05, margin=0.2, **options)
    return overall_verdict([row.figures]), next(numbers)


@pytest.mark.parametrize(("goodput_bps", "verdict"), [(1e5, "pass"), (1.4e5, "fail")])
def test_a_cheap_engine_doubles_the_replays_until_the_verdict_is_clear(goodput_bps, verdict, monkeypatch):
    found, count = replayed(monkeypatch, goodput_bps=goodput_bps)
    assert (found, count in (40, 80, 160)) == (verdict, True)


def test_it_gives_up_on_an_error_that_lies_at_the_margin(monkeypatch):
    assert replayed(monkeypatch, goodput_bps=1.2e5) == ("too little data", 320)


@pytest.mark.parametrize(
    ("options", "count"), [({"is_cheap": False}, 20), ({"repeats": 7}, 7), ({"measured": (4, 0.02)}, 10)], ids=str
)
def test_no_more_are_run_if_they_cost_or_were_counted_or_could_not_help(options, count, monkeypatch):
    assert replayed(monkeypatch, **options) == ("too little data", count)


def test_the_reference_is_not_doubled_once_the_model_has_its_verdict(monkeypatch):
    assert replayed(monkeypatch, reference_bps=1.2e5) == ("pass", 2 * 20)
