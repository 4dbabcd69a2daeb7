"""Reads iperf's output in whichever form it was saved."""

from dataclasses import replace
from pathlib import Path

from lossprint.base.errors import LossprintError
from lossprint.base.files import read_text
from lossprint.collectors.probes.iperf_output.documents import OPENING, find_documents
from lossprint.collectors.probes.iperf_output.from_csv import from_csv, is_row
from lossprint.collectors.probes.iperf_output.from_json import from_json
from lossprint.collectors.probes.iperf_output.from_text import CONNECTION, ERROR, ROW, from_text
from lossprint.collectors.probes.iperf_output.result import IperfResult

MAX_BYTES = 500_000_000
"""An hour of 128 streams, reported every second, is 130 MB of JSON."""


def read_iperf(path: Path) -> list[IperfResult]:
    """Return every test in a file, in order. There is at least one; a test that failed has its `error` set."""
    return parse_iperf(read_text(path, what="iperf's output", max_bytes=MAX_BYTES), name=str(path))


def parse_iperf(text: str, *, name: str = "iperf's output") -> list[IperfResult]:
    """Like `read_iperf`, from text. `name` is what errors call it."""
    documents, broken = find_documents(text, name)
    if broken and not documents:
        raise LossprintError(f"In {name}, {broken[0]}. Copy the whole file again, or repeat the test.")
    results = [from_json(document) for document in documents]
    if not results:
        results = from_text(text)
    if not any(result.streams for result in results):
        results = from_csv(text) or results
    if not results:
        problem = "has no iperf results in it" if text.strip() else "is empty"
        raise LossprintError(f"{name} {problem}. Save what `iperf3 --json` or `iperf` prints, and give that file.")
    left_out = tuple(f"In {name}, {problem}; that part was left out." for problem in broken)
    results[-1] = replace(results[-1], warnings=results[-1].warnings + left_out)
    return [
        result if result.streams or result.error else replace(result, error="it reported no data") for result in results
    ]


def looks_like_iperf(text: str) -> bool:
    """Whether a file that begins so is iperf's output. 64 KiB is enough to get past a login banner."""
    if OPENING.search(text):
        return True
    lines = [line[:1000] for line in text.split("\n")]
    if any(ROW.search(line) or CONNECTION.search(line) or is_row(line) for line in lines):
        return True
    # iperf 2's errors do not name it, so they count only where they begin a line of a short file.
    errors = (error for line in lines if (error := ERROR.search(line)))
    return any(error[1] or (error.start() == 0 and len(lines) < 20) for error in errors)
