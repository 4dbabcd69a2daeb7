"""A plain list of lost packets, for any tool that can read a table."""

import numpy as np

from lossprint.models.export.render import csv_text
from lossprint.models.export.target import Note, Rendering, Source


def export(source: Source) -> Rendering:
    """One sample of the model under steady traffic, the spells that it met, and a script that reads it."""
    lost = source.sample()
    files = {"trace.csv": csv_text({"time": (lost / source.packet_rate_per_s, 9), "packet": (lost, 0)})}
    notes: list[Note] = ["time column" if source.process.clock == "time" else "packet column"]
    if source.has_spells:
        starts_s, chances = source.spells()
        ends_s, lossy = np.append(starts_s[1:], source.sample_packets / source.packet_rate_per_s), chances > 0
        columns = {"start": (starts_s[lossy], 9), "end": (ends_s[lossy], 9), "loss_probability": (chances[lossy], 12)}
        files["spells.csv"], notes = csv_text(columns), ["spells file"]
    if source.process.scope == "flow":
        notes.append("sample each flow")
    if not len(lost):
        notes.append("nothing lost")
    files |= source.fill("trace", "example.py")
    return Rendering(files=files, run="python3 example.py", nearest=source.sampled(lost), notes=notes)
