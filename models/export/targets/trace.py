"""A plain list of lost packets, for any tool that can read a table."""

from lossprint.models.export.target import Rendering, Source


def export(source: Source) -> Rendering:
    """One sample of the model under steady traffic, and a script that reads it."""
    lost = source.sample()
    rows = "".join(f"{packet / source.packet_rate_per_s:.9f},{packet:.0f}\n" for packet in lost.tolist())
    by_time = source.process.clock == "time"
    notes = [f"The model's clock is {source.process.clock}, so replay the `{'time' if by_time else 'packet'}` column."]
    if source.process.scope == "flow":
        notes.append("The model strikes each flow on its own, so give each flow a sample with another --seed.")
    files = {"trace.csv": f"time,packet\n{rows}", **source.fill("trace", "example.py")}
    return Rendering(
        files=files, run="python3 example.py", nearest=source.sampled(lost), notes=tuple(notes), has_link=False
    )
