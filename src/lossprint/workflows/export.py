"""Writes a loss model in the form that a simulator or emulator takes."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from lossprint.base.errors import LossprintError, warn
from lossprint.base.files import shown, write_text
from lossprint.base.names import one_of, spelt
from lossprint.models.export.network import network_of
from lossprint.models.export.render import render
from lossprint.models.export.target import Source
from lossprint.models.export.targets import TARGETS
from lossprint.models.loss.file import ModelFile, load_model
from lossprint.models.loss.model import Model
from lossprint.models.loss.play.scaling import scale_for_streams
from lossprint.reports.text import export as words
from lossprint.reports.text.model.imitation import shortcoming
from lossprint.reports.text.network import exported_path, exported_variation

VARIANTS = ("chosen", "mmpp", "six_state", "six_state_published")
"""The models that one file holds."""

_MAX_STREAMS = 10_000


@dataclass(frozen=True, kw_only=True)
class Export:
    """What `export` wrote."""

    target: str
    files: tuple[Path, ...]
    run: str
    """The command that runs the example, from the folder of the files."""
    exact: bool
    """Whether the target plays the model itself. If not, it plays the nearest thing that it can."""
    loss_rate_error: float
    burst_size_error: float
    """What the target plays over what the model does, less one, under traffic of `packet_rate_per_s`."""
    packet_rate_per_s: float
    answer: str
    """All of this in words, with what was assumed."""


def export(
    model: Path | str | ModelFile,
    *,
    to: str,
    out: Path | str,
    use: str = "chosen",
    scale_streams: int = 1,
    rate_bps: float | None = None,
    rtt_s: float | None = None,
    queue_packets: int | None = None,
    packet_rate_per_s: float | None = None,
    duration_s: float = 600.0,
    seed: int = 0,
) -> Export:
    """Write a model, with an example that runs it, into the folder `out`.

    `to` is ns2, ns3, netem, mininet, mahimahi, inet, trace or matrices. `use` picks among the file's models, and
    `scale_streams` shortens the quiet periods for so many streams on one link, as Hacker et al. do. The rate, RTT and
    queue replace the file's. `packet_rate_per_s` is the traffic that is assumed where time must become packets.
    `duration_s` and `seed` pick the sample for the targets that take a list of losses or a schedule.
    """
    to, use = one_of("target", to, TARGETS), spelt(use, VARIANTS)
    _check_range("The number of streams", scale_streams, 1, _MAX_STREAMS)
    _check_range("The duration in seconds", duration_s, 1e-3, 1e9)
    _check_range("The seed", seed, 0, 2**63)
    file, name = open_model(model)
    chosen = variant(file, use)
    process = chosen.process() if scale_streams == 1 else scale_for_streams(chosen.process(), scale_streams)
    network = network_of(file.path, rate_bps=rate_bps, rtt_s=rtt_s, queue_packets=queue_packets)
    target, knows_packet_rate = TARGETS[to], packet_rate_per_s is not None or bool(file.path.packet_rate_per_s)
    path = exported_path(file.path, network, target)
    if packet_rate_per_s is None:
        packet_rate_per_s = file.path.packet_rate_per_s or network.packets_per_s
    _check_range("The packet rate", packet_rate_per_s, 1e-6, 1e10)
    threshold = (chosen.summary.burst_threshold or 0) * (packet_rate_per_s if process.clock == "time" else 1)
    source = Source(
        process=process,
        network=network,
        statement=words.statement(file, name, chosen, path, scale_streams),
        packet_rate_per_s=packet_rate_per_s,
        threshold_packets=max(threshold, 1.5),
        fitted_mmpp=file.mmpp if use == "chosen" and scale_streams == 1 and not file.is_edited else None,
        duration_s=duration_s,
        seed=seed,
    )
    rendering = target.export(source)
    kept = [*path[1:], *exported_variation(file.path, network, target, rendering.course)]
    answer = words.answer(to, source, rendering, kept, knows_packet_rate=knows_packet_rate)
    head = [line for line in source.statement if line not in kept]
    about = render("about.txt.j2", target=to, statement=head, answer=answer, cautions=words.cautions(file, chosen))
    if failure := warn_if_it_fails(file, chosen):
        answer = f"{failure}\n{answer}"
    nearest = rendering.nearest
    return Export(
        target=to,
        files=_write(Path(out), f"about-{to}.txt", about, rendering.files),
        run=rendering.run,
        exact=nearest is None,
        loss_rate_error=nearest.behaviour.loss_rate / source.behaviour.loss_rate - 1 if nearest else 0.0,
        burst_size_error=nearest.behaviour.mean_burst_size / source.behaviour.mean_burst_size - 1 if nearest else 0.0,
        packet_rate_per_s=packet_rate_per_s,
        answer=answer,
    )


def export_each(model: Path, targets: Iterable[str], out: Path, *, seed: int = 0) -> tuple[list[Export], list[str]]:
    """Export to a folder for each target. Gives the exports, and why the others failed."""
    written, problems = [], []
    for target in dict.fromkeys(spelt(target, TARGETS) for target in targets):
        try:
            written.append(export(model, to=target, out=out / target, seed=seed))
        except LossprintError as error:
            problems.append(f"The export to {target} failed. {error}")
    return written, problems


def open_model(model: Path | str | ModelFile) -> tuple[ModelFile, str]:
    """The model, and what to call it."""
    return (model, "a model made in Python") if isinstance(model, ModelFile) else (load_model(model), shown(model))


def warn_if_it_fails(file: ModelFile, chosen: Model | None = None) -> str | None:
    """Warn if the model does not reproduce what was measured. Gives the warning."""
    if failure := shortcoming(file, chosen):
        warn(failure)
    return failure


def variant(file: ModelFile, use: str) -> Model:
    """One of the file's models."""
    if (use := spelt(use, VARIANTS)) not in VARIANTS:
        raise LossprintError(f"A model file holds no {use!r}. Choose from {', '.join(VARIANTS)}.")
    if use == "chosen" or use == file.family:
        return file
    if use == "mmpp" and file.mmpp:
        return file.mmpp.model()
    if use != "mmpp" and file.six_state:
        return file.six_state.rate_matched if use == "six_state" else file.six_state.as_published
    reason = (file.mmpp_reason if use == "mmpp" else file.six_state_reason) or "only a fitted file has one"
    raise LossprintError(f"This file has no {use} model: {reason.rstrip('.')}. Leave out --use for the file's own.")


def _check_range(what: str, value: float, low: float, high: float) -> None:
    if not low <= value <= high:
        raise LossprintError(f"{what} is {value}. Give one between {low:g} and {high:g}.")


def _write(folder: Path, about_name: str, about: str, files: dict[str, str]) -> tuple[Path, ...]:
    """Write the files. Names such as `example.py` are common, so only an earlier export to this target is replaced."""
    earlier = folder / about_name
    ours = earlier.is_file() and earlier.read_bytes().startswith(about.partition("\n")[0].encode())
    if not ours and (taken := [name for name in (about_name, *files) if (folder / name).exists()]):
        raise LossprintError(f"{folder} already has a file {taken[0]} from somewhere else. Choose another --out.")
    files = {about_name: about, **files}
    for name, text in files.items():
        write_text(folder / name, text)
    return tuple(folder / name for name in files)
