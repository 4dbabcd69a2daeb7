"""What an export says: where its model came from, how near the target comes to it, and what was assumed."""

from collections.abc import Sequence

from lossprint import __version__
from lossprint.models.export.target import Note, Rendering, Source, Substitute
from lossprint.models.loss.file import ModelFile
from lossprint.models.loss.model import Model
from lossprint.models.loss.play.steady import Behaviour
from lossprint.reports.text.model.imitation import FAILS, shortcoming
from lossprint.reports.text.numbers import show

_MAX_NAMED_INPUTS = 3
_FEWEST_BURSTS = 10

_SUBSTITUTES: dict[Substitute, str] = {
    "sample": "one sample of {source.sample_packets:,} packets",
    "schedule": "one schedule of {length}, whose spells last for their time whatever is sent",
    "independent": "independent loss",
    "shells": "nested shells of outages and independent loss",
    "outages": "random outages",
    "gilbert_elliott": "a Gilbert-Elliott chain",
    "fitted mmpp": "the MMPP that was fitted to the same losses",
    "matched mmpp": "an MMPP with the same rate and bursts",
}
_NOTES: dict[Note, str] = {
    "one chain": "The model strikes each flow on its own, but netem treats all flows as one.",
    "one sample": "The model strikes each flow on its own, but the sample acts on all flows together.",
    "sample each flow": "The model strikes each flow on its own, so give each flow a sample with another --seed.",
    "sample ends": "INET replays one sample and loses nothing after its end; --seed and --duration give others.",
    "counts packets": "The model runs by time, but netem counts packets: at twice the rate it loses twice as many.",
    "too fast": (
        "WARNING: the model changes too often for `tc` to follow, so its spells became a chain by packets. That holds "
        "at this packet rate alone: a TCP that backs off stays in a spell far too long. ns2 and ns3 play it by time."
    ),
    "player": "A player in the background changes netem on time. It repeats schedule.csv every {length}.",
    "chain restarts": "Each change of rate puts netem's chain into its good state, which cuts a long burst short.",
    "no spells": (
        "The model's spells take whatever is sent, but an MMPP loses as many however many are sent. So it holds "
        "at that packet rate alone, and has no outages that make TCP time out."
    ),
    "no cycle": "Left out: the cycle. Its losses come at random times.",
    "no order": "Left out: the order of the trace. ns2, ns3 and trace replay it.",
    "no regimes": (
        "Outages have exponential lengths. Left out: their long tail, and any regimes or shallow fades, which become "
        "independent loss."
    ),
    "even cycle": "The cycle keeps its period, and has the same short outage every time. It needs `mm-intermittent`.",
    "spells file": (
        "trace.csv lists only the packets that were sampled at this rate. For other traffic, replay spells.csv: "
        "each packet that is sent between a row's `start` and `end` is lost with its `loss_probability`."
    ),
    "nothing lost": "Nothing was lost in this sample. A longer --duration holds more.",
    "counts time": "The model counts packets, but an MMPP runs by time, so it holds at that packet rate alone.",
    "losses as outages": "Each loss becomes an outage of one packet's time, so faster traffic loses more packets.",
    "one packet rate": "At another packet rate, Mahimahi's loss and the model's move further apart.",
    "rounded delay": "Mahimahi delays by whole milliseconds each way, so the round trip is {rendering.rtt_ms} ms.",
    "time column": "The model's clock is time, so replay the `time` column.",
    "packet column": "The model's clock is packets, so replay the `packet` column.",
    "ns-2's TCP": (
        "The example's Reno is set up like Linux's. In 28 of 29 test settings its throughput was 12% lower to 5% "
        "higher than Linux's, and 31% lower where bursts kept it in timeouts."
    ),
    "ns-3's TCP": (
        "The example's Reno is set up like Linux's. In 26 of 29 test settings its throughput was 13% lower to 9% "
        "higher than Linux's, and up to 33% higher where regular single losses kept its window small."
    ),
}


def statement(file: ModelFile, name: str, chosen: Model, path: Sequence[str], streams: int) -> tuple[str, ...]:
    """The lines that head each exported file."""
    lines = [f"Exported by lossprint {__version__} from {name}.", chosen.description]
    if failure := shortcoming(file, chosen):
        lines.append(f"WARNING: {failure}")
    if chosen.values:
        lines.append(f"Parameters: {', '.join(f'{name} = {value:.6g}' for name, value in chosen.values.items())}.")
    if streams > 1:
        lines.append(f"Scaled for {streams} streams on one link: its quiet periods are {streams} times shorter.")
    if file.evidence:
        inputs = file.provenance.inputs
        more = f" and {len(inputs) - _MAX_NAMED_INPUTS} more" if len(inputs) > _MAX_NAMED_INPUTS else ""
        origin = f" from {', '.join(inputs[:_MAX_NAMED_INPUTS])}{more}" if inputs else ""
        lines.append(f"Fitted to {file.evidence.losses:,} losses in {file.evidence.runs:,} run(s){origin}.")
    else:
        lines.append("The parameters were given, not fitted.")
    return (*lines, *path)


def cautions(file: ModelFile, chosen: Model) -> list[str]:
    """What else weakens the model. The file's advice is on its own model, and that of a failed check is said apart."""
    advice = [line for line in file.advice if not line.startswith(FAILS)]
    lines = advice if chosen is file else [f"Of the file's own model: {line}" for line in advice]
    finding = file.evidence.clock_and_scope if file.evidence else None
    if finding and not (finding.clock_known and finding.scope_known):
        lines.append(" ".join(filter(None, (finding.text, finding.sweep))))
    return lines


def answer(target: str, source: Source, rendering: Rendering, path: Sequence[str], *, knows_packet_rate: bool) -> str:
    """What the target plays, and how to run it."""
    blanks = {
        "source": source,
        "rendering": rendering,
        "length": show(rendering.course.length_s if rendering.course else None, "seconds"),
    }
    if nearest := rendering.nearest:
        guess = "" if knows_packet_rate else " (assumed; set --packet-rate)"
        lines = [
            f"{target} cannot express this model, so it gets {_SUBSTITUTES[nearest.kind].format(**blanks)}.",
            f"At a steady {show(source.packet_rate_per_s)} packets a second{guess}:",
            "",
            *_table(source.behaviour, nearest.behaviour, target),
            "",
        ]
    else:
        lines = [f"{target} plays this model exactly."]
    lines += [_NOTES[note].format(**blanks) for note in rendering.notes]
    needed_s = _FEWEST_BURSTS * source.behaviour.packets_per_burst / source.packet_rate_per_s if nearest else 0
    if nearest and nearest.kind == "sample" and source.duration_s < needed_s:
        lines.append(
            f"WARNING: a sample of {show(source.duration_s, 'seconds')} is too short to show this model. "
            f"For {_FEWEST_BURSTS} bursts, give a --duration of {show(needed_s, 'seconds')}."
        )
    return "\n".join([*lines, *path, f"To run the example, in that folder: {rendering.run}"])


def _table(wanted: Behaviour, played: Behaviour, target: str) -> list[str]:
    rows = [("", "model", target, "off by")]
    figures = (
        ("loss rate", "loss_rate", "percent"),
        ("mean burst size", "mean_burst_size", "number"),
        ("packets for each burst", "packets_per_burst", "number"),
    )
    for label, figure, style in figures if played.loss_rate else figures[:1]:
        ours, theirs = getattr(wanted, figure), getattr(played, figure)
        rows.append((label, show(ours, style), show(theirs, style), f"{theirs / ours - 1:+.1%}"))
    if played.loss_rate:
        ours, theirs = wanted.between_spread, played.between_spread
        rows.append(("gaps between bursts, sd/mean", f"{ours:.2f}", f"{theirs:.2f}", f"{theirs - ours:+.2f}"))
    return ["  {:<30}{:>10}{:>10}{:>10}".format(*row) for row in rows]
