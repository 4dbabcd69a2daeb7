"""Measures how far the advice's forecasts are off, and rewrites the file that gives them their intervals.

usage: python -m benchmarks.support.virtual_paths.advice FOLDER [--paths N] [--jobs N]

Each drawn path is analyzed. If a stream count is advised that was not measured, the path is run again with it.
"""

import argparse
import json
import math
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.support.virtual_paths import corpus
from benchmarks.support.virtual_paths.draw import draw
from lossprint.analysis.diagnosis.diagnose import diagnose
from lossprint.analysis.diagnosis.limits.judge import find_limits
from lossprint.analysis.transfer.steady import steady_state
from lossprint.analysis.transfer.synchronization import synchronization
from lossprint.analysis.transfer.timeline import Timeline
from lossprint.base.estimate import CONFIDENCE
from lossprint.base.files import write_json
from lossprint.collectors.lab.virtual_time.run import playing
from lossprint.models.throughput.advice import ERRORS_FILE, choose
from lossprint.models.throughput.against_runs import Diagnosed, summarize_throughput
from lossprint.workflows.path.inputs import load_transfers

_MOST_PACKETS = 40_000
_FEWEST_ROUNDS = 150
_SLOW_START = 0.2  # Of the second run, which is left out as slow start is left out of the forecast.


def _goodput_bps(case: corpus.Case, streams: int, forecast_bps: float) -> float:
    """A fast run is cut short, so that none has many more packets than another."""
    stored = case.folder / "advised" / f"{case.seed}-{streams}.json"
    if not stored.exists():
        scenario, facts = draw(case.seed)
        enough_s = max(_MOST_PACKETS * 8 * facts["mtu"] / forecast_bps, _FEWEST_ROUNDS * facts["rtt_s"])
        duration_s = min(scenario.duration_s, enough_s)
        own = [replace(scenario.streams[0], start_s=0.001 * number) for number in range(streams)]
        changes = {"duration_s": duration_s, "readings_s": (_SLOW_START * duration_s,), "captured": ()}
        with playing(replace(scenario, streams=(*own, *scenario.streams[facts["streams"] :]), **changes)) as played:
            first, last = (sum(flow.received_bytes for flow in reading[:streams]) for reading in played.flows)
        stored.parent.mkdir(exist_ok=True)
        write_json(stored, 8 * (last - first) / (1 - _SLOW_START) / duration_s)
    return float(json.loads(stored.read_text()))


def outcome(case: corpus.Case) -> dict[str, float | str] | None:
    """The kind of forecast, and what the advised streams got over it. None if nothing was forecast."""
    timelines = [Timeline(transfer) for transfer in load_transfers(case.capture)]
    diagnosis = diagnose(timelines)
    limits = find_limits(timelines, diagnosis)
    path = Diagnosed(diagnosis.bottleneck, diagnosis.cause, synchronization(timelines), limits.summary())
    runs = [steady_state(run.timeline, None, run.verdict, run.idle_share) for run in limits.runs]
    if not (sweep := summarize_throughput(runs, path).sweep):
        return None
    choice = choose(sweep, path)
    if any(run.streams == choice.streams for run in sweep):
        return None
    # The streams that ran side by side are those to multiply, however many connections they opened.
    streams = max(round(choice.streams * case.facts["streams"] / sweep[0].streams), 1)
    return {"kind": choice.kind, "ratio": _goodput_bps(case, streams, choice.forecast_bps) / choice.forecast_bps}


def interval(ratios: pd.Series) -> dict[str, float]:
    """The ranks between which one more ratio falls nine times in ten. With fewer than 19, the extremes."""
    ordered = np.sort(ratios)
    rank = max(math.floor((len(ordered) + 1) * (1 - CONFIDENCE) / 2 + 1e-9), 1)
    figures = {"low": ordered[rank - 1], "median": np.median(ordered), "high": ordered[-rank]}
    return {name: round(float(value), 3) for name, value in figures.items()} | {"paths": len(ordered)}


def held_out_coverage(ratios: pd.Series) -> int:
    """How many ratios lie in the interval made of the other half."""
    halves = ratios.iloc[::2], ratios.iloc[1::2]
    made = map(interval, reversed(halves))
    return sum(half.between(other["low"], other["high"]).sum() for half, other in zip(halves, made, strict=True))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--paths", type=int, default=1000)
    parser.add_argument("--jobs", type=int)
    given = parser.parse_args()
    outcomes = corpus.each(outcome, given.folder, corpus.CALIBRATION[: given.paths], jobs=given.jobs)
    by_kind = dict(iter(pd.DataFrame(filter(None, outcomes)).groupby("kind")["ratio"]))
    write_json(ERRORS_FILE, {kind: interval(ratios) for kind, ratios in by_kind.items()})
    for kind, ratios in by_kind.items():
        print(f"{kind}: {interval(ratios)}; held out, it covers {held_out_coverage(ratios)} of {len(ratios)}")


if __name__ == "__main__":
    main()
