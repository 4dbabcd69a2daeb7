"""From captures, runs or a table of losses to a summary, a model and a report."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from lossprint.base.errors import LossprintError
from lossprint.schema.settings import HostPair
from lossprint.schema.summary import OtherPath
from lossprint.store.layout import folder_name
from lossprint.workflows.path.inputs import Location, PathData, as_paths, find_paths
from lossprint.workflows.path.investigate import Options, investigate
from lossprint.workflows.path.results import LOSSES_FILE, Analysis, write_results

__all__ = ["Analysis", "analyze", "fit"]


def analyze(
    inputs: Location | Sequence[Location],
    *,
    out: Location,
    receiver: Location | Sequence[Location] | None = None,
    rotated: bool = False,
    path: tuple[str, str] | None = None,
    congestion_control: str | None = None,
    threshold_s: float | None = None,
    family: str | None = None,
    states: int | None = None,
    event_rtts: float = Options.event_rtts,
    include_congestion: bool = False,
    hold_out: float = 0.0,
    figures: str | None = None,
    seed: int = 0,
) -> Analysis:
    """Find how a path loses packets, why and at what cost, and write the results to the folder `out`.

    If the inputs hold several paths, `out` gets the busiest, and each other one gets a folder under `out/paths`.

    Args:
        inputs: captures, iperf output, run folders or a campaign.
        out: the folder for summary.json, model.json, losses.parquet and report.html.
        receiver: a capture of the same transfer at its other end.
        rotated: the captures are the pieces of one recording, rather than one run each.
        path: the only (source, destination) to analyze.
        congestion_control: what the sender used. Without it, a capture's is judged by how it answers loss.
        threshold_s: the gap that parts one burst from the next. Without it, it is found from the data.
        family: the loss family to fit. Without it, held-out data chooses.
        states: the number of states, for a family that has the choice.
        event_rtts: the length of a congestion event, in round trips.
        include_congestion: also model the losses that the test caused itself.
        hold_out: the share of the runs to keep out of the model, for `validate`.
        figures: `svg` or `pdf`, to save each figure as a file too.
        seed: the same inputs and seed give the same output.
    """
    files, folder = as_paths(inputs), _usable(out)
    options = Options(
        inputs=tuple(map(str, files)),
        threshold_s=threshold_s,
        family=family,
        states=states,
        congestion_control=congestion_control and congestion_control.lower(),
        event_rtts=event_rtts,
        include_congestion=include_congestion,
        hold_out=hold_out,
        figure_format=figures,
        seed=seed,
    )
    only = HostPair(path[0], path[1]) if path else None
    busiest, *others = find_paths(files, receiver=as_paths(receiver or []), rotated=rotated, only=only)
    links = []
    for other in others:
        place = Path("paths", "--".join(map(folder_name, other.hosts)))
        result = write_results(investigate(other.load(), options), folder / place, options.figure_format)
        links.append(OtherPath(name=result.sections.path.name, folder=place.as_posix()))
    findings = investigate(busiest.load(), options)
    findings.summary.other_paths = links
    return write_results(findings, folder, options.figure_format)


def fit(
    table: Location | pd.DataFrame,
    *,
    out: Location,
    time_column: str | None = None,
    time_unit: str | None = None,
    date_order: str | None = None,
    decimal: str | None = None,
    lost: int | None = None,
    interval_s: float | None = None,
    threshold_s: float | None = None,
    family: str | None = None,
    states: int | None = None,
    figures: str | None = None,
    seed: int = 0,
) -> Analysis:
    """Do what `analyze` does with your own losses: a table of loss times, a 0/1 series or ping's output.

    Args:
        table: a CSV, TSV, Parquet or text file, or a DataFrame.
        out: the folder for the results.
        time_column: the column with the times, if its name does not tell.
        time_unit: `ns`, `us`, `ms`, `s`, `min`, `h` or `d`, if the column's name does not tell.
        date_order: `dmy` or `mdy`, for dates that could be either.
        decimal: `.` or `,`, for numbers that could be either.
        lost: the value that marks a loss in a 0/1 series.
        interval_s: the time between the packets of a series, or of pings without timestamps.
        threshold_s: as for `analyze`, as are `family`, `states`, `figures` and `seed`.
    """
    from lossprint.analysis.inputs.tables.frames import FRAME
    from lossprint.analysis.inputs.tables.read import read_loss_table

    given = table if isinstance(table, pd.DataFrame) else Path(table)
    folder, listed = _usable(out), str(table) if isinstance(given, Path) else FRAME
    options = Options(
        inputs=(listed,), threshold_s=threshold_s, family=family, states=states, figure_format=figures, seed=seed
    )
    if isinstance(given, Path) and given.resolve() == (folder / LOSSES_FILE).resolve():
        raise LossprintError(f"The results would replace {given}. Give --out another folder.")
    traces = read_loss_table(
        given,
        time_column=time_column,
        time_unit=time_unit,
        date_order=date_order,
        decimal=decimal,
        lost=lost,
        interval_s=interval_s,
    )
    path = PathData(HostPair(Path(listed).name, ""))
    return write_results(investigate(path, options, traces), folder, options.figure_format)


def _usable(out: Location) -> Path:
    """Refuse before the work, not after it."""
    folder = Path(out)
    if blocker := next((place for place in (folder, *folder.parents) if place.exists() and not place.is_dir()), None):
        raise LossprintError(f"Cannot write to {folder}: {blocker} is a file. Give --out a folder.")
    return folder
