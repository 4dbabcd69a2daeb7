"""A plain list of lost packets, for any tool that can read a table."""

from lossprint.models.export.target import Note, Rendering, Source


def export(source: Source) -> Rendering:
    """One sample of the model under steady traffic, and a script that reads it."""
    lost = source.sample()
    rows = "".join(f"{packet / source.packet_rate_per_s:.9f},{packet:.0f}\n" for packet in lost.tolist())
    notes: list[Note] = ["time column" if source.process.clock == "time" else "packet column"]
    if source.process.scope == "flow":
        notes.append("sample each flow")
    files = {"trace.csv": f"time,packet\n{rows}", **source.fill("trace", "example.py")}
    return Rendering(files=files, run="python3 example.py", nearest=source.sampled(lost), notes=notes, has_link=False)
