"""Gathers the tallies of one path's runs, whatever kind they are."""

from collections.abc import Sequence

from lossprint.analysis.comparison import tallies
from lossprint.analysis.inputs.trace import LossCounts, LossTrace
from lossprint.analysis.transfer.timeline import Timeline
from lossprint.schema.summary.tallies import RunTallies
from lossprint.workflows.path.inputs import PathData


def tally_runs(data: PathData, timelines: Sequence[Timeline]) -> list[RunTallies]:
    """`timelines` are those of the path's transfers."""
    captured = {timeline.transfer.run_id for timeline in timelines}
    readings: list[LossTrace | LossCounts] = [*data.listed, *data.counted]
    # A reading's own name lacks its folder, which may be all that tells two logs apart.
    a_file_each = len(data.files) == len(readings) and not (data.listed and data.counted)
    names = data.files if a_file_each else [run.name for run in readings]
    return tallies.thinned(
        [
            *map(tallies.of_transfer, timelines),
            *(tallies.of_record(record) for record in data.records if record.id not in captured),
            *(tallies.of_iperf(name, test) for name, test in data.tests),
            *map(tallies.of_reading, names, readings),
        ]
    )
