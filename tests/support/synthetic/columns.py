"""Sets columns that the synthetic transfers leave empty."""

from dataclasses import replace

from lossprint.analysis.transfer.timeline import Timeline


def having(timeline, **tables):
    """For each of `flows`, `losses` and `series`, what to assign."""
    run = timeline.transfer
    return Timeline(replace(run, **{name: getattr(run, name).assign(**columns) for name, columns in tables.items()}))
