"""The model and its exports, as files for a report to hold."""

import io
import math
import zipfile

from lossprint.base.errors import LossprintError
from lossprint.base.files import json_text
from lossprint.models.export.network import network_of
from lossprint.models.export.targets import TARGETS
from lossprint.models.loss.file import ModelFile
from lossprint.models.loss.play.shares import expected_visits, loss_rate
from lossprint.reports.path import Download, Downloads
from lossprint.schema.model import MODEL_FILE
from lossprint.workflows.export import draft

_MOST_MODEL_BYTES, _MOST_EXPORT_BYTES = 1_000_000, 250_000
_LONGEST_SAMPLE_S = 120
_MOST_LINES = 10_000
_MOST_DELIVERIES = 100_000
"""Mahimahi's schedule of a varying link has a line for each packet."""


def downloads_of(model: ModelFile) -> Downloads:
    """Each export is what `lossprint export` writes, but for a shorter sample."""
    if not model.family:
        return Downloads()
    text = _encoded(json_text(model.stored()))
    whole = Download("The model", MODEL_FILE, text)
    if len(text) > _MOST_MODEL_BYTES:
        whole = Download("The model", "model.zip", _zipped({MODEL_FILE: json_text(model.stored())}))
        fits = len(whole.content) <= 2 * _MOST_MODEL_BYTES
        return Downloads([whole] * fits, left_out=[MODEL_FILE] * (not fits) + list(TARGETS))
    try:
        sample_s, deliveries = _sample(model)
    except LossprintError:
        return Downloads([whole], left_out=list(TARGETS))
    exports = {to: _export(model, to, sample_s) for to in TARGETS if to != "mahimahi" or deliveries <= _MOST_DELIVERIES}
    files = [Download(to, f"{to}.zip", content) for to, content in exports.items() if content]
    return Downloads([whole, *files], sample_s, [to for to in TARGETS if not exports.get(to)])


def _sample(model: ModelFile) -> tuple[float, float]:
    """The seconds that keep a list of losses or of changes short, and the packets of a varying link in those."""
    network, process = network_of(model.path), model.process()
    packets_per_s = model.path.packet_rate_per_s or network.packets_per_s
    changes = expected_visits(process, 1) if process.clock == "time" else 0
    lines_per_s = max(packets_per_s * loss_rate(process, packets_per_s), changes, _MOST_LINES / _LONGEST_SAMPLE_S)
    sample_s = math.ceil(round(_MOST_LINES / lines_per_s, 6))
    return sample_s, sample_s * network.packets_per_s * bool(network.capacity)


def _export(model: ModelFile, to: str, sample_s: float) -> bytes | None:
    try:
        files, _ = draft(model, MODEL_FILE, to=to, duration_s=sample_s)
    except LossprintError:
        return None
    content = _zipped({f"{to}/{name}": text for name, text in files.items()})
    return content if len(content) <= _MOST_EXPORT_BYTES else None


def _encoded(text: str) -> bytes:
    return text.encode(errors="backslashreplace")


def _zipped(files: dict[str, str]) -> bytes:
    """Entries have no date, so the same model gives the same page."""
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for name, text in files.items():
            entry = zipfile.ZipInfo(name)
            entry.external_attr = 0o100644 << 16
            archive.writestr(entry, _encoded(text), zipfile.ZIP_DEFLATED)
    return buffer.getvalue()
