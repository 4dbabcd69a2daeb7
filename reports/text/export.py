"""What an export says: where its model came from, how near the target comes to it, and what was assumed."""

from lossprint import __version__
from lossprint.models.export.network import Network
from lossprint.models.export.target import Note, Rendering, Source, Substitute
from lossprint.models.loss.file import ModelFile
from lossprint.models.loss.model import Model
from lossprint.models.loss.play.steady import Behaviour
from lossprint.reports.text.model.imitation import shortcoming
from lossprint.reports.text.network import assumptions
from lossprint.reports.text.numbers import show

_MAX_NAMED_INPUTS = 3

_SUBSTITUTES: dict[Substitute, str] = {
    "sample": "one sample of {source.sample_packets:,} packets",
    "independent": "independent loss",
    "outages": "random outages",
    "gilbert_elliott": "a Gilbert-Elliott chain",
    "fitted mmpp": "the MMPP that was fitted to the same losses",
    "matched mmpp": "an MMPP with the same rate and bursts",
}
_NOTES: dict[Note, str] = {
    "one chain": "The model strikes each flow on its own, but netem has one chain for all flows.",
    "one sample": "The model strikes each flow on its own, but the sample acts on all flows together.",
    "sample each flow": "The model strikes each flow on its own, so give each flow a sample with another --seed.",
    "sample ends": "INET replays one sample and loses nothing after its end; --seed and --duration give others.",
    "counts packets": "The model runs by time, but netem counts packets: at twice the rate it loses twice as many.",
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


def statement(file: ModelFile, name: str, chosen: Model, network: Network, streams: int) -> tuple[str, ...]:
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
    return (*lines, f"Path: {network.description}.")


def answer(target: str, source: Source, rendering: Rendering) -> str:
    """What the target plays, and how to run it."""
    if nearest := rendering.nearest:
        lines = [
            f"{target} cannot express this model, so it gets {_SUBSTITUTES[nearest.kind].format(source=source)}.",
            f"At a steady {show(source.packet_rate_per_s)} packets a second:",
            "",
            *_table(source.behaviour, nearest.behaviour, target),
            "",
        ]
    else:
        lines = [f"{target} plays this model exactly."]
    lines += [_NOTES[note].format(rendering=rendering) for note in rendering.notes]
    assumed = assumptions(source.network) if rendering.has_link else ()
    return "\n".join([*lines, *assumed, f"To run the example, in that folder: {rendering.run}"])


def _table(wanted: Behaviour, played: Behaviour, target: str) -> list[str]:
    rows = [("", "model", target, "off by")]
    for label, figure, style in (
        ("loss rate", "loss_rate", "percent"),
        ("mean burst size", "mean_burst_size", "number"),
        ("packets for each burst", "packets_per_burst", "number"),
    ):
        ours, theirs = getattr(wanted, figure), getattr(played, figure)
        rows.append((label, show(ours, style), show(theirs, style), f"{theirs / ours - 1:+.1%}"))
    ours, theirs = wanted.between_spread, played.between_spread
    rows.append(("gaps between bursts, sd/mean", f"{ours:.2f}", f"{theirs:.2f}", f"{theirs - ours:+.2f}"))
    return ["  {:<30}{:>10}{:>10}{:>10}".format(*row) for row in rows]
