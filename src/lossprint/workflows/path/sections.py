"""The parts of summary.json that only gather what other layers found."""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np

from lossprint import __version__
from lossprint.analysis.bursts.grouping import Bursts, axes, find_threshold, split
from lossprint.analysis.bursts.rates import counted_rate
from lossprint.analysis.inputs.trace import LossTrace, Unit
from lossprint.analysis.stats import intervals
from lossprint.analysis.transfer.timeline import Timeline
from lossprint.base.estimate import Estimate
from lossprint.base.units import show_seconds
from lossprint.models.loss.file import ModelFile
from lossprint.workflows.path.inputs import PathData

_COUNTERS = (
    "retransmissions",
    "needless_retransmissions",
    "timeouts",
    "reordered",
    "duplicates",
    "ecn_marks",
    "capture_missed",
)
_MAX_WARNINGS = 30


def losses_section(traces: Sequence[LossTrace], bursts: Bursts, timelines: Sequence[Timeline]) -> dict[str, object]:
    """Counts and rates. Their intervals allow for `bursts`, which are by time."""
    count = sum(trace.count for trace in traces)
    if not axes(traces, "time"):
        bursts = split(traces, "packets", find_threshold(traces, "packets").value)

    def exposure(unit: Unit) -> float | None:
        return sum(axis.exposure for axis in found) if (found := axes(traces, unit)) else None

    segments = exposure("packets")
    events = sum(len(timeline.loss_events) for timeline in timelines)
    return {
        "count": count if traces else Estimate.unknown("nothing was captured"),
        "segments": None if segments is None else round(segments),
        "rate": counted_rate(traces, "packets", bursts),
        "watched_s": exposure("time"),
        "per_s": counted_rate(traces, "time", bursts),
        "events": events if timelines else None,
        "event_rate": intervals.share(events, segments or 0) if timelines else Estimate.unknown("it needs a capture"),
    } | {
        name: int(sum(timeline.transfer.flows[name].sum() for timeline in timelines)) if timelines else None
        for name in _COUNTERS
    }


def model_section(model: ModelFile, left_out: str | None) -> dict[str, object]:
    """What the page shows of model.json."""
    evidence = model.evidence
    return {
        "family": model.family,
        "clock": model.clock,
        "scope": model.scope if model.family else None,
        "description": model.description,
        "left_out": left_out,
        "parameters": [
            {"name": name, "value": value, "meaning": model.meanings[name].meaning}
            for name, value in model.parameters.items()
        ],
        "summary": model.summary,
        "clock_and_scope": evidence and evidence.clock_and_scope,
        "traits": evidence and evidence.traits,
        "ranking": evidence.ranking if evidence else [],
        "mmpp": model.mmpp and model.mmpp.model_dump(include={"unit", "generator", "rates"}),
        "advice": model.advice,
    }


def warnings_section(data: PathData, timelines: Sequence[Timeline]) -> list[str]:
    """Each warning once, the commonest first."""
    found = list(data.warnings)
    for timeline in timelines:
        tcp, ping = timeline.transfer.base_rtt_s, timeline.transfer.conditions.ping_rtt_s
        if tcp and ping and tcp < 0.5 * ping and ping - tcp > 0.005:
            found.append(
                f"TCP's round trip ({show_seconds(tcp)}) is far below ping's ({show_seconds(ping)}): a proxy has "
                "probably split the connection, and these results describe only the path as far as that proxy."
            )
            break
    if data.transfers and data.uncaptured:
        found.append(f"{len(data.uncaptured)} of the runs have no capture, and add only their throughput.")
    bases = [base for timeline in timelines if (base := timeline.transfer.base_rtt_s)]
    if len(bases) > 1 and np.quantile(bases, 0.9) > 1.5 * min(bases) + 0.005:
        found.append("The shortest round trip differs by half between runs. If the route changed, analyze them apart.")
    examples: dict[str, str] = {}  # Warnings that differ only in their figures are one warning.
    counted = Counter(
        examples.setdefault(re.sub(r"(?<![\w.-])\d[\d.,]*", "", text), text) for text in found
    ).most_common()
    lines = [text if times == 1 else f"{text} (Seen in {times} runs.)" for text, times in counted[:_MAX_WARNINGS]]
    return lines + (
        [f"There are {len(counted) - len(lines)} more warnings, in the runs' own files."]
        if len(counted) > len(lines)
        else []
    )


def provenance_section(
    data: PathData, *, inputs: Sequence[str], runs: int, held_out: Sequence[str], seed: int
) -> dict[str, object]:
    """Where the data came from."""
    spans = [transfer.span for transfer in data.transfers] or [(record.start, record.end) for record in data.records]
    latest = {"sender": data.records[-1].sender, "receiver": data.records[-1].receiver} if data.records else {}
    places = {"sender": "the sender", "receiver": "the receiver", "middle": "a point between", "both": "both ends"}
    sides = {str(side) for transfer in data.transfers for side in transfer.main_flows["side"]}
    return {
        "lossprint_version": __version__,
        "inputs": inputs,
        "runs": runs,
        "held_out": held_out,
        "start": min((start for start, _ in spans), default=None),
        "end": max((end for _, end in spans), default=None),
        "captured_at": [words for side, words in places.items() if side in sides],
        "hosts": [
            {
                "role": role,
                "name": end.host,
                "kernel": end.facts and end.facts.kernel,
                "iperf": end.facts and (end.facts.programs.get("iperf3") or end.facts.programs.get("iperf")),
            }
            for role, end in latest.items()
        ],
        "seed": seed,
    }
